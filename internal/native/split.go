package native

import (
	"slices"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/wire"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/variant"
)

// TensorFlow cannot copy a string to a GPU, and crashes on a map whose keys are
// there. So a variant on a GPU is split: its structure, keys and strings are Go
// data, and each other tensor in it is a kept one on the device.

// copySplit returns a split copy of an acquired variant tensor.
func (d *Devices) copySplit(t *tensor.Tensor, device string) (_ *tensor.Tensor, err error) {
	switch kept := KeptOf(t); {
	case kept == nil:
		err = variant.Check(t)
	case kept.split != nil:
		t = kept.split
	default:
		t, err = ToHost(t, tensor.Limits{})
	}
	if err != nil {
		return nil, err
	}
	var moved []*tensor.Tensor
	split, err := rebuild(t, func(part *tensor.Tensor) (*tensor.Tensor, error) {
		copied, err := d.Copy(part, device)
		moved = append(moved, copied)
		return copied, err
	})
	if err != nil {
		CloseAll(moved)
		return nil, err
	}
	value := &cbridge.Value{DType: int32(tensor.Variant), Shape: Layout(t).Shape}
	return opaqueTensor(&Kept{split: split, Device: device}, value, 0, func() { CloseAll(moved) }), nil
}

// joinSplit makes a TF_Tensor on the host from a split variant.
func joinSplit(split *tensor.Tensor) (*cbridge.Tensor, int, error) {
	whole, err := rebuild(split, func(part *tensor.Tensor) (*tensor.Tensor, error) { return ToHost(part, tensor.Limits{}) })
	if err != nil {
		return nil, 0, err
	}
	return parseInTensorFlow(whole)
}

// rebuild copies a tensor, and leaves it to move to copy the parts that can be on a GPU.
func rebuild(t *tensor.Tensor, move func(*tensor.Tensor) (*tensor.Tensor, error)) (*tensor.Tensor, error) {
	if t.DType() == tensor.String {
		return t.Clone()
	}
	if t.DType() != tensor.Variant {
		return move(t)
	}
	rebuilt := make([]tensor.VariantData, t.NumElements())
	err := tensor.View(t, func(elements []tensor.VariantData) (err error) {
		for i := range elements {
			if rebuilt[i], err = rebuildElement(&elements[i], move); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return tensor.FromSlice(rebuilt, t.Shape())
}

func rebuildElement(v *tensor.VariantData, move func(*tensor.Tensor) (*tensor.Tensor, error)) (tensor.VariantData, error) {
	rebuilt := tensor.VariantData{TypeName: v.TypeName, Metadata: slices.Clone(v.Metadata), Tensors: make([]*tensor.Tensor, len(v.Tensors))}
	for i, part := range v.Tensors {
		var err error
		if isKey := v.TypeName == wire.MapType && i%2 == 0; isKey {
			rebuilt.Tensors[i], err = part.Clone()
		} else {
			rebuilt.Tensors[i], err = rebuild(part, move)
		}
		if err != nil {
			return rebuilt, err
		}
	}
	return rebuilt, nil
}
