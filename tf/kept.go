package tf

import (
	"fmt"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// keptValue is the storage of an opaque tensor: a TF_Tensor that a call left on
// the host, or a handle to a value on a device.
type keptValue struct {
	tensor   *cbridge.Tensor
	handle   *cbridge.Handle
	context  *cbridge.Context // the handle's
	device   string
	sessions []*native // those that a variant could point into
}

func keptValueOf(t *tensor.Tensor) *keptValue {
	if b := layoutOf(t).Buffer; b != nil {
		kept, _ := b.Native.(*keptValue)
		return kept
	}
	return nil
}

// hiddenSize is a guess at what a variant or string tensor holds beyond its
// elements. It decides only how soon forgotten ones are collected.
const hiddenSize = 1 << 20

// opaqueTensor wraps a kept value. madeFrom is the size of what went into it.
func opaqueTensor(kept *keptValue, value *cbridge.Value, madeFrom int, release func()) *tensor.Tensor {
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

// keepTensor takes over a TF_Tensor.
func keepTensor(t *cbridge.Tensor, madeFrom int, sessions []*native) *tensor.Tensor {
	value := t.Value()
	return opaqueTensor(&keptValue{tensor: t, device: hostDevice, sessions: sessions}, &value, madeFrom, t.Delete)
}

// keepCopy keeps a value whose own memory a later run could change, as an
// assignment to a reference variable does.
func keepCopy(value *cbridge.Value) (*tensor.Tensor, int, error) {
	t, _, err := copyValue(value)
	if err != nil {
		return nil, 0, err
	}
	native, copied, err := toNative(t)
	if err != nil {
		return nil, 0, err
	}
	return keepTensor(native, copied, nil), copied, nil
}

// onHost returns an acquired tensor as a TF_Tensor, valid until done is called.
func onHost(t *tensor.Tensor) (native *cbridge.Tensor, copied int, done func(), err error) {
	if kept := keptValueOf(t); kept != nil && kept.tensor != nil {
		return kept.tensor, 0, func() {}, nil
	}
	if native, copied, err = toNative(t); err != nil {
		return nil, 0, nil, fromStatus(err)
	}
	return native, copied, native.Delete, nil
}

// ToHost returns a copy of t in Go memory, wherever t is: kept in TensorFlow by
// [KeepOutputs], on a device, or in Go already. Of the options, only
// [WithLimits] applies.
func ToHost(t *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	copied, err := toHost(t, opts)
	if err != nil {
		return nil, fmt.Errorf("tf: copy to host: %w", err)
	}
	return copied, nil
}

func toHost(t *tensor.Tensor, opts []Option) (*tensor.Tensor, error) {
	o, err := collectOptions(opts)
	if err != nil {
		return nil, err
	}
	a := (*storage.Array)(t)
	if err := a.AcquireAny(); err != nil {
		return nil, err
	}
	defer a.Release()
	if !a.Opaque() {
		return t.Clone()
	}
	native, _, done, err := onHost(t)
	if err != nil {
		return nil, err
	}
	defer done()
	var copied *tensor.Tensor
	if t.DType() == tensor.Variant {
		copied, _, err = decodeVariant(native, o.limits)
	} else {
		value := native.Value()
		copied, _, err = copyValue(&value)
	}
	return copied, err
}

// DeviceOf returns the name of the device that holds t, such as
// "/device:GPU:0", or "" if t is not held by TensorFlow.
func DeviceOf(t *tensor.Tensor) string {
	if t != nil {
		if kept := keptValueOf(t); kept != nil {
			return kept.device
		}
	}
	return ""
}
