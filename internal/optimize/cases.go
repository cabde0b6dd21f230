package optimize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/madeup"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/optimize/ir"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// testCase is some inputs, and what the graph as saved made of them.
type testCase struct {
	inputs []*tensor.Tensor
	want   []*tensor.Tensor
	nudged []*tensor.Tensor // as compare takes them, once they are needed
	err    error
	took   time.Duration
}

func (c *testCase) isEmpty() bool { return slices.ContainsFunc(c.inputs, isEmpty) }

func isEmpty(t *tensor.Tensor) bool { return t.NumElements() == 0 }

func (c *testCase) named(ports engine.Ports) engine.Tensors {
	in := engine.Tensors{}
	for i, port := range ports {
		in[port.Name] = c.inputs[i]
	}
	return in
}

func (c *testCase) shapes() string {
	return strings.Join(lists.Map(c.inputs, func(t *tensor.Tensor) string { return fmt.Sprint(t.Shape()) }), " ")
}

// patience ends a loop that runs for ever on made-up inputs.
const patience = 10 * time.Second

func (s *signature) run(p *engine.Prepared, inputs []*tensor.Tensor) ([]*tensor.Tensor, time.Duration, error) {
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	if !p.Traits().Loops {
		ctx = context.WithoutCancel(ctx)
	}
	defer time.AfterFunc(patience, cancel).Stop()
	start := time.Now()
	outputs, err := p.Run(ctx, inputs...)
	return outputs, time.Since(start), cmp.Or(s.ctx.Err(), err)
}

// fitting returns the samples that have a signature's inputs, in its order.
func fitting(samples []engine.Tensors, ports engine.Ports) (fit [][]*tensor.Tensor) {
	for _, sample := range samples {
		inputs := lists.Map(ports, func(p engine.Port) *tensor.Tensor {
			if t := cmp.Or(sample[p.Name], p.Default); t != nil && t.DType() == p.DType && p.Fits(t.Shape()) {
				return t
			}
			return nil
		})
		if !slices.Contains(inputs, nil) {
			fit = append(fit, inputs)
		}
	}
	return fit
}

// addCase returns nil if the inputs could not be made.
func (s *signature) addCase(inputs []*tensor.Tensor, err error) *testCase {
	c := &testCase{inputs: inputs, err: err}
	if err == nil {
		c.want, c.took, c.err = s.run(s.saved, inputs)
	}
	if errors.Is(c.err, context.Canceled) && s.ctx.Err() == nil {
		c.err, s.endless = fmt.Errorf("it ran for over %v", patience), true
	}
	if s.refusal = cmp.Or(s.refusal, c.err); err != nil || s.endless {
		return nil
	}
	s.cases = append(s.cases, c)
	return c
}

func (c *testCase) ran() bool { return c != nil && c.err == nil && !c.isEmpty() }

const (
	maxSamples = 8
	// largeCall is how long a call at the large size should take at most.
	largeCall = 200 * time.Millisecond
)

// makeCases runs the graph as saved on the samples, and on made-up inputs of several
// sizes. It picks the small one and the large one at which to tune.
func (s *signature) makeCases() error {
	for _, sample := range s.samples[:min(len(s.samples), maxSamples)] {
		if c := s.addCase(sample, nil); s.endless || c.err == nil && s.small == nil || c.ran() && (!s.small.ran() || s.workOf(c.inputs) < s.workOf(s.small.inputs)) {
			s.small = c
		}
	}
	hasRows := slices.ContainsFunc(s.req.Inputs, hasFreeRows)
	size := madeup.Typical
	if !hasRows {
		size.Length = 1
	}
	sample := s.small
	for _, size := range []madeup.Size{size, madeup.Typical, {Rows: 3, Length: 7, Side: 97, Signed: true}, {Rows: 3, Length: 7, Side: 97, NoPast: true}} {
		if c := s.madeUp(size); c.ran() && s.small == nil {
			s.small = c
		}
	}
	if s.small == nil || s.endless {
		return fmt.Errorf("it cannot be checked without a sample that it runs on: %w", s.refusal)
	}
	_, s.small.took, _ = s.run(s.saved, s.small.inputs) // the first run also compiled the graph
	if s.portable {                                     // otherwise an empty batch runs as saved
		s.madeUp(madeup.Size{Rows: 0, Length: 5, Side: 64})
	}
	if !hasRows {
		s.large = slices.MaxFunc(s.cases, func(a, b *testCase) int { return cmp.Compare(s.workOfCase(a), s.workOfCase(b)) })
	} else {
		times := int(min(max(largeCall/max(s.small.took, 1), 2), 16))
		if sample == nil {
			size.Rows = int64(times)
			s.large = s.madeUp(size)
		} else {
			s.large = s.addCase(s.repeated(sample.inputs, times))
		}
	}
	if !s.large.ran() || s.workOf(s.large.inputs) <= s.workOf(s.small.inputs) {
		s.large = nil
	}
	return s.ctx.Err()
}

