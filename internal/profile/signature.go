package profile

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/madeup"
)

const (
	maxCalls = 20
	// patience is about how long the calls of each kind may take together.
	patience = time.Second
)

// Signature returns the median time of a call, and that of each node. It makes up
// the inputs if there are none.
func Signature(ctx context.Context, p *engine.Prepared, in engine.Tensors) (_ time.Duration, nodes []Entry, err error) {
	if p.Engine() == nil {
		return 0, nil, errors.New("nil signature")
	}
	if len(in) == 0 {
		if in, err = madeUp(p.Inputs()); err != nil {
			return 0, nil, err
		}
	}
	if traits := p.Traits(); traits.ChangesState || len(traits.Blockers) > 0 { // so it runs only once
		nodes, err = Nodes(ctx, p, in, 1)
		return Total(nodes), nodes, err
	}
	if _, err := Call(ctx, p, in, nil); err != nil { // the first compiles the graph
		return 0, nil, err
	}
	var times []time.Duration
	for start := time.Now(); len(times) < maxCalls && time.Since(start) < patience; {
		took, err := Call(ctx, p, in, nil)
		if err != nil {
			return 0, nil, err
		}
		times = append(times, took)
	}
	slices.Sort(times)
	nodes, err = Nodes(ctx, p, in, len(times))
	return times[len(times)/2], nodes, err
}

func madeUp(inputs engine.Ports) (_ engine.Tensors, err error) {
	in, random := engine.Tensors{}, rand.New(rand.NewPCG(1, 1))
	for _, port := range inputs {
		if port.Optional {
			continue
		}
		if in[port.Name], err = madeup.Typical.Tensor(random, port.Spec, 0); err != nil {
			return nil, err
		}
	}
	return in, nil
}
