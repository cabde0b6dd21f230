package build

import (
	"fmt"
	"strings"

	"github.com/tensorbridge/tensorbridge/tensor"
)

// constantOf returns a tensor as it is, and converts a Go value to dt unless that is 0.
func constantOf(value any, dt tensor.DType) (*tensor.Tensor, error) {
	if t, ok := value.(*tensor.Tensor); ok {
		return t, nil
	}
	t, err := tensor.Of(value)
	if err != nil || dt == 0 || t.DType() == dt {
		return t, err
	}
	misfit := fmt.Errorf("the %T does not fit %s", value, dt)
	converted, err := tensor.Cast(t, dt)
	if err != nil || dt == tensor.Bool || t.DType() == tensor.Bool {
		return nil, misfit
	}
	// Rounding to a float is expected, but no fraction or imaginary part may be lost.
	if isComplex(dt) || (isFloat(dt) && !isComplex(t.DType())) {
		return converted, nil
	}
	if !equalAs(t, converted, t.DType()) || !equalAs(t, converted, tensor.Float64) { // the second shows a changed sign
		return nil, misfit
	}
	return converted, nil
}

// equalAs reports whether two tensors are equal when both are cast to dt.
func equalAs(before, after *tensor.Tensor, dt tensor.DType) bool {
	before, errBefore := tensor.Cast(before, dt)
	after, errAfter := tensor.Cast(after, dt)
	return errBefore == nil && errAfter == nil && tensor.Equal(before, after)
}

func isFloat(dt tensor.DType) bool { return strings.Contains(dt.String(), "float") }

func isComplex(dt tensor.DType) bool { return dt == tensor.Complex64 || dt == tensor.Complex128 }
