package variant

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/internal/wire"
	"github.com/tensorbridge/tensorbridge/tensor"
)

var errNilValue = errors.New("nil value")

// Value is a Go value that can be one element of a variant tensor.
type Value interface {
	// EncodeVariant returns the value as plain data, which may share its memory.
	EncodeVariant() (tensor.VariantData, error)
	// DecodeVariant replaces the value's contents, and may keep what it is given.
	// It returns an error for data of another type name.
	DecodeVariant(tensor.VariantData) error
}

// Encode returns v as a scalar variant tensor. It snapshots v's entries and
// shares their storage, so the result outlives a change to v, or the Close of v
// or of its tensors. If some of that storage is foreign, closing the result lets
// go of it. Otherwise the result needs no Close.
func Encode(v Value) (*tensor.Tensor, error) { return EncodeAll([]Value{v}, nil) }

// EncodeAll is [Encode] for a tensor of any shape, with values in row-major order.
func EncodeAll(values []Value, shape tensor.Shape) (*tensor.Tensor, error) {
	t, err := encodeAll(values, shape)
	if err != nil {
		return nil, fmt.Errorf("variant: encode: %w", err)
	}
	return t, nil
}

func encodeAll(values []Value, shape tensor.Shape) (*tensor.Tensor, error) {
	n, err := shape.NumElements()
	if err != nil {
		return nil, err
	}
	if n != len(values) {
		return nil, fmt.Errorf("shape %s needs %d values, got %d", shape, n, len(values))
	}
	elements, tensors := make([]tensor.VariantData, n), 0
	for i, v := range values {
		if isNil(v) {
			return nil, atElement(i, len(shape), errNilValue)
		}
		if elements[i], err = v.EncodeVariant(); err != nil {
			return nil, atElement(i, len(shape), err)
		}
		tensors += len(elements[i].Tensors) / shareStep(v)
	}
	s := snapshot{shares: make([]storage.Array, 0, tensors)}
	for i := range elements {
		if err := s.detach(&elements[i], values[i]); err != nil {
			return nil, errors.Join(atElement(i, len(shape), err), storage.CloseAll(s.shares))
		}
	}
	l := storage.Layout{DType: int32(tensor.Variant), Data: unsafe.Pointer(unsafe.SliceData(elements)), Len: n, Capacity: n}
	if s.foreign {
		l.Buffer = storage.NewGroupBuffer(s.shares)
		defer l.Buffer.Drop()
	}
	return (*tensor.Tensor)(storage.New(l, shape)), nil
}

// Decode replaces into's contents with the value in the scalar variant tensor t.
// The result shares t's Go memory and copies its foreign memory, so it outlives t
// and needs no Close.
func Decode(t *tensor.Tensor, into Value) error {
	_, err := decodeEach(t, true, func(string) Value { return into })
	return err
}

// DecodeAny is [Decode] into a new value of the type that is registered for t's
// type name, or into a [*Raw] if there is none.
func DecodeAny(t *tensor.Tensor) (Value, error) {
	values, err := decodeEach(t, true, newValue)
	if err != nil {
		return nil, err
	}
	return values[0], nil
}

// DecodeAll is [DecodeAny] for each element of a tensor of any shape, in row-major order.
func DecodeAll(t *tensor.Tensor) ([]Value, error) { return decodeEach(t, false, newValue) }

// decodeEach decodes each element into the value that target gives for its type name.
func decodeEach(t *tensor.Tensor, scalar bool, target func(typeName string) Value) ([]Value, error) {
	var values []Value
	err := tensor.View(t, func(elements []tensor.VariantData) error {
		rank := len(dimsOf(t))
		if scalar && rank > 0 {
			return fmt.Errorf("the tensor has shape %s, not a scalar's; use DecodeAll", t.Shape())
		}
		values = make([]Value, len(elements))
		for i, data := range elements {
			values[i] = target(data.TypeName)
			if err := decodeOne(data, values[i]); err != nil {
				return atElement(i, rank, err)
			}
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("variant: decode: %w", err)
	}
	return values, nil
}

func decodeOne(data tensor.VariantData, into Value) error {
	if isNil(into) {
		return errNilValue
	}
	s := snapshot{shares: make([]storage.Array, 0, len(data.Tensors)/shareStep(into)), copyForeign: true}
	if err := s.detach(&data, into); err != nil {
		return err
	}
	return into.DecodeVariant(data)
}

// snapshot replaces the tensors in variants with new ones that share their storage,
// so that closing the originals does not affect the variants.
type snapshot struct {
	shares      []storage.Array // allocated with room for all
	copyForeign bool
	foreign     bool // some share holds foreign memory
}

// shareStep returns the step between the tensors of v that need a share: 2 for a
// map that makes its own keys, to skip them, and otherwise 1.
func shareStep(v Value) int {
	if wire.HasPrivateKeys(v) {
		return 2
	}
	return 1
}

func (s *snapshot) detach(data *tensor.VariantData, v Value) (err error) {
	own := slices.Clone(data.Tensors)
	for step, i := shareStep(v), shareStep(v)-1; i < len(own); i += step {
		if own[i], err = s.share(own[i]); err != nil {
			return atTensor(data.TypeName, i, err)
		}
	}
	data.Metadata, data.Tensors = bytes.Clone(data.Metadata), own
	return nil
}

func (s *snapshot) share(t *tensor.Tensor) (*tensor.Tensor, error) {
	a := (*storage.Array)(t)
	if err := a.Acquire(); err != nil {
		return nil, err
	}
	defer a.Release()
	if a.Layout().Buffer != nil {
		if s.copyForeign {
			return t.Clone()
		}
		s.foreign = true
	}
	s.shares = s.shares[:len(s.shares)+1]
	share := &s.shares[len(s.shares)-1]
	share.Init(*a.Layout())
	return (*tensor.Tensor)(share), nil
}

func isNil(v Value) bool {
	r := reflect.ValueOf(v)
	return v == nil || r.Kind() == reflect.Pointer && r.IsNil()
}

// dimsOf returns a tensor's own dimensions, which must not be changed.
func dimsOf(t *tensor.Tensor) tensor.Shape {
	if t == nil {
		return nil
	}
	return (*storage.Array)(t).Layout().Shape
}

func atElement(i, rank int, err error) error {
	if rank == 0 {
		return err
	}
	return fmt.Errorf("element %d: %w", i, err)
}

func atTensor(typeName string, i int, err error) error {
	return fmt.Errorf("tensor %d of %.80q: %w", i, typeName, err)
}
