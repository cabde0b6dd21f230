package tensormap

import (
	"encoding/binary"
	"errors"
	"strconv"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

var errVariantKey = errors.New("a variant cannot be a key: in TensorFlow it never matches, even itself")

// keyBuffer holds the packed form of most keys on the stack.
type keyBuffer [64]byte

// keyOf returns the table's form of a key tensor. Unless the key is named, the
// string is valid only as long as buf is unchanged.
func keyOf(t *tensor.Tensor, buf *keyBuffer) (key string, named bool, err error) {
	a := (*storage.Array)(t)
	if err := a.Acquire(); err != nil {
		return "", false, err
	}
	defer a.Release()
	switch {
	case t.DType() == tensor.Variant:
		return "", false, errVariantKey
	case t.DType() == tensor.String && len(a.Layout().Shape) == 0:
		return storage.Elements[string](a)[0], true, nil
	}
	packed := appendKey(buf[:0], t)
	return unsafe.String(&packed[0], len(packed)), false, nil
}

// appendKey packs an acquired key, so that keys are equal in TensorFlow exactly
// when their packed forms are: a byte of dtype, a byte of rank, the dimensions
// as varints, then the elements. Each string has its length in front.
func appendKey(b []byte, t *tensor.Tensor) []byte {
	a := (*storage.Array)(t)
	shape := a.Layout().Shape
	b = append(b, byte(t.DType()), byte(len(shape)))
	for _, dim := range shape {
		b = binary.AppendUvarint(b, uint64(dim))
	}
	if t.DType() != tensor.String {
		return append(b, a.Bytes(t.DType().Size())...)
	}
	for _, s := range storage.Elements[string](a) {
		b = append(binary.AppendUvarint(b, uint64(len(s))), s...)
	}
	return b
}

// cutUvarint splits a varint that appendKey wrote from the front of s.
func cutUvarint(s string) (value uint64, rest string) {
	value, n := binary.Uvarint(unsafe.Slice(unsafe.StringData(s), len(s)))
	return value, s[n:]
}

// unpackKey splits what appendKey wrote. The dimensions are appended to shape.
func unpackKey(key string, shape tensor.Shape) (_ tensor.DType, _ tensor.Shape, elements string) {
	elements = key[2:]
	for range key[1] {
		var dim uint64
		dim, elements = cutUvarint(elements)
		shape = append(shape, int64(dim))
	}
	return tensor.DType(key[0]), shape, elements
}

// keyTensor returns the entry's key as a new tensor.
func (e *entry) keyTensor() *tensor.Tensor {
	if e.named {
		return tensor.Scalar(e.key)
	}
	var dims [4]int64
	dt, shape, elements := unpackKey(e.key, dims[:0])
	l := storage.Layout{DType: int32(dt)}
	if dt == tensor.String {
		var texts []string
		for elements != "" {
			n, rest := cutUvarint(elements)
			texts, elements = append(texts, rest[:n]), rest[n:]
		}
		l.Data, l.Len = unsafe.Pointer(unsafe.SliceData(texts)), len(texts)
	} else {
		words := make([]uint64, (len(elements)+7)/8) // aligned for every dtype
		l.Data, l.Len = unsafe.Pointer(unsafe.SliceData(words)), len(elements)/dt.Size()
		copy(unsafe.Slice((*byte)(l.Data), len(elements)), elements)
	}
	l.Capacity = l.Len
	return (*tensor.Tensor)(storage.New(l, shape))
}

// label names the entry's key in a message.
func (e *entry) label() string {
	if e.named {
		return strconv.Quote(e.key)
	}
	dt, shape, _ := unpackKey(e.key, nil)
	return dt.String() + shape.String()
}
