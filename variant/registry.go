package variant

import (
	"fmt"
	"sync"

	"github.com/tensorbridge/tensorbridge/internal/wire"
	"github.com/tensorbridge/tensorbridge/tensor"
)

var registry sync.Map // type name to func() Value

func init() {
	registry.Store(wire.ListType, func() Value { return new(List) })
	registry.Store(wire.OptionalType, func() Value { return new(Optional) })
}

// Register tells [DecodeAny] and [DecodeAll] to decode variants of a type name
// into what newValue returns. A name can be registered once. [List] and
// [Optional] are registered already, and importing tensormap registers its Map.
func Register(typeName string, newValue func() Value) error {
	if typeName == "" || newValue == nil {
		return fmt.Errorf("variant: register %q: it takes a type name and a function", typeName)
	}
	if _, taken := registry.LoadOrStore(typeName, newValue); taken {
		return fmt.Errorf("variant: register %q: the name is already registered", typeName)
	}
	return nil
}

func newValue(typeName string) Value {
	if construct, ok := registry.Load(typeName); ok {
		return construct.(func() Value)()
	}
	return new(Raw)
}

// Raw is a variant of any type, kept as plain data. The zero Raw is TensorFlow's
// empty variant.
type Raw tensor.VariantData

// EncodeVariant implements [Value].
func (r *Raw) EncodeVariant() (tensor.VariantData, error) { return tensor.VariantData(*r), nil }

// DecodeVariant implements [Value].
func (r *Raw) DecodeVariant(data tensor.VariantData) error {
	*r = Raw(data)
	return nil
}
