package native

import (
	"fmt"
	"sync"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/variant"
)

// The functions here take tensors that the caller has acquired. Where they
// return a number, it is the bytes that Go copied.

// Layout describes a tensor's memory.
func Layout(t *tensor.Tensor) *storage.Layout { return (*storage.Array)(t).Layout() }

// FeedOf describes a tensor of strings or of a fixed-width dtype.
func FeedOf(t *tensor.Tensor) cbridge.Feed {
	a := (*storage.Array)(t)
	feed := cbridge.Feed{DType: int32(t.DType()), Shape: a.Layout().Shape}
	if t.DType() == tensor.String {
		feed.Strings = storage.Elements[string](a)
	} else {
		feed.Bytes = a.Bytes(t.DType().Size())
	}
	return feed
}

// NewTensor makes a TF_Tensor on the host from a tensor in Go's memory or on a device.
func NewTensor(t *tensor.Tensor) (*cbridge.Tensor, int, error) {
	if kept := KeptOf(t); kept != nil {
		if kept.split != nil {
			return joinSplit(kept.split)
		}
		resolved, err := kept.handle.Resolve()
		return resolved, 0, err
	}
	if t.DType() == tensor.Variant {
		return parseInTensorFlow(t)
	}
	feed := FeedOf(t)
	made, err := cbridge.NewTensor(&feed)
	return made, t.NumBytes(), err
}

// NewWritableTensor is NewTensor for a tensor that an op may change, wherever it is.
func NewWritableTensor(t *tensor.Tensor) (_ *cbridge.Tensor, _ int, err error) {
	if KeptOf(t) != nil {
		if t, err = ToHost(t, tensor.Limits{}); err != nil {
			return nil, 0, err
		}
	}
	return NewTensor(t)
}

var protoBuffers = sync.Pool{New: func() any { return new([]byte) }}

func parseInTensorFlow(t *tensor.Tensor) (*cbridge.Tensor, int, error) {
	if err := variant.Check(t); err != nil {
		return nil, 0, err
	}
	if err := checkNested(t, missingDTypes()); err != nil {
		return nil, 0, err
	}
	buffer := protoBuffers.Get().(*[]byte)
	defer protoBuffers.Put(buffer)
	proto, err := tensor.AppendProto((*buffer)[:0], t)
	if err != nil {
		return nil, 0, err
	}
	const maxPooled = 64 << 20
	if cap(proto) <= maxPooled {
		*buffer = proto
	}
	parsed, err := cbridge.ParseTensor(fastestForm(t, proto))
	return parsed, len(proto), err
}

// CopyValue copies strings or fixed-width elements to a new tensor in Go memory.
func CopyValue(value *cbridge.Value) (*tensor.Tensor, int, error) {
	switch dt := tensor.DType(value.DType); {
	case dt == tensor.String:
		texts := make([]string, countOf(value))
		copied := value.ReadStrings(texts)
		return wrapValue(value, unsafe.Pointer(unsafe.SliceData(texts)), nil), copied, nil
	case dt.Size() > 0:
		return wrapValue(value, unsafe.Pointer(unsafe.SliceData(storage.Clone(value.Data))), nil), len(value.Data), nil
	default:
		return nil, 0, fmt.Errorf("a tensor in Go cannot hold %s", dt)
	}
}

// ViewValue returns a tensor on a fixed-width value's own memory, which owner keeps alive.
func ViewValue(value *cbridge.Value, owner *storage.Buffer) *tensor.Tensor {
	return wrapValue(value, unsafe.Pointer(unsafe.SliceData(value.Data)), owner)
}

// Fill copies a value into a tensor of its dtype and shape.
func Fill(t *tensor.Tensor, value *cbridge.Value) int {
	a := (*storage.Array)(t)
	if t.DType() == tensor.String {
		return value.ReadStrings(storage.Elements[string](a))
	}
	return storage.Copy(a.Bytes(t.DType().Size()), value.Data)
}

// wrapValue makes a tensor with the value's dtype and shape on data.
func wrapValue(value *cbridge.Value, data unsafe.Pointer, owner *storage.Buffer) *tensor.Tensor {
	n := countOf(value)
	return (*tensor.Tensor)(storage.New(storage.Layout{DType: value.DType, Data: data, Len: n, Capacity: n, Buffer: owner}, value.Shape))
}

func countOf(value *cbridge.Value) int {
	n := 1
	for _, size := range value.Shape {
		n *= int(size)
	}
	return n
}

// CloseAll closes tensors that we made, whose releases do not panic. Some may be nil.
func CloseAll(tensors []*tensor.Tensor) {
	for _, t := range tensors {
		_ = t.Close()
	}
}
