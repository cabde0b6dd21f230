package native

import (
	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// sampled is how many elements of an input are looked at. Integers beyond so
// few are data, not counts or a shape.
const sampled = 8

// Measure returns what about an acquired input could make a run longer: its bytes,
// and the largest of its values that could be a count.
func Measure(t *tensor.Tensor) (bytes int, largestCount uint64) {
	a, dt, layout := (*storage.Array)(t), t.DType(), Layout(t)
	bytes = layout.Len * max(dt.Size(), 1)
	switch {
	case layout.Data == nil:
	case dt == tensor.Int32 && layout.Len <= sampled:
		largestCount = largest(storage.Elements[int32](a))
	case dt == tensor.Int64 && layout.Len <= sampled:
		largestCount = largest(storage.Elements[int64](a))
	case dt == tensor.String:
		bytes += sumOfSample(storage.Elements[string](a), func(s string) int { return len(s) })
	case dt == tensor.Variant:
		bytes += sumOfSample(storage.Elements[tensor.VariantData](a), func(v tensor.VariantData) int {
			return sumOfSample(v.Tensors, (*tensor.Tensor).NumElements)
		})
	}
	return bytes, largestCount
}

func largest[T int32 | int64](values []T) (n uint64) {
	for _, v := range values {
		n = max(n, uint64(max(v, 0)))
	}
	return n
}

// sumOfSample estimates the total size of all values from the first few.
func sumOfSample[T any](values []T, size func(T) int) (sum int) {
	n := min(len(values), sampled)
	for _, v := range values[:n] {
		sum += size(v)
	}
	return sum * len(values) / max(n, 1)
}
