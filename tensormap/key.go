package tensormap

import (
	"encoding/binary"
	"strconv"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/internal/wire"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// keyBuffer holds the packed form of most keys on the stack.
type keyBuffer [64]byte

// keyOf returns the text of a scalar string key, or else the packed form of any
// other key, which is never empty and may be in buf.
func keyOf(t *tensor.Tensor, buf *keyBuffer) (name string, packed []byte, err error) {
	a := (*storage.Array)(t)
	if err := a.Acquire(); err != nil {
		return "", nil, err
	}
	defer a.Release()
	switch {
	case t.DType() == tensor.Variant:
		return "", nil, wire.ErrVariantKey
	case t.DType() == tensor.String && len(a.Layout().Shape) == 0:
		return storage.Elements[string](a)[0], nil, nil
	}
	return "", appendKey(buf[:0], t), nil
}

// newEntry returns an entry with its own copy of the key.
func newEntry(key, value *tensor.Tensor) (entry, error) {
	var buf keyBuffer
	name, packed, err := keyOf(key, &buf)
	if packed != nil {
		return entry{key: string(packed), value: value}, nil
	}
	return entry{key: name, named: true, value: value}, err
}

// findTensor returns the position of the entry that has the key, or absent.
func (t *table) findTensor(key *tensor.Tensor) int {
	var buf keyBuffer
	switch name, packed, err := keyOf(key, &buf); {
	case err != nil:
		return absent
	case packed != nil:
		return t.find(unsafe.String(&packed[0], len(packed)), false)
	default:
		return t.find(name, true)
	}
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
		start := len(b)
		b = append(b, a.Bytes(t.DType().Size())...)
		normalize(t.DType(), b[start:])
		return b
	}
	for _, s := range storage.Elements[string](a) {
		b = append(binary.AppendUvarint(b, uint64(len(s))), s...)
	}
	return b
}

// normalize rewrites the bits that serialization loses, so that keys which differ
// here do not collide on the way to TensorFlow.
func normalize(dt tensor.DType, elements []byte) {
	var rewrite func(byte) byte
	switch dt {
	case tensor.Bool:
		rewrite = func(b byte) byte { return min(b, 1) }
	case tensor.Int4:
		rewrite = func(b byte) byte { return byte(int8(b<<4) >> 4) }
	case tensor.Int2:
		rewrite = func(b byte) byte { return byte(int8(b<<6) >> 6) }
	case tensor.Uint4:
		rewrite = func(b byte) byte { return b & 0x0f }
	case tensor.Uint2:
		rewrite = func(b byte) byte { return b & 0x03 }
	default:
		return
	}
	for i, b := range elements {
		elements[i] = rewrite(b)
	}
}

// cutUvarint splits a varint that appendKey wrote from the front of s.
func cutUvarint(s string) (value uint64, rest string) {
	value, n := binary.Uvarint(unsafe.Slice(unsafe.StringData(s), len(s)))
	return value, s[n:]
}

// cutText splits a string that appendKey wrote from the front of s.
func cutText(s string) (text, rest string) {
	n, rest := cutUvarint(s)
	return rest[:n], rest[n:]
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
func (e entry) keyTensor() *tensor.Tensor {
	if e.named {
		return tensor.Scalar(e.key)
	}
	var dims [4]int64
	dt, shape, elements := unpackKey(e.key, dims[:0])
	l := storage.Layout{DType: int32(dt)}
	if dt == tensor.String {
		var texts []string
		for elements != "" {
			var text string
			text, elements = cutText(elements)
			texts = append(texts, text)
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
func (e entry) label() string {
	if e.named {
		return strconv.Quote(e.key)
	}
	dt, shape, _ := unpackKey(e.key, nil)
	return dt.String() + shape.String()
}
