package tensor

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/storage"
)

// Reshape returns a tensor that shares t's elements under another shape. One
// dimension may be -1, to take whatever size is left. As with [Tensor.Share],
// closing either tensor leaves the other usable.
func (t *Tensor) Reshape(shape Shape) (*Tensor, error) {
	if err := t.array().Acquire(); err != nil {
		return nil, fmt.Errorf("tensor: reshape: %w", err)
	}
	defer t.array().Release()
	full, err := shape.inferDims(t.NumElements())
	if err != nil {
		return nil, fmt.Errorf("tensor: reshape %s to %s: %w", t.dims().String(), shape.String(), err)
	}
	return (*Tensor)(storage.New(*t.layout(), full)), nil
}

// inferDims returns s with any -1 filled in, if it has exactly n elements.
func (s Shape) inferDims(n int) (Shape, error) {
	free := slices.Index(s, -1)
	if free >= 0 {
		s = slices.Clone(s)
		s[free] = 1
		if slices.Contains(s, -1) {
			return nil, errors.New("only one dimension can be -1")
		}
	}
	count, err := s.NumElements()
	switch {
	case err != nil:
		return nil, err
	case free < 0 && count != n:
		return nil, fmt.Errorf("the tensor has %d elements, not %d", n, count)
	case free < 0:
		return s, nil
	case count == 0:
		return nil, errors.New("-1 beside a dimension of 0 could be any size")
	case n%count != 0:
		return nil, fmt.Errorf("%d elements do not divide by %d", n, count)
	}
	s[free] = int64(n / count)
	return s, nil
}

// Slice returns a tensor that shares rows from up to but not including to, along
// t's first axis. As with [Tensor.Share], closing either tensor leaves the other
// usable.
func (t *Tensor) Slice(from, to int) (*Tensor, error) {
	if err := t.array().Acquire(); err != nil {
		return nil, fmt.Errorf("tensor: slice: %w", err)
	}
	defer t.array().Release()
	dims := t.dims()
	if len(dims) == 0 {
		return nil, errors.New("tensor: slice: a scalar has no rows")
	}
	if from < 0 || from > to || int64(to) > dims[0] {
		return nil, fmt.Errorf("tensor: slice [%d:%d]: out of range for shape %s", from, to, dims)
	}
	part := storage.Layout{DType: t.layout().DType, Buffer: t.layout().Buffer}
	if from < to && t.NumElements() > 0 {
		row := t.NumElements() / int(dims[0])
		part.Data = t.elementAt(from * row)
		part.Len = (to - from) * row
		part.Capacity = part.Len // so that Resize cannot reach the next rows
	}
	var room [5]int64
	return (*Tensor)(storage.New(part, append(append(room[:0], int64(to-from)), dims[1:]...))), nil
}

// dims returns the tensor's own shape, which must not be modified.
func (t *Tensor) dims() Shape { return t.layout().Shape }

// elementAt returns the address of an element that exists.
func (t *Tensor) elementAt(i int) unsafe.Pointer {
	return unsafe.Add(t.layout().Data, i*t.DType().info().stride)
}