func hasFreeRows(p engine.Port) bool { return p.AnyRank || len(p.Shape) > 0 && p.Shape[0] < 0 }

func (s *signature) workOfCase(c *testCase) int64 {
	if !c.ran() {
		return 0
	}
	return s.workOf(c.inputs)
}

func (s *signature) workOf(inputs []*tensor.Tensor) int64 { return workOf(s.req.Inputs, inputs) }

// workOf tells small calls from large ones. It goes by the input whose free dimensions
// hold least, so that a cache of past tokens does not make a step of one token large.
func workOf(ports engine.Ports, inputs []*tensor.Tensor) (least int64) {
	for i, t := range inputs {
		work, isFree := int64(1), false
		for axis, size := range native.Layout(t).Shape {
			if ports[i].AnyRank || ports[i].Shape[axis] < 0 {
				work, isFree = work*size, true
			}
		}
		if isFree && work > 0 && (least == 0 || work < least) {
			least = work
		}
	}
	return least
}

// madeUp returns the known case if there is one of that size.
func (s *signature) madeUp(size madeup.Size) *testCase {
	shapes := lists.Map(s.req.Inputs, func(p engine.Port) tensor.Shape { return size.Shape(p.Spec) })
	key := fmt.Sprint(shapes)
	if c, known := s.bySize[key]; known || s.endless {
		return c
	}
	inputs, random := make([]*tensor.Tensor, len(shapes)), rand.New(rand.NewPCG(1, uint64(len(s.cases))))
	var failure error
	for i, port := range s.req.Inputs {
		var err error
		if inputs[i] = port.Default; !port.Optional {
			inputs[i], err = size.Tensor(random, port.Spec, rowsLookedUp(s.imported.Inputs[i].Out(0)))
		}
		failure = cmp.Or(failure, err)
	}
	if failure == nil && !s.fillsPools(inputs) {
		failure = errors.New("made-up inputs could be smaller than a pool's window")
	}
	s.bySize[key] = s.addCase(inputs, failure)
	return s.bySize[key]
}

// fillsPools is needed because, with oneDNN on, a max pool whose result is empty can abort the process.
func (s *signature) fillsPools(inputs []*tensor.Tensor) bool {
	needs, ok := s.imported.PoolsNeed()
	hasFreeSides := func(p engine.Port) bool { return p.AnyRank || slices.Contains(p.Shape[min(len(p.Shape), 1):], -1) }
	return ok && meets(needs, inputs) || !slices.ContainsFunc(s.req.Inputs, hasFreeSides)
}

// repeated returns a batch that has a sample several times.
func (s *signature) repeated(sample []*tensor.Tensor, times int) (inputs []*tensor.Tensor, err error) {
	inputs = slices.Clone(sample)
	for i, port := range s.req.Inputs {
		if hasFreeRows(port) && len(sample[i].Shape()) > 0 {
			if inputs[i], err = tensor.Concat(slices.Repeat(sample[i:i+1], times)...); err != nil {
				return nil, err
			}
		}
	}
	return inputs, nil
}

// rowsLookedUp returns the rows of the smallest table that an input could index, or 0.
func rowsLookedUp(input ir.Value) (rows int64) {
	seen := map[ir.Value]bool{}
	var follow func(ir.Value)
	follow = func(v ir.Value) {
		if seen[v] || v != input && v.DType() != tensor.Int32 && v.DType() != tensor.Int64 || v.Is("Shape", "Size") {
			return
		}
		seen[v] = true
		for _, user := range v.Users() {
			if user.Op == "GatherV2" && user.In[1] == v && user.In[0].Fixed && user.In[0].Size(0) > 0 {
				rows = min(cmp.Or(rows, user.In[0].Size(0)), user.In[0].Size(0))
			}
			for _, out := range user.All() {
				follow(out)
			}
		}
	}
	follow(input)
	return rows
}
