package graphdef

import (
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Spec describes a tensor of a graph. It converts to tf.Spec, which documents it.
type Spec struct {
	Name     string
	DType    tensor.DType
	Shape    tensor.Shape
	AnyRank  bool
	Optional bool
}

// SpecOf describes a tensor's dtype and shape.
func SpecOf(t *tensor.Tensor) Spec { return Spec{DType: t.DType(), Shape: t.Shape()} }

func (s Spec) String() string {
	if s.AnyRank {
		return s.DType.String() + "[...]"
	}
	return s.DType.String() + s.Shape.String()
}

// Fits reports whether the Spec allows a shape.
func (s *Spec) Fits(shape []int64) bool {
	if s.AnyRank {
		return true
	}
	if len(shape) != len(s.Shape) {
		return false
	}
	for i, size := range s.Shape {
		if size >= 0 && size != shape[i] {
			return false
		}
	}
	return true
}

// IsFixed reports whether the Spec allows just one shape.
func (s *Spec) IsFixed() bool { return !s.AnyRank && !slices.Contains(s.Shape, -1) }

// NarrowTo adds what a signature says of a shape to what the graph knows.
func (s *Spec) NarrowTo(declared *tfpb.TensorShape) {
	if declared == nil || declared.UnknownRank {
		return
	}
	if s.AnyRank {
		s.Shape, s.AnyRank = slices.Repeat(tensor.Shape{-1}, len(declared.Dim)), false
	}
	if len(s.Shape) != len(declared.Dim) {
		return
	}
	for i, dim := range declared.Dim {
		if s.Shape[i] < 0 {
			s.Shape[i] = max(dim.Size, -1)
		}
	}
}
