package graphdef

import (
	"maps"

	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Attrs holds a node's attributes.
type Attrs = map[string]*tfpb.AttrValue

// Bool returns a bool attribute.
func Bool(b bool) *tfpb.AttrValue { return &tfpb.AttrValue{Value: &tfpb.AttrValue_B{B: b}} }

// Int returns an int attribute.
func Int(i int64) *tfpb.AttrValue { return &tfpb.AttrValue{Value: &tfpb.AttrValue_I{I: i}} }

// Float returns a float attribute.
func Float(f float32) *tfpb.AttrValue { return &tfpb.AttrValue{Value: &tfpb.AttrValue_F{F: f}} }

// String returns a string attribute.
func String(s string) *tfpb.AttrValue { return &tfpb.AttrValue{Value: &tfpb.AttrValue_S{S: []byte(s)}} }

// Func returns an attribute that names a function.
func Func(name string) *tfpb.AttrValue {
	return &tfpb.AttrValue{Value: &tfpb.AttrValue_Func{Func: &tfpb.NameAttrList{Name: name}}}
}

// Type returns a type attribute.
func Type(dt tensor.DType) *tfpb.AttrValue {
	return &tfpb.AttrValue{Value: &tfpb.AttrValue_Type{Type: int32(dt)}}
}

// Types returns a list(type) attribute.
func Types(dtypes ...tensor.DType) *tfpb.AttrValue {
	return List(&tfpb.AttrValue_ListValue{Type: lists.Map(dtypes, func(dt tensor.DType) int32 { return int32(dt) })})
}

// Ints returns a list(int) attribute.
func Ints(values ...int64) *tfpb.AttrValue { return List(&tfpb.AttrValue_ListValue{I: values}) }

// Strings returns a list(string) attribute.
func Strings(values ...string) *tfpb.AttrValue {
	return List(&tfpb.AttrValue_ListValue{S: lists.Map(values, func(s string) []byte { return []byte(s) })})
}

// List returns a list attribute.
func List(list *tfpb.AttrValue_ListValue) *tfpb.AttrValue {
	return &tfpb.AttrValue{Value: &tfpb.AttrValue_List{List: list}}
}

// Shape returns a shape attribute. A nil shape allows any rank.
func Shape(shape tensor.Shape) *tfpb.AttrValue {
	return &tfpb.AttrValue{Value: &tfpb.AttrValue_Shape{Shape: EncodeShape(shape)}}
}

// Tensor returns a tensor attribute.
func Tensor(t *tensor.Tensor) (*tfpb.AttrValue, error) {
	serialized, err := tensor.MarshalProto(t)
	return &tfpb.AttrValue{Value: &tfpb.AttrValue_Tensor{Tensor: serialized}}, err
}

// EncodeShape takes nil for an unknown rank.
func EncodeShape(shape tensor.Shape) *tfpb.TensorShape {
	dims := lists.Map(shape, func(size int64) *tfpb.TensorShape_Dim { return &tfpb.TensorShape_Dim{Size: size} })
	return &tfpb.TensorShape{Dim: dims, UnknownRank: shape == nil}
}

// DecodeShape returns nil for an unknown rank.
func DecodeShape(shape *tfpb.TensorShape) tensor.Shape {
	if shape == nil || shape.UnknownRank {
		return nil
	}
	return lists.Map(shape.Dim, (*tfpb.TensorShape_Dim).GetSize)
}

// AttrsOf returns a node's attributes, with the defaults that a GraphDef may leave out.
func AttrsOf(node *tfpb.NodeDef) Attrs {
	all := Attrs{}
	if op, ok := LookupOp(node.Op); ok {
		for _, attr := range op.Def.Attr {
			if attr.DefaultValue != nil {
				all[attr.Name] = attr.DefaultValue
			}
		}
	}
	maps.Copy(all, node.Attr)
	return all
}
