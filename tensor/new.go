package tensor

import (
	"bytes"
	"fmt"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/storage"
)

// Scalar returns a tensor with no dimensions that holds v.
func Scalar[T Element](v T) *Tensor {
	block := &struct {
		storage.Array
		value T
	}{value: v}
	block.Init(storage.Layout{DType: int32(DTypeOf[T]()), Data: unsafe.Pointer(&block.value), Len: 1, Capacity: 1})
	return (*Tensor)(&block.Array)
}

// Vector returns a tensor of one dimension that shares data.
func Vector[T Element](data []T) *Tensor {
	return wrap(DTypeOf[T](), Shape{int64(len(data))}, len(data), unsafe.Pointer(unsafe.SliceData(data)), nil)
}

// FromSlice returns a tensor that shares data, which is in row-major order.
func FromSlice[T Element](data []T, shape Shape) (*Tensor, error) {
	n, err := shape.NumElements()
	if err != nil {
		return nil, fmt.Errorf("tensor: from slice: %w", err)
	}
	if n != len(data) {
		return nil, fmt.Errorf("tensor: from slice: shape %s needs %d elements, got %d", shape.String(), n, len(data))
	}
	return wrap(DTypeOf[T](), shape, n, unsafe.Pointer(unsafe.SliceData(data)), nil), nil
}

// Make returns a tensor of zeros and the slice that it shares, to be filled.
// The memory is aligned, so TensorFlow reads it in place.
func Make[T Element](shape Shape) (*Tensor, []T, error) {
	t, err := Zeros(DTypeOf[T](), shape)
	if err != nil {
		return nil, nil, err
	}
	return t, storage.Elements[T](t.array()), nil
}

// Zeros returns a new tensor of zeros, empty strings or empty variants.
func Zeros(dt DType, shape Shape) (*Tensor, error) {
	t, err := allocate(dt, shape, storage.Alloc)
	if err != nil {
		return nil, fmt.Errorf("tensor: make: %w", err)
	}
	return t, nil
}

// FromByteStrings returns a string tensor that holds copies of data, which is
// in row-major order.
func FromByteStrings(data [][]byte, shape Shape) (*Tensor, error) {
	var total int64
	for _, b := range data {
		total += int64(len(b))
	}
	if _, err := allocatable(Uint8, Shape{total}); err != nil {
		return nil, fmt.Errorf("tensor: from byte strings: %w", err)
	}
	joined := bytes.Join(data, nil)
	rest := unsafe.String(unsafe.SliceData(joined), len(joined))
	elements := make([]string, len(data))
	for i, b := range data {
		elements[i], rest = rest[:len(b)], rest[len(b):]
	}
	return FromSlice(elements, shape)
}

// FromBuffer returns a tensor of a fixed-width dtype that shares data, which
// holds little-endian elements in row-major order.
//
// With a nil release, data is ordinary Go memory. Otherwise it is foreign, and
// release runs exactly once: when the last tensor that shares data is closed or
// collected, and no call or view is using it. On error, release does not run
// and data is still the caller's.
func FromBuffer(dt DType, shape Shape, data []byte, release func()) (*Tensor, error) {
	width := dt.Size()
	if width == 0 {
		return nil, fmt.Errorf("tensor: from buffer: %s is not a fixed-width dtype", dt)
	}
	n, err := shape.NumElements()
	if err != nil {
		return nil, fmt.Errorf("tensor: from buffer: %w", err)
	}
	if len(data)%width != 0 || len(data)/width != n {
		return nil, fmt.Errorf("tensor: from buffer: %s%s needs %d elements of %d bytes, got %d bytes",
			dt, shape.String(), n, width, len(data))
	}
	var owner *storage.Buffer
	if release != nil {
		owner = storage.NewBuffer(len(data), release)
		defer owner.Drop()
	}
	return wrap(dt, shape, n, unsafe.Pointer(unsafe.SliceData(data)), owner), nil
}

// allocate returns a tensor in new Go memory, which for a fixed-width dtype
// comes from alloc.
func allocate(dt DType, shape Shape, alloc func(int) []byte) (*Tensor, error) {
	n, err := allocatable(dt, shape)
	if err != nil {
		return nil, err
	}
	var data unsafe.Pointer
	switch dt {
	case String:
		data = unsafe.Pointer(unsafe.SliceData(make([]string, n)))
	case Variant:
		data = unsafe.Pointer(unsafe.SliceData(make([]VariantData, n)))
	default:
		data = unsafe.Pointer(unsafe.SliceData(alloc(n * dt.Size())))
	}
	return wrap(dt, shape, n, data, nil), nil
}

// allocatable returns the number of elements in shape, if a tensor of them fits
// in memory.
func allocatable(dt DType, shape Shape) (int, error) {
	stride := dt.info().stride
	if stride == 0 {
		return 0, fmt.Errorf("a tensor cannot hold %s", dt)
	}
	n, err := shape.NumElements()
	if err != nil {
		return 0, err
	}
	if err := storage.CheckAlloc(n, stride); err != nil {
		return 0, fmt.Errorf("%s%s is %w", dt, shape.String(), err)
	}
	return n, nil
}

// wrap makes a tensor from checked parts, with its own hold on owner.
func wrap(dt DType, shape Shape, n int, data unsafe.Pointer, owner *storage.Buffer) *Tensor {
	return (*Tensor)(storage.New(storage.Layout{DType: int32(dt), Data: data, Len: n, Capacity: n, Buffer: owner}, shape))
}
