package tfgocompat

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"runtime"

	old "github.com/galeone/tensorflow/tensorflow/go"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// checkDType refuses what tfgo has no name for. Both sides use TensorFlow's numbers.
func checkDType(dtype tensor.DType) error {
	if dtype > tensor.Uint64 || dtype == tensor.Resource || dtype == tensor.Variant {
		return fmt.Errorf("tfgo has no %v dtype", dtype)
	}
	return nil
}

// nativeWidth returns the size of one element in a TF_Tensor.
func nativeWidth(dtype tensor.DType) int {
	const tstringSize = 24
	return cmp.Or(dtype.Size(), tstringSize)
}

// FromTensor returns a copy of a tfgo tensor, in Go memory. Variants, resources
// and dtypes newer than tfgo, such as the float8s, are errors.
func FromTensor(t *old.Tensor) (*tensor.Tensor, error) {
	copied, err := fromTensor(t)
	if err != nil {
		return nil, fmt.Errorf("tfgocompat: convert tensor from tfgo: %w", err)
	}
	return copied, nil
}

func fromTensor(t *old.Tensor) (*tensor.Tensor, error) {
	value, err := valueOf(t)
	if err != nil {
		return nil, err
	}
	defer runtime.KeepAlive(t)
	dtype, shape := tensor.DType(value.DType), tensor.Shape(t.Shape())
	if err := checkDType(dtype); err != nil {
		return nil, err
	}
	n, err := shape.NumElements()
	if err != nil {
		return nil, err
	}
	// tfgo shares its shape with its caller, who may have changed it.
	if n != len(value.Data)/nativeWidth(dtype) {
		return nil, fmt.Errorf("it holds %d bytes, which do not make a %s%s", len(value.Data), dtype, shape)
	}
	if dtype != tensor.String {
		return tensor.FromBuffer(dtype, shape, storage.Clone(value.Data), nil)
	}
	elements := make([]string, n)
	value.ReadStrings(elements)
	return tensor.FromSlice(elements, shape)
}

// ToTensor returns a copy of t as a tfgo tensor. Variants and dtypes newer than
// tfgo, such as the float8s, are errors.
func ToTensor(t *tensor.Tensor) (*old.Tensor, error) {
	copied, err := toTensor(t)
	if err != nil {
		return nil, fmt.Errorf("tfgocompat: convert tensor to tfgo: %w", err)
	}
	return copied, nil
}

func toTensor(t *tensor.Tensor) (*old.Tensor, error) {
	dtype, shape, array := t.DType(), t.Shape(), (*storage.Array)(t)
	if dtype == 0 {
		return nil, errors.New("it is nil or was not made by package tensor")
	}
	if err := checkDType(dtype); err != nil {
		return nil, err
	}
	if err := array.Acquire(); err != nil {
		return nil, err
	}
	defer array.Release()
	feed := cbridge.Feed{DType: int32(dtype), Shape: shape, Bytes: array.Bytes(dtype.Size())}
	switch dtype {
	case tensor.String:
		feed.Strings = storage.Elements[string](array)
	case tensor.Float32, tensor.Float64, tensor.Int32, tensor.Int64, tensor.Uint8, tensor.Bool:
		const large = 16 << 10 // below this, tfgo's own constructor is up to twice as fast
		if n := len(feed.Bytes); 0 < n && n < large {
			return old.ReadTensor(old.DataType(dtype), shape, bytes.NewReader(feed.Bytes))
		}
	}
	return newOldTensor(&feed, t.NumBytes()+len(feed.Strings)*nativeWidth(dtype))
}
