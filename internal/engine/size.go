package engine

import (
	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// sampled is how many elements of an input are looked at. Integers beyond so
// few are data, not counts or a shape.
const sampled = 8

// measure notes what about an acquired input could make its run longer.
func (c *Call) measure(t *tensor.Tensor, layout *storage.Layout) {
	a, dt := (*storage.Array)(t), t.DType()
	c.inputBytes += layout.Len * max(dt.Size(), 1)
	switch {
	case layout.Data == nil:
	case dt == tensor.Int32 && layout.Len <= sampled:
		c.largestCount = max(c.largestCount, largest(storage.Elements[int32](a)))
	case dt == tensor.Int64 && layout.Len <= sampled:
		c.largestCount = max(c.largestCount, largest(storage.Elements[int64](a)))
	case dt == tensor.String:
		c.inputBytes += sumOfSample(storage.Elements[string](a), func(s string) int { return len(s) })
	case dt == tensor.Variant:
		c.inputBytes += sumOfSample(storage.Elements[tensor.VariantData](a), func(v tensor.VariantData) int {
			return sumOfSample(v.Tensors, (*tensor.Tensor).NumElements)
		})
	}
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
