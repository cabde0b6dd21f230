package tensormap

import (
	"cmp"
	"fmt"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/internal/wire"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/variant"
)

func init() {
	// This fails only if the program has chosen another Go type for maps.
	_ = variant.Register(wire.MapType, func() variant.Value { return New() })
}

// namedKey is a scalar string tensor and its element.
type namedKey struct {
	array storage.Array
	name  string
}

// EncodeVariant implements [variant.Value]: keys and values alternate, in order.
// To feed a map, pass it to [variant.Encode].
func (m *Map) EncodeVariant() (tensor.VariantData, error) {
	if err := m.usable(); err != nil {
		return tensor.VariantData{}, err
	}
	tensors := make([]*tensor.Tensor, 0, 2*m.Len())
	var keys []namedKey
	for e := range m.each() {
		if !e.named {
			tensors = append(tensors, e.keyTensor(), e.value)
			continue
		}
		if len(keys) == 0 {
			keys = make([]namedKey, max(1, (cap(tensors)-len(tensors))/2))
		}
		key := &keys[0]
		keys, key.name = keys[1:], e.key
		key.array.Init(storage.Layout{DType: int32(tensor.String), Data: unsafe.Pointer(&key.name), Len: 1, Capacity: 1})
		tensors = append(tensors, (*tensor.Tensor)(&key.array), e.value)
	}
	return tensor.VariantData{TypeName: wire.MapType, Tensors: tensors}, nil
}

// DecodeVariant implements [variant.Value]. Of two equal keys the first wins, as
// in TensorFlow. The map borrows the values, and closes any tensors that it owned
// before. To read a fetched map, use [variant.Decode].
func (m *Map) DecodeVariant(data tensor.VariantData) error {
	if err := cmp.Or(m.usable(), wire.ExpectType(data.TypeName, wire.MapType), wire.ExpectPairs(len(data.Tensors))); err != nil {
		return err
	}
	var decoded table
	decoded.reserve(len(data.Tensors) / 2)
	for i := 0; i < len(data.Tensors); i += 2 {
		e, err := newEntry(data.Tensors[i], data.Tensors[i+1])
		if err != nil {
			return fmt.Errorf("key %d: %w", i/2, err)
		}
		if err := e.checkValue(); err != nil {
			return fmt.Errorf("key %s: %w", e.label(), err)
		}
		decoded.add(e)
	}
	m.table = decoded
	return m.owned.Close()
}

// MarshalBinary returns the map as the TensorProto of a scalar variant, which
// tf.io.parse_tensor(data, tf.variant) reads. Equal entries in the same order give
// equal bytes.
func (m *Map) MarshalBinary() ([]byte, error) { return m.AppendBinary(nil) }

// AppendBinary appends what [Map.MarshalBinary] returns to dst. On error it returns dst.
func (m *Map) AppendBinary(dst []byte) ([]byte, error) {
	data, err := m.EncodeVariant()
	if err != nil {
		return dst, fmt.Errorf("tensormap: marshal: %w", err)
	}
	if dst, err = tensor.AppendProto(dst, tensor.Scalar(data)); err != nil {
		return dst, fmt.Errorf("tensormap: marshal: %w", err)
	}
	return dst, nil
}

// UnmarshalBinary replaces the map's contents with the map in a TensorProto, such
// as tf.io.serialize_tensor writes. It shares nothing with data, and on error
// changes nothing. For other limits than the defaults, use [tensor.Limits] and
// then [variant.Decode].
func (m *Map) UnmarshalBinary(data []byte) error {
	if err := m.unmarshal(data); err != nil {
		return fmt.Errorf("tensormap: unmarshal: %w", err)
	}
	return nil
}

func (m *Map) unmarshal(data []byte) error {
	t, err := tensor.UnmarshalProto(data)
	if err != nil {
		return err
	}
	if t.DType() != tensor.Variant || len(t.Shape()) > 0 {
		return fmt.Errorf("the data holds a %s%s, not the scalar variant of a map", t.DType(), t.Shape())
	}
	return m.DecodeVariant(storage.Elements[tensor.VariantData]((*storage.Array)(t))[0])
}
