package tensor

import (
	"bytes"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/storage"
)

// Equal reports whether a and b have the same dtype, shape and elements.
// Numbers are compared by their bits, as TensorFlow compares map keys: a NaN
// equals the same NaN, and 0 differs from -0. Variants are compared as plain
// data, in order. A tensor that cannot be read (nil, closed or opaque) equals
// nothing.
func Equal(a, b *Tensor) bool {
	var c comparer
	return c.tensors(a, b, 0)
}

type comparer struct {
	// equal remembers nested variant tensors, for the same reason as cloner does.
	equal map[variantPair]bool
}

type variantPair struct {
	a, b *VariantData
	n    int
}

func (c *comparer) tensors(a, b *Tensor, depth int) bool {
	if a.DType() != b.DType() || !slices.Equal(a.dims(), b.dims()) || a.array().Acquire() != nil {
		return false
	}
	defer a.array().Release()
	if b.array().Acquire() != nil {
		return false
	}
	defer b.array().Release()
	switch dt := a.DType(); {
	case dt == String:
		return slices.Equal(storage.Elements[string](a.array()), storage.Elements[string](b.array()))
	case dt == Variant:
		return c.variants(storage.Elements[VariantData](a.array()), storage.Elements[VariantData](b.array()), depth)
	case dt.valueMask() != 0xff:
		mask := dt.valueMask()
		return slices.EqualFunc(a.bytes(), b.bytes(), func(x, y byte) bool { return (x^y)&mask == 0 })
	default:
		return bytes.Equal(a.bytes(), b.bytes())
	}
}

func (c *comparer) variants(a, b []VariantData, depth int) bool {
	if len(a) == 0 {
		return true
	}
	pair := variantPair{&a[0], &b[0], len(a)}
	if c.equal[pair] {
		return true
	}
	equal := depth <= maxVariantDepth && slices.EqualFunc(a, b, func(x, y VariantData) bool {
		return x.TypeName == y.TypeName && bytes.Equal(x.Metadata, y.Metadata) &&
			slices.EqualFunc(x.Tensors, y.Tensors, func(p, q *Tensor) bool { return c.tensors(p, q, depth+1) })
	})
	if equal && depth > 0 {
		if c.equal == nil {
			c.equal = map[variantPair]bool{}
		}
		c.equal[pair] = true
	}
	return equal
}
