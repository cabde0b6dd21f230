package tfgocompat

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"runtime"

	old "github.com/galeone/tensorflow/tensorflow/go"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/internal/wire"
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
	data := array.Bytes(dtype.Size())
	switch dtype {
	case tensor.Float32, tensor.Float64, tensor.Complex64, tensor.Complex128, tensor.Bool,
		tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64, tensor.Uint8, tensor.Uint16:
		// tfgo can fill these, in memory that is cheaper than malloc's.
		copied, err := old.ReadTensor(old.DataType(dtype), shape, wholeReader(data))
		return counted(copied, len(data)), err
	case tensor.String:
		// With no elements, NewTensor loses dimensions and ParseTensor makes no buffer.
		if t.NumElements() > 0 {
			return toStrings(t, shape)
		}
	}
	return handOver(shape, len(data), func() (*cbridge.Tensor, error) {
		return cbridge.NewTensor(&cbridge.Feed{DType: int32(dtype), Shape: shape, Bytes: data})
	})
}

// toStrings has TensorFlow allocate each string, as cbridge.NewTensor does not:
// tfgo may feed them to an op that replaces strings in place.
func toStrings(t *tensor.Tensor, shape []int64) (*old.Tensor, error) {
	// tfgo makes a cgo call for each string. A proto costs more to start, and
	// copies the text twice more.
	const few, long, maxProto = 16, 1 << 10, 1 << 30
	elements, size := storage.Elements[string]((*storage.Array)(t)), 0
	for _, s := range elements {
		size += protowire.SizeBytes(len(s))
	}
	if len(elements) > few && size < min(long*len(elements), maxProto) {
		proto := stringProto(elements, shape, size)
		return handOver(shape, len(proto), func() (*cbridge.Tensor, error) { return cbridge.ParseTensor(proto) })
	}
	var value any = elements
	if len(shape) != 1 {
		var err error
		if value, err = t.Nested(); err != nil {
			return nil, err
		}
	}
	copied, err := old.NewTensor(value)
	return counted(copied, size), err
}

// wholeReader serves one read of all its bytes.
type wholeReader []byte

func (r wholeReader) Read(dst []byte) (int, error) { return storage.Copy(dst, r), io.EOF }

// stringProto writes a TensorProto with the strings in tensor_content, which
// TensorFlow parses twice as fast as the string_val of [tensor.MarshalProto].
func stringProto(elements []string, shape []int64, contentSize int) []byte {
	const dtypeField, shapeField, contentField, framing = 1, 2, 4, 16
	shapeSize := wire.ShapeSize(shape)
	b := protowire.AppendTag(storage.AllocDirty(framing + shapeSize + contentSize)[:0], dtypeField, protowire.VarintType)
	b = protowire.AppendVarint(b, uint64(tensor.String))
	b = protowire.AppendVarint(protowire.AppendTag(b, shapeField, protowire.BytesType), uint64(shapeSize))
	b = wire.AppendShape(b, shape)
	b = protowire.AppendVarint(protowire.AppendTag(b, contentField, protowire.BytesType), uint64(contentSize))
	for _, s := range elements {
		b = binary.AppendUvarint(b, uint64(len(s)))
	}
	for _, s := range elements {
		b = append(b, s...)
	}
	return b
}
