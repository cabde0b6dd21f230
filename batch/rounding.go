package batch

import (
	"maps"
	"math"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/internal/wire"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// tolerances say how far results may differ because a larger batch is summed in
// another order. The other dtypes must be equal.
var tolerances = map[tensor.DType]float64{
	tensor.Float64: 1e-6, tensor.Complex128: 1e-6,
	tensor.Float32: 1e-3, tensor.Complex64: 1e-3,
	tensor.Float16: 1e-2, tensor.BFloat16: 5e-2,
}

// numbersIn returns nil for a dtype with no tolerance. A complex element gives two numbers.
func numbersIn(t *tensor.Tensor) []float64 {
	wide := tensor.Float64
	if dt := t.DType(); tolerances[dt] == 0 {
		return nil
	} else if dt == tensor.Complex64 || dt == tensor.Complex128 {
		wide = tensor.Complex128
	}
	t, err := tensor.Cast(t, wide)
	if err != nil {
		return nil
	}
	return storage.As[float64]((*storage.Array)(t).Bytes(wide.Size()))
}

// typicalSize returns the median magnitude of the numbers that are not zero. A result
// near zero has the rounding error of the larger terms that cancelled in it. Huge
// values are left out, since they often stand for masked positions.
func typicalSize(tensors []*tensor.Tensor) float64 {
	const sampled, masked = 1024, 1e4
	var sizes []float64
	for _, t := range tensors {
		numbers := numbersIn(t)
		for i := 0; i < len(numbers); i += len(numbers)/sampled + 1 {
			if size := math.Abs(numbers[i]); size > 0 && size < masked {
				sizes = append(sizes, size)
			}
		}
	}
	slices.Sort(sizes)
	return append(sizes, 0)[len(sizes)/2]
}

// isClose reports whether two results in Go memory are equal but for rounding.
func isClose(got, want *tensor.Tensor, scale float64) bool {
	switch {
	case tensor.Equal(got, want):
		return true
	case got.DType() != want.DType() || !slices.Equal(dims(got), dims(want)):
		return false
	case got.DType() == tensor.Variant:
		elements := storage.Elements[tensor.VariantData]
		return slices.EqualFunc(elements((*storage.Array)(got)), elements((*storage.Array)(want)), isCloseVariant)
	}
	tolerance, numbers := tolerances[got.DType()], numbersIn(got)
	return numbers != nil && slices.EqualFunc(numbers, numbersIn(want), func(a, b float64) bool {
		return a == b || math.IsNaN(a) && math.IsNaN(b) || math.Abs(a-b) < tolerance*(min(math.Abs(a), math.Abs(b))+scale)
	})
}

func isCloseVariant(got, want tensor.VariantData) bool {
	return got.TypeName == want.TypeName && string(got.Metadata) == string(want.Metadata) &&
		slices.EqualFunc(inFixedOrder(got), inFixedOrder(want), func(got, want *tensor.Tensor) bool {
			return isClose(got, want, typicalSize([]*tensor.Tensor{want}))
		})
}

// inFixedOrder sorts a map's keys and values, which TensorFlow gives in any order.
func inFixedOrder(v tensor.VariantData) []*tensor.Tensor {
	if v.TypeName != wire.MapType {
		return v.Tensors
	}
	entries := map[string][]*tensor.Tensor{}
	for entry := range slices.Chunk(v.Tensors, 2) {
		key, _ := tensor.MarshalProto(entry[0]) // it was parsed from one
		entries[string(key)] = append(entries[string(key)], entry...)
	}
	var sorted []*tensor.Tensor
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		sorted = append(sorted, entries[key]...)
	}
	return sorted
}
