package optimize

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/madeup"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// tolerance is how far rounding can move an element, as a share of its own size plus
// that of the output's larger elements. Sums in another order move a deep network's
// by a few parts in a million; a wrong epsilon moves them by thousandths.
const tolerance = 1e-4

// noiseAllowed is how many times the model's own rounding noise a difference may be.
const noiseAllowed = 8

var errEmptyShape = errors.New("is empty in another way")

// compare returns the largest difference between two calls' outputs, or says how
// they differ beyond rounding. nudged, which may be nil, holds what the call that
// gave want gives for inputs that differ in their last bit.
func compare(outputs engine.Ports, got, want, nudged []*tensor.Tensor) (largest float64, err error) {
	for i, out := range outputs {
		switch {
		case got[i].NumElements()+want[i].NumElements() == 0 && !slices.Equal(got[i].Shape(), want[i].Shape()):
			return 0, fmt.Errorf("output %q %w", out.Name, errEmptyShape)
		case got[i].DType() != want[i].DType() || !slices.Equal(got[i].Shape(), want[i].Shape()):
			return 0, fmt.Errorf("output %q is %s in place of %s", out.Name, graphdef.SpecOf(got[i]), graphdef.SpecOf(want[i]))
		case tensor.Equal(got[i], want[i]):
		case !madeup.IsFloat(want[i].DType()):
			return 0, fmt.Errorf("output %q differs", out.Name)
		default:
			wanted := floats(want[i])
			large, top := largeElements(wanted)
			allowed := tolerance * max(large, top/100)
			if nudged != nil && slices.Equal(nudged[i].Shape(), want[i].Shape()) {
				allowed += noiseAllowed * noise(floats(nudged[i]), wanted)
			}
			difference, near := compareFloats(floats(got[i]), wanted, allowed)
			if !near {
				return 0, fmt.Errorf("output %q differs by %.2g", out.Name, difference)
			}
			largest = max(largest, difference)
		}
	}
	return largest, nil
}

// noise returns the largest difference that is a number, so that an overflow excuses nothing.
func noise(nudged, want []float64) (largest float64) {
	for i := range want {
		if difference := math.Abs(nudged[i] - want[i]); difference < math.Inf(1) {
			largest = max(largest, difference)
		}
	}
	return largest
}

// nudge changes the last bit of each float32 element that is not a whole number.
func nudge(t *tensor.Tensor) *tensor.Tensor {
	values, err := tensor.Values[float32](t)
	if err != nil {
		return t
	}
	values = slices.Clone(values)
	for i, v := range values {
		if float64(v) != math.Floor(float64(v)) {
			values[i] = math.Float32frombits(math.Float32bits(v) ^ 1)
		}
	}
	nudged, _ := tensor.FromSlice(values, t.Shape()) // it has as many
	return nudged
}

func floats(t *tensor.Tensor) []float64 {
	wide, _ := tensor.Cast(t, tensor.Float64) // it holds floats, on the Go heap
	values, _ := tensor.Values[float64](wide)
	return values
}

func compareFloats(got, want []float64, allowed float64) (largest float64, near bool) {
	for i := range want {
		if got[i] == want[i] || math.IsNaN(got[i]) && math.IsNaN(want[i]) {
			continue
		}
		difference := math.Abs(got[i] - want[i])
		if !(difference <= tolerance*math.Abs(want[i])+allowed) || math.IsInf(want[i], 0) {
			return difference, false
		}
		largest = max(largest, difference)
	}
	return largest, true
}

// largeElements returns the size that nine in ten elements stay below, and the largest.
// It leaves out zeros, and what stands for minus infinity in a mask.
func largeElements(values []float64) (large, top float64) {
	const enough = 4096
	var sizes []float64
	for i, v := range values {
		if size := math.Abs(v); size > 0 && size < math.MaxFloat32 && v > -1e4 {
			if top = max(top, size); len(sizes) == 0 || i%(len(values)/enough|1) == 0 {
				sizes = append(sizes, size)
			}
		}
	}
	if len(sizes) == 0 {
		return 0, 0
	}
	slices.Sort(sizes)
	return sizes[len(sizes)*9/10], top
}
