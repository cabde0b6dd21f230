package tfgocompat

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"slices"

	old "github.com/galeone/tensorflow/tensorflow/go"

	"github.com/tensorbridge/tensorbridge/tensor"
)

// rawWays says in which directions tfgo can move a dtype as raw bytes. Where it
// cannot, the tensor crosses as a constant in a graph.
type rawWays struct{ from, to bool }

// dtypes has every dtype that tfgo names. Both sides use TensorFlow's numbers.
var dtypes = map[tensor.DType]rawWays{
	tensor.Float32: {true, true}, tensor.Float64: {true, true},
	tensor.Complex64: {true, true}, tensor.Complex128: {true, true},
	tensor.Int8: {true, true}, tensor.Int16: {true, true}, tensor.Int32: {true, true}, tensor.Int64: {true, true},
	tensor.Uint8: {true, true}, tensor.Uint16: {true, true}, tensor.Bool: {true, true},

	tensor.Float16: {from: true}, tensor.BFloat16: {from: true},
	tensor.QUint8: {from: true}, tensor.QInt16: {from: true}, tensor.QUint16: {from: true}, tensor.QInt32: {from: true},

	tensor.String: {}, tensor.Uint32: {}, tensor.Uint64: {}, tensor.QInt8: {},
}

func waysOf(dtype tensor.DType) (rawWays, error) {
	ways, ok := dtypes[dtype]
	if !ok {
		return ways, fmt.Errorf("tfgo has no %v dtype", dtype)
	}
	return ways, nil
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
	if unset(t) {
		return nil, errors.New("it is nil or was not made by tfgo")
	}
	defer runtime.KeepAlive(t)
	dtype := tensor.DType(t.DataType())
	ways, err := waysOf(dtype)
	if err != nil {
		return nil, err
	}
	if !ways.from {
		return fromConstant(t)
	}
	copied, err := tensor.Zeros(dtype, t.Shape())
	if err != nil {
		return nil, err
	}
	return copied, tensor.ViewBytes(copied, func(data []byte) error {
		n, err := t.WriteContentsTo(bytes.NewBuffer(data[:0]))
		if err == nil && n != int64(len(data)) { // tfgo shares its shape with its caller, who may have changed it
			err = fmt.Errorf("it holds %d bytes, and its shape %v needs %d", n, t.Shape(), len(data))
		}
		return err
	})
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

func toTensor(t *tensor.Tensor) (copied *old.Tensor, err error) {
	if unset(t) {
		return nil, errors.New("it is nil or was not made by package tensor")
	}
	ways, err := waysOf(t.DType())
	if err != nil {
		return nil, err
	}
	if !ways.to {
		return toConstant(t)
	}
	err = tensor.ViewBytes(t, func(data []byte) error {
		copied, err = old.ReadTensor(old.DataType(t.DType()), slices.Clone(t.Shape()), bytes.NewReader(data))
		return err
	})
	return copied, err
}
