package tensor

import (
	"bytes"
	"fmt"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/storage"
)

// maxVariantDepth bounds the walks of Clone and Equal, which is what ends a
// variant that contains itself. TensorFlow parses fewer than 50 levels.
const maxVariantDepth = 1000

var errVariantDepth = fmt.Errorf("variants nest more than %d deep, or contain themselves", maxVariantDepth)

// Clone returns a deep copy of t in aligned Go memory. The copy, and every
// tensor inside its variants, outlives t and needs no Close.
func (t *Tensor) Clone() (*Tensor, error) {
	var c cloner
	clone, err := c.tensor(t, 0)
	if err != nil {
		return nil, fmt.Errorf("tensor: clone: %w", err)
	}
	return clone, nil
}

type cloner struct {
	// variants remembers nested variant tensors. One that is reached by many paths
	// is copied once, so the work cannot double with each level.
	variants map[variantSpan]*Tensor
}

// variantSpan identifies a variant tensor by its storage, which Share keeps.
type variantSpan struct {
	data unsafe.Pointer
	n    int
}

func (c *cloner) tensor(t *Tensor, depth int) (*Tensor, error) {
	if depth > maxVariantDepth {
		return nil, errVariantDepth
	}
	if err := t.array().Acquire(); err != nil {
		return nil, err
	}
	defer t.array().Release()
	span := variantSpan{t.layout().Data, t.NumElements()}
	if clone, ok := c.variants[span]; ok && t.DType() == Variant {
		return clone.Reshape(t.dims())
	}
	clone, err := allocate(t.DType(), t.dims(), storage.AllocDirty)
	if err != nil {
		return nil, err
	}
	clone.copyIn(0, t.layout().Data, t.NumElements())
	if t.DType() != Variant {
		return clone, nil
	}
	elements := storage.Elements[VariantData](clone.array())
	for i := range elements {
		if err := c.detach(&elements[i], depth); err != nil {
			return nil, err
		}
	}
	if depth > 0 {
		if c.variants == nil {
			c.variants = map[variantSpan]*Tensor{}
		}
		c.variants[span] = clone
	}
	return clone, nil
}

// detach replaces what v shares with copies.
func (c *cloner) detach(v *VariantData, depth int) (err error) {
	v.Metadata = bytes.Clone(v.Metadata)
	v.Tensors = append([]*Tensor(nil), v.Tensors...)
	for i, nested := range v.Tensors {
		if v.Tensors[i], err = c.tensor(nested, depth+1); err != nil {
			return err
		}
	}
	return nil
}
