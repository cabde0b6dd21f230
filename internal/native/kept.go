package native

import (
	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Kept is the storage of an opaque tensor: a TF_Tensor that a call left on the
// host, a handle to a value on a device, or a variant whose parts are on one.
type Kept struct {
	Tensor *cbridge.Tensor // nil for a value on a device
	Device string

	handle   *cbridge.Handle
	context  *cbridge.Context // the handle's
	split    *tensor.Tensor   // in place of a handle, for a variant on a GPU
	sessions []*Session       // those that a variant could point into
}

// KeptOf returns nil for a tensor that TensorFlow does not hold.
func KeptOf(t *tensor.Tensor) *Kept {
	if b := Layout(t).Buffer; b != nil {
		kept, _ := b.Native.(*Kept)
		return kept
	}
	return nil
}

// hiddenSize is a guess at what a variant or string tensor holds beyond its
// elements. It decides only how soon forgotten ones are collected.
const hiddenSize = 1 << 20

// opaqueTensor wraps a kept value. madeFrom is the size of what went into it.
func opaqueTensor(kept *Kept, value *cbridge.Value, madeFrom int, release func()) *tensor.Tensor {
	size := countOf(value) * tensor.DType(value.DType).Size()
	if size == 0 {
		size = max(hiddenSize, madeFrom, len(value.Data))
	}
	pin(kept.sessions)
	owner := storage.NewBuffer(size, func() {
		release()
		unpin(kept.sessions)
	})
	defer owner.Drop()
	owner.Native = kept
	return wrapValue(value, nil, owner)
}

// Keep takes over a TF_Tensor that was made from madeFrom bytes, and pins the sessions.
func Keep(t *cbridge.Tensor, madeFrom int, sessions []*Session) *tensor.Tensor {
	value := t.Value()
	return opaqueTensor(&Kept{Tensor: t, Device: graphdef.Host, sessions: sessions}, &value, madeFrom, t.Delete)
}

// KeepCopy keeps a value whose own memory a later run could change, as an
// assignment to a reference variable does. It also returns the bytes copied.
func KeepCopy(value *cbridge.Value) (*tensor.Tensor, int, error) {
	t, _, err := CopyValue(value)
	if err != nil {
		return nil, 0, err
	}
	made, copied, err := NewTensor(t)
	if err != nil {
		return nil, 0, err
	}
	return Keep(made, copied, nil), copied, nil
}

// onHost returns an acquired tensor as a TF_Tensor, valid until done is called.
func onHost(t *tensor.Tensor) (_ *cbridge.Tensor, copied int, done func(), err error) {
	if kept := KeptOf(t); kept != nil && kept.Tensor != nil {
		return kept.Tensor, 0, func() {}, nil
	}
	made, copied, err := NewTensor(t)
	if err != nil {
		return nil, 0, nil, err
	}
	return made, copied, made.Delete, nil
}

// ToHost returns a copy of any tensor in Go memory.
func ToHost(t *tensor.Tensor, limits tensor.Limits) (copied *tensor.Tensor, err error) {
	a := (*storage.Array)(t)
	if err := a.AcquireAny(); err != nil {
		return nil, err
	}
	defer a.Release()
	if !a.Opaque() {
		return t.Clone()
	}
	from, _, done, err := onHost(t)
	if err != nil {
		return nil, err
	}
	defer done()
	if t.DType() == tensor.Variant {
		copied, _, err = DecodeVariant(from, limits)
		return copied, err
	}
	value := from.Value()
	copied, _, err = CopyValue(&value)
	return copied, err
}
