package madeup

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Size gives the free dimensions their sizes.
type Size struct {
	Rows   int64 // of a first axis
	Length int64 // of any other
	Side   int64 // of the two that an image has
	Signed bool  // floats start at -1, not at 0
	NoPast bool  // a tensor that could be a cache of past tokens is empty
}

// Typical is one row of a usual size.
var Typical = Size{Rows: 1, Length: 32, Side: 224}

// Shape fills in a spec's free dimensions. One of any rank gets a vector.
func (s Size) Shape(spec graphdef.Spec) tensor.Shape {
	if spec.AnyRank {
		return tensor.Shape{s.Rows}
	}
	shape, other := append(tensor.Shape{}, spec.Shape...), s.Length
	if len(shape) == 4 && shape[2] < 0 && (shape[1] < 0 || shape[3] < 0) {
		other = s.Side
	} else if len(shape) >= 4 && s.NoPast {
		other = 0
	}
	for axis := range shape {
		if shape[axis] < 0 && axis == 0 {
			shape[axis] = s.Rows
		} else if shape[axis] < 0 {
			shape[axis] = other
		}
	}
	return shape
}

// maxElements keeps an input with many free dimensions from taking all the memory.
const maxElements = 1 << 26

var words = []string{"the", "a", "1", "hello world", "2.5", ""}

// Tensor returns random values: floats up to 1, words, or integers below limit.
// With no limit they are a mask, mostly of ones.
func (s Size) Tensor(random *rand.Rand, spec graphdef.Spec, limit int64) (*tensor.Tensor, error) {
	shape := s.Shape(spec)
	if n, err := shape.NumElements(); err != nil || n > maxElements {
		return nil, fmt.Errorf("input %q would have the shape %v, which is too large to make up", spec.Name, shape)
	}
	switch spec.DType {
	case tensor.Variant, tensor.Resource:
		return nil, fmt.Errorf("input %q is a %s, which cannot be made up", spec.Name, spec.DType)
	case tensor.String:
		t, values, err := tensor.Make[string](shape)
		for i := range values {
			values[i] = words[random.IntN(len(words))]
		}
		return t, err
	}
	t, values, err := tensor.Make[float32](shape)
	if err != nil {
		return nil, err
	}
	if spec.DType == tensor.Uint8 {
		limit = min(cmp.Or(limit, 256), 256)
	}
	for i := range values {
		switch {
		case limit > 0:
			values[i] = float32(random.Int64N(min(limit, 1<<24)))
		case IsFloat(spec.DType) && s.Signed:
			values[i] = 2*random.Float32() - 1
		case IsFloat(spec.DType):
			values[i] = random.Float32()
		case i%4 == 0 || random.IntN(4) > 0:
			values[i] = 1
		}
	}
	return tensor.Cast(t, spec.DType)
}

// IsFloat reports whether arithmetic on a dtype rounds.
func IsFloat(dt tensor.DType) bool {
	return slices.Contains([]tensor.DType{tensor.Float32, tensor.Float64, tensor.Float16, tensor.BFloat16}, dt)
}
