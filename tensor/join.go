package tensor

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/storage"
)

var errNothingToJoin = errors.New("no tensors")

// Stack copies tensors of one dtype and shape into a tensor with a new first
// axis: n tensors of shape [3] give [n,3].
func Stack(tensors ...*Tensor) (*Tensor, error) {
	t, err := join(tensors, stackedShape)
	if err != nil {
		return nil, fmt.Errorf("tensor: stack: %w", err)
	}
	return t, nil
}

// Concat copies tensors of one dtype end to end along their first axis: shapes
// [2,3] and [4,3] give [6,3].
func Concat(tensors ...*Tensor) (*Tensor, error) {
	t, err := join(tensors, concatenatedShape)
	if err != nil {
		return nil, fmt.Errorf("tensor: concat: %w", err)
	}
	return t, nil
}

func stackedShape(tensors []*Tensor) (Shape, error) {
	first := tensors[0].dims()
	for i, t := range tensors {
		if !slices.Equal(t.dims(), first) {
			return nil, fmt.Errorf("tensor %d has shape %s, but tensor 0 has %s", i, t.dims(), first)
		}
	}
	return slices.Concat(Shape{int64(len(tensors))}, first), nil
}

func concatenatedShape(tensors []*Tensor) (Shape, error) {
	first := tensors[0].dims()
	var rows int64
	for i, t := range tensors {
		dims := t.dims()
		switch {
		case len(dims) == 0:
			return nil, fmt.Errorf("tensor %d is a scalar; use Stack", i)
		case !slices.Equal(dims[1:], first[1:]):
			return nil, fmt.Errorf("tensor %d has shape %s, but tensor 0 has %s; only the first axis may differ", i, dims, first)
		case dims[0] > math.MaxInt64-rows:
			return nil, errors.New("the number of rows overflows")
		}
		rows += dims[0]
	}
	return slices.Concat(Shape{rows}, first[1:]), nil
}

func join(tensors []*Tensor, shapeOf func([]*Tensor) (Shape, error)) (*Tensor, error) {
	if len(tensors) == 0 {
		return nil, errNothingToJoin
	}
	dt := tensors[0].DType()
	acquired := 0
	defer func() {
		for _, t := range tensors[:acquired] {
			t.array().Release()
		}
	}()
	for i, t := range tensors {
		if err := t.array().Acquire(); err != nil {
			return nil, fmt.Errorf("tensor %d: %w", i, err)
		}
		acquired++
		if t.DType() != dt {
			return nil, fmt.Errorf("tensor %d holds %s, but tensor 0 holds %s", i, t.DType(), dt)
		}
	}
	shape, err := shapeOf(tensors)
	if err != nil {
		return nil, err
	}
	joined, err := allocate(dt, shape, storage.AllocDirty)
	if err != nil {
		return nil, err
	}
	starts := make([]int, len(tensors)+1)
	for i, t := range tensors {
		starts[i+1] = starts[i] + t.NumElements()
	}
	averageBytes := joined.NumElements()*dt.Size()/len(tensors) + 1
	storage.Split(len(tensors), storage.MinCopyPart/averageBytes+1, func(from, to int) {
		for i := from; i < to; i++ {
			joined.copyIn(starts[i], tensors[i].layout().Data, tensors[i].NumElements())
		}
	})
	if dt == Variant && slices.ContainsFunc(tensors, func(t *Tensor) bool { return t.layout().Buffer != nil }) {
		return joined.Clone() // closing such a tensor closes those inside it
	}
	return joined, nil
}

// copyIn overwrites n elements of t, starting at element at, with those at src.
func (t *Tensor) copyIn(at int, src unsafe.Pointer, n int) {
	switch dt := t.DType(); dt {
	case String:
		copy(storage.Elements[string](t.array())[at:], unsafe.Slice((*string)(src), n))
	case Variant:
		copy(storage.Elements[VariantData](t.array())[at:], unsafe.Slice((*VariantData)(src), n))
	default:
		storage.Copy(t.bytes()[at*dt.Size():], unsafe.Slice((*byte)(src), n*dt.Size()))
	}
}
