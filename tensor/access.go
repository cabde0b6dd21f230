package tensor

import (
	"bytes"
	"fmt"
	"slices"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/storage"
)

// Values returns the elements in row-major order, in a slice that is safe to
// keep. The slice shares a tensor's Go memory, and is a copy when the memory is
// foreign or misaligned for T.
func Values[T Element](t *Tensor) ([]T, error) {
	if err := acquireAs[T](t); err != nil {
		return nil, fmt.Errorf("tensor: values: %w", err)
	}
	defer t.array().Release()
	switch {
	case t.NumElements() == 0:
		return []T{}, nil
	case t.layout().Buffer == nil && alignedFor[T](t):
		return storage.Elements[T](t.array()), nil
	case t.DType().Size() == 0:
		return slices.Clone(storage.Elements[T](t.array())), nil
	default:
		return asElements[T](storage.Clone(t.bytes())), nil
	}
}

// View calls fn with the tensor's own elements, to read or to fill. The slice
// is valid only until fn returns. Elements that are misaligned for T go through
// a copy, which is written back if fn changes it.
func View[T Element](t *Tensor, fn func([]T) error) error {
	if err := acquireAs[T](t); err != nil {
		return fmt.Errorf("tensor: view: %w", err)
	}
	defer t.array().Release()
	if t.NumElements() == 0 {
		return fn([]T{})
	}
	if alignedFor[T](t) {
		return fn(storage.Elements[T](t.array()))
	}
	aligned := storage.Clone(t.bytes())
	err := fn(asElements[T](aligned))
	if !bytes.Equal(aligned, t.bytes()) {
		copy(t.bytes(), aligned)
	}
	return err
}

// ViewBytes calls fn with the memory of a fixed-width tensor, to read or to
// fill. It never copies. The slice is valid only until fn returns.
func ViewBytes(t *Tensor, fn func([]byte) error) error {
	if err := t.array().Acquire(); err != nil {
		return fmt.Errorf("tensor: view bytes: %w", err)
	}
	defer t.array().Release()
	if t.DType().Size() == 0 {
		return fmt.Errorf("tensor: view bytes: %s is not a fixed-width dtype", t.DType())
	}
	return fn(t.bytes())
}

// acquireAs acquires t if its elements are of type T.
func acquireAs[T Element](t *Tensor) error {
	if err := t.array().Acquire(); err != nil {
		return err
	}
	if want := DTypeOf[T](); t.DType() != want {
		t.array().Release()
		return fmt.Errorf("the tensor holds %s, not %s", t.DType(), want)
	}
	return nil
}

// bytes returns the memory of an acquired fixed-width tensor.
func (t *Tensor) bytes() []byte { return t.array().Bytes(t.DType().Size()) }

func alignedFor[T Element](t *Tensor) bool {
	var element T
	return storage.Aligned(t.layout().Data, unsafe.Alignof(element))
}

// asElements reinterprets aligned bytes as a fixed-width type.
func asElements[T Element](b []byte) []T { return storage.As[T](b) }
