package tensor

import (
	"fmt"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/storage"
)

// Allocator is a source of storage for [Allocate] and [Tensor.Resize]. [Pool] is
// one. Both methods may return more than n, which becomes spare capacity, and
// need not zero it.
//
// A release that is not nil runs exactly once, on any goroutine, when the last
// tensor on the storage is closed or collected and no call or view is using it.
type Allocator interface {
	// Bytes returns storage for a fixed-width dtype, in Go memory or any other.
	// TensorFlow reads it in place if it starts at a multiple of 64.
	Bytes(n int) (data []byte, release func(), err error)
	// Strings returns storage for strings. It must be Go memory, because the
	// collector has to see the pointers in it.
	Strings(n int) (data []string, release func(), err error)
}

// Allocate is [Zeros] on storage from a, which Close gives back. The storage is
// foreign: fill and read it with [View]. Variants always live on the Go heap, and
// so does everything if a is nil.
func Allocate(a Allocator, dt DType, shape Shape) (*Tensor, error) {
	t, err := allocateFrom(a, dt, shape)
	if err != nil {
		return nil, fmt.Errorf("tensor: allocate: %w", err)
	}
	return t, nil
}

func allocateFrom(a Allocator, dt DType, shape Shape) (*Tensor, error) {
	if a == nil || dt == Variant {
		return allocate(dt, shape, storage.Alloc)
	}
	n, err := allocatable(dt, shape)
	if err != nil {
		return nil, err
	}
	stride := dt.info().stride
	layout := storage.Layout{DType: int32(dt), Len: n}
	_, zeroed := a.(*Pool)
	var release func()
	switch {
	case n == 0:
	case dt == String:
		layout.Data, layout.Capacity, release, err = callAllocator(a.Strings, n, zeroed)
	default:
		layout.Data, layout.Capacity, release, err = callAllocator(a.Bytes, n*stride, zeroed)
		layout.Capacity /= stride
	}
	if err != nil {
		return nil, fmt.Errorf("%s%s from %T: %w", dt, shape.String(), a, err)
	}
	if release == nil {
		release = func() {}
	}
	layout.Buffer = storage.NewBuffer(layout.Capacity*stride, release)
	defer layout.Buffer.Drop()
	layout.Buffer.Allocator = a
	return (*Tensor)(storage.New(layout, shape)), nil
}

// callAllocator calls one of an Allocator's methods, and checks and zeroes its answer.
func callAllocator[T any](get func(int) ([]T, func(), error), n int, zeroed bool) (unsafe.Pointer, int, func(), error) {
	data, release, err := get(n)
	if err != nil {
		return nil, 0, nil, err
	}
	if len(data) < n {
		if release != nil {
			release()
		}
		return nil, 0, nil, fmt.Errorf("asked for a length of %d, got %d", n, len(data))
	}
	if !zeroed {
		clear(data)
	}
	return unsafe.Pointer(&data[0]), len(data), release, nil
}

// Capacity returns the most elements that [Tensor.Resize] can fit on t's storage.
// It is 0 for a tensor that cannot be read.
func (t *Tensor) Capacity() int {
	if t.array().Acquire() != nil {
		return 0
	}
	defer t.array().Release()
	return t.layout().Capacity
}

// Resize returns a tensor of t's dtype and another shape, to be filled. If the
// shape fits in t's capacity, the result shares t's storage and shows whatever
// that holds. Otherwise it holds zeros, on new storage from t's [Allocator] or
// else the Go heap. Either way t is unchanged, and is still the caller's to close.
func (t *Tensor) Resize(shape Shape) (*Tensor, error) {
	resized, err := t.resize(shape)
	if err != nil {
		return nil, fmt.Errorf("tensor: resize: %w", err)
	}
	return resized, nil
}

func (t *Tensor) resize(shape Shape) (*Tensor, error) {
	if err := t.array().Acquire(); err != nil {
		return nil, err
	}
	defer t.array().Release()
	layout := *t.layout()
	var err error
	if layout.Len, err = shape.NumElements(); err != nil {
		return nil, err
	}
	if layout.Len <= layout.Capacity {
		return (*Tensor)(storage.New(layout, shape)), nil
	}
	var a Allocator
	if layout.Buffer != nil {
		a, _ = layout.Buffer.Allocator.(Allocator)
	}
	return allocateFrom(a, t.DType(), shape)
}

// Clear sets every element to zero, the empty string or the empty variant, which
// tensors that share them see too. To let go of the storage, use [Tensor.Close].
func (t *Tensor) Clear() error {
	if err := t.array().Acquire(); err != nil {
		return fmt.Errorf("tensor: clear: %w", err)
	}
	defer t.array().Release()
	switch t.DType() {
	case String:
		clear(storage.Elements[string](t.array()))
	case Variant:
		clear(storage.Elements[VariantData](t.array()))
	default:
		clear(t.bytes())
	}
	return nil
}

// SharesStorage reports whether the memory of t and other overlaps, spare
// capacity included, or both are the same value in TensorFlow. Slices of
// different rows do not overlap. A nil or closed tensor shares nothing.
func (t *Tensor) SharesStorage(other *Tensor) bool {
	if t.array().AcquireAny() != nil {
		return false
	}
	defer t.array().Release()
	if other.array().AcquireAny() != nil {
		return false
	}
	defer other.array().Release()
	a, b := t.layout(), other.layout()
	if t.array().Opaque() || other.array().Opaque() {
		return a.Buffer == b.Buffer
	}
	return storage.Overlap(a.Data, a.Capacity*t.DType().info().stride, b.Data, b.Capacity*other.DType().info().stride)
}
