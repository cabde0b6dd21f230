package restjson

import (
	"fmt"
	"math"

	"github.com/tensorbridge/tensorbridge/tensor"
)

// Fit converts numbers to dt by the rules for numbers in a request: they are
// rounded to a float, and otherwise must not change. Unless both dtypes are
// real numbers it returns t, for the call to judge.
func Fit(t *tensor.Tensor, dt tensor.DType) (*tensor.Tensor, error) {
	from, fromErr := encodingOf(t.DType())
	to, toErr := encodingOf(dt)
	if t.DType() == dt || fromErr != nil || toErr != nil || !from.isNumber() || !to.isNumber() {
		return t, nil
	}
	fitted, err := tensor.Cast(t, dt)
	if err != nil {
		return nil, err
	}
	before, err := floats(t)
	if err != nil {
		return nil, err
	}
	after, err := floats(fitted)
	if err != nil {
		return nil, err
	}
	// 2^63 is clamped to the largest int64, which as a float64 is 2^63 again.
	valueBits := to.bits
	if to.kind == signedKind {
		valueBits--
	}
	clamped := math.Ldexp(1, valueBits)
	for i, want := range before {
		got := after[i]
		if math.IsInf(got, 0) != math.IsInf(want, 0) || math.IsNaN(got) != math.IsNaN(want) ||
			!to.isFloat() && (got != want || from.isFloat() && want >= clamped) {
			return nil, fmt.Errorf("element %d, %v, does not fit in %v", i, want, dt)
		}
	}
	return fitted, nil
}

func floats(t *tensor.Tensor) ([]float64, error) {
	cast, err := tensor.Cast(t, tensor.Float64)
	if err != nil {
		return nil, err
	}
	return tensor.Values[float64](cast)
}
