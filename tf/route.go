package tf

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// route is one way through a graph: fixed feeds, fetches and targets, and what
// is known about running them. Signatures that differ only in names or options
// share one, so preparing a call again adds nothing to the graph.
type route struct {
	traits
	plan   cbridge.Plan // its last input is the interrupt's, if the lane has them
	lane   *lane
	waits  bool
	pacer  pacer
	spares *cbridge.Spares
}

// route returns the route for these tensors and nodes, which must exist.
func (e *engine) route(feeds, fetches []endpoint, targets []string) (*route, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	key := fmt.Sprintf("%q %q %q", feeds, fetches, targets)
	if r, ok := e.routes[key]; ok {
		return r, nil
	}
	r := &route{lane: e.quickLane, spares: new(cbridge.Spares)}
	for _, feed := range feeds {
		r.plan.Inputs = append(r.plan.Inputs, e.output(feed))
	}
	roots := slices.Clone(targets)
	add := e.adder("")
	for _, fetch := range fetches {
		output := e.output(fetch)
		if slices.Contains(feeds, fetch) {
			// TensorFlow refuses to fetch what is fed.
			output = add.add("Identity", nil, inputs(output))
		} else {
			roots = append(roots, fetch.node)
		}
		r.plan.Outputs = append(r.plan.Outputs, output)
	}
	if add.err != nil {
		return nil, add.err
	}
	for _, target := range targets {
		r.plan.Targets = append(r.plan.Targets, e.output(endpoint{node: target}).Operation)
	}
	r.traits = e.index.reachable(roots, feeds)
	if r.unregistered != "" {
		return nil, unregisteredOp(r.unregistered)
	}
	r.plan.MayBlock = len(r.blockers) > 0
	if r.waits = r.traits.waits(); r.waits {
		if err := e.joinWaitLane(r); err != nil {
			return nil, err
		}
	} else if e.remote() {
		// The network can hold up any remote run. With a lane of their own, those
		// that are stuck on one silent worker keep out no others.
		r.waits, r.lane = true, &lane{gate: newGate(e.waitLaneSize, unlimited)}
	}
	e.routes[key] = r
	e.owned = append(e.owned, r.spares)
	return r, nil
}

func (e *engine) joinWaitLane(r *route) error {
	key := fmt.Sprint(r.unstoppable, r.blockers)
	if r.lane = e.waitLanes[key]; r.lane == nil {
		interrupts, err := newInterrupts(e)
		if err != nil {
			return err
		}
		r.lane = &lane{gate: newGate(e.waitLaneSize, unlimited), interrupts: interrupts, first: make(chan struct{}, 1)}
		e.waitLanes[key] = r.lane
	}
	return r.lane.interrupts.attach(e, r)
}

func (e *engine) output(at endpoint) cbridge.Output {
	op, _ := e.graph.Operation(at.node)
	return cbridge.Output{Operation: op, Index: int32(at.index)}
}

// describe returns the dtype and shape that the graph gives a tensor. Its errors
// leave out prefix, which users do not know.
func describe(graph *cbridge.Graph, prefix string, at endpoint) (Spec, error) {
	op, ok := graph.Operation(at.node)
	at.node = strings.TrimPrefix(at.node, prefix)
	if !ok {
		return Spec{}, fmt.Errorf("the graph has no operation %q", at.node)
	}
	if n := op.NumOutputs(); at.index >= n {
		return Spec{}, fmt.Errorf("operation %q has %d outputs, so there is no %q", at.node, n, at)
	}
	return specOf(graph, cbridge.Output{Operation: op, Index: int32(at.index)})
}

// refOffset is added to a dtype to make that of a reference to it.
const refOffset = 100

func specOf(graph *cbridge.Graph, output cbridge.Output) (Spec, error) {
	shape, err := graph.Shape(output)
	return Spec{DType: tensor.DType(output.DType() % refOffset), Shape: shape, AnyRank: shape == nil}, fromStatus(err)
}
