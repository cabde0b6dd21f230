package tensor

import (
	"bytes"
	"fmt"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/storage"
)

// UnmarshalProto reads a TensorProto, as tf.io.parse_tensor does, under the
// default [Limits]. The result is in Go memory and shares nothing with data.
//
// It reads every form that TensorFlow writes or accepts, but returns an error for
// a malformed tensor inside a variant, which TensorFlow would silently drop.
// Variants come back as plain data, whatever their type.
func UnmarshalProto(data []byte) (*Tensor, error) { return Limits{}.UnmarshalProto(data) }

// UnmarshalProto is the function [UnmarshalProto] under these limits. Input that
// exceeds them gets [ErrLimit], before much more than its own size is allocated.
func (l Limits) UnmarshalProto(data []byte) (*Tensor, error) {
	t, err := l.unmarshal(data)
	if err != nil {
		return nil, fmt.Errorf("tensor: unmarshal proto: %w", err)
	}
	return t, nil
}

func (l Limits) unmarshal(data []byte) (*Tensor, error) {
	l, err := l.resolve(len(data))
	if err != nil {
		return nil, err
	}
	d := protoDecoder{budget: budget{Limits: l}, input: data, trusted: trustedGrowth*int64(len(data)) + trustedBytes}
	d.words.first, d.arrays.first, d.strings.first = len(data)/8, min(len(data)/32, 16), min(len(data)/64, 8)
	return d.tensor(data, 0)
}

// A result may grow to trustedGrowth times the input, plus trustedBytes, before
// the whole input is checked against the limits. Without that check, many tensors
// that each fit would be allocated before their sum turned out too large.
const (
	trustedGrowth = 16
	trustedBytes  = 64 << 10
)

// smallTensor is the most bytes of elements in a nested tensor that shares its
// allocations with its neighbours. A larger one is aligned, and keeps no other alive.
const smallTensor = 512

type protoDecoder struct {
	budget
	input   []byte
	trusted int64 // the bytes that may be allocated before checkAll must run
	shape   Shape // scratch for the current header
	name    string

	arrays  slab[storage.Array]
	words   slab[int64] // dimensions, elements and text
	strings slab[string]
}

// slab hands out pieces of allocations that double in size, up to a few pages.
type slab[T any] struct {
	chunk []T
	used  int
	first int // a guess at the need, for the first allocation
}

func (s *slab[T]) take(n int) []T {
	if n > len(s.chunk)-s.used {
		s.grow(n)
	}
	s.used += n
	return s.chunk[s.used-n : s.used : s.used]
}

func (s *slab[T]) grow(n int) {
	const maxChunk = 8<<10 - 8 // with the allocator's header, a size class
	most := maxChunk / int(unsafe.Sizeof(s.chunk[0]))
	s.chunk, s.used = make([]T, max(n, min(max(4, s.first, 2*len(s.chunk)), most))), 0
}

// bytes returns n bytes, aligned for any dtype, that the caller must overwrite.
func (d *protoDecoder) bytes(n int) []byte {
	if n > smallTensor {
		return storage.AllocDirty(n)
	}
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(d.words.take((n+7)/8)))), n)
}

func (d *protoDecoder) tensor(message []byte, depth int) (*Tensor, error) {
	var h protoHeader
	if err := h.parse(message, d.shape); err != nil {
		return nil, err
	}
	if cap(h.shape) > cap(d.shape) {
		d.shape = h.shape
	}
	if err := d.addTensor(&h, depth); err != nil {
		return nil, err
	}
	if d.budget.bytes > d.trusted {
		d.trusted = d.MaxBytes
		if err := (&budget{Limits: d.Limits}).checkAll(d.input, 0); err != nil {
			return nil, err
		}
	}
	t, err := d.allocate(&h, depth)
	switch {
	case err != nil || h.n == 0:
	case h.dtype == String:
		err = d.fillStrings(storage.Elements[string](t.array()), &h)
	case h.dtype == Variant:
		h.shape = t.dims() // nested tensors reuse the scratch
		elements := storage.Elements[VariantData](t.array())
		err = h.eachPayload(func(i int, payload []byte) error { return d.variant(&elements[i], payload, depth) })
	default:
		err = fillFixed(t.bytes(), &h)
	}
	return t, err
}

// allocate returns a tensor for h whose fixed-width elements must be overwritten.
func (d *protoDecoder) allocate(h *protoHeader, depth int) (*Tensor, error) {
	size := h.n * dtypes[h.dtype].stride
	if depth == 0 || h.dtype == Variant || h.n == 0 || size+h.textSize() > smallTensor {
		return allocate(h.dtype, h.shape, storage.AllocDirty)
	}
	l := storage.Layout{DType: int32(h.dtype), Len: h.n, Capacity: h.n}
	if len(h.shape) > 0 {
		l.Shape = d.words.take(len(h.shape))
		copy(l.Shape, h.shape)
	}
	if h.dtype == String {
		l.Data = unsafe.Pointer(&d.strings.take(h.n)[0])
	} else {
		l.Data = unsafe.Pointer(&d.bytes(size)[0])
	}
	a := &d.arrays.take(1)[0]
	a.Init(l)
	return (*Tensor)(a), nil
}

func (d *protoDecoder) fillStrings(elements []string, h *protoHeader) error {
	text, filled := d.bytes(h.textSize()), 0
	fill := func(i int, payload []byte) error {
		if n := copy(text, payload); n > 0 {
			elements[i], text = unsafe.String(&text[0], n), text[n:]
		}
		filled++
		return nil
	}
	if len(elements) == 1 && h.onlyFieldTag == tagStringVal && len(h.content) == 0 {
		return fill(0, h.onlyField)
	}
	err := h.eachPayload(fill)
	repeatLast(elements, filled, 1)
	return err
}

func (d *protoDecoder) variant(into *VariantData, message []byte, depth int) error {
	var v variantHeader
	if err := v.parse(message); err != nil {
		return err
	}
	if err := d.addVariant(&v); err != nil {
		return err
	}
	if string(v.typeName) != d.name {
		d.name = string(v.typeName)
	}
	into.TypeName = d.name
	if len(v.metadata) > 0 {
		into.Metadata = bytes.Clone(v.metadata)
	}
	if v.tensors == 0 {
		return nil
	}
	into.Tensors = make([]*Tensor, v.tensors)
	return v.eachTensor(func(i int, nested []byte) (err error) {
		into.Tensors[i], err = d.tensor(nested, depth+1)
		return err
	})
}
