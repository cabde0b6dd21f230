package optimize

import (
	"math"
	"slices"
	"sync"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// choice is the candidate for calls whose work is at least from, and below to.
type choice struct {
	*candidate
	from, to int64
	shapes   *shapeSet // nil if it takes any number
}

func (c choice) rewrite(ports engine.Ports) engine.Rewrite {
	// Copied, so that no graph is kept alive.
	p, assumptions, from, to, takesEmpty, shapes := c.program, c.graph.Assumptions(), c.from, c.to, c.takesEmpty, c.shapes
	return engine.Rewrite{Inputs: p.Inputs, Outputs: p.Outputs, Targets: p.Targets, Suits: func(inputs []*tensor.Tensor) bool {
		work := workOf(ports, inputs)
		return from <= work && work < to && meets(assumptions, inputs) &&
			(!slices.ContainsFunc(inputs, isEmpty) || takesEmpty && !slices.ContainsFunc(inputs, hasNoRows)) && !slices.ContainsFunc(inputs, holdsNonFinite) && shapes.admit(inputs)
	}}
}

func hasNoRows(t *tensor.Tensor) bool { return slices.Index(native.Layout(t).Shape, 0) == 0 }

// holdsNonFinite finds the values for which algebra does not hold, and that kernels treat differently.
func holdsNonFinite(t *tensor.Tensor) bool {
	switch {
	case native.Layout(t).Data == nil:
		return false
	case t.DType() == tensor.Float64: // as tables of features come, to be cast
		return slices.ContainsFunc(storage.Elements[float64]((*storage.Array)(t)), func(v float64) bool { return !(math.Abs(v) <= math.MaxFloat32) })
	case t.DType() != tensor.Float32:
		return false
	}
	const exponent = 0x7f800000
	var carries uint32
	for _, v := range storage.Elements[float32]((*storage.Array)(t)) {
		carries |= math.Float32bits(v)&exponent + 1<<23 // only a full exponent carries into the sign
	}
	return carries>>31 == 1
}

// withShapeLimits keeps memory level when shapes keep changing. Some kernels generate code
// for each shape, and keep it. So only the first shapes go to them, and the rest to portable.
func withShapeLimits(choices []choice, portable *candidate) []choice {
	const leastShapes, mostCompiled = 16, 2048
	if library, err := cbridge.Load(); err != nil || library.MayUseOneDNN() { // then portable has such kernels too
		return choices
	}
	shapes := &shapeSet{known: map[uint64]bool{}}
	for i, c := range choices {
		compiling := 0
		for _, kernel := range c.kernels {
			if kernel.CompilesEachShape {
				compiling++
			}
		}
		if compiling > 0 {
			shapes.limit, choices[i].shapes = max(mostCompiled/compiling, leastShapes), shapes
			choices = append(choices, choice{candidate: portable, from: c.from, to: c.to})
		}
	}
	return choices
}

// shapeSet holds the first shapes that it is shown.
type shapeSet struct {
	limit int
	mu    sync.Mutex // guards known
	known map[uint64]bool
}

func (s *shapeSet) admit(inputs []*tensor.Tensor) bool {
	if s == nil {
		return true
	}
	var hash uint64 // a collision only lets one more in
	for _, t := range inputs {
		for _, size := range native.Layout(t).Shape {
			hash = hash*1_000_003 + uint64(size)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.known) < s.limit {
		s.known[hash] = true
	}
	return s.known[hash]
}
