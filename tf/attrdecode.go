package tf

import (
	"errors"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// attrType returns the type that an op declares for an attribute, such as
// "list(int)", or "" if it declares none.
func attrType(opType, name string) string {
	if info, ok := lookupOp(opType); ok {
		return attrDef(info.def, name).GetType()
	}
	return ""
}

// attrDef returns nil if the op has no such attribute.
func attrDef(def *tfpb.OpDef, name string) *tfpb.OpDef_AttrDef {
	for _, attr := range def.Attr {
		if attr.Name == name {
			return attr
		}
	}
	return nil
}

// decodeAttr returns an attribute as a Go value. Only an empty list needs its declared type.
func decodeAttr(attr *tfpb.AttrValue, declared string) (any, error) {
	switch v := attr.GetValue().(type) {
	case *tfpb.AttrValue_S:
		return string(v.S), nil
	case *tfpb.AttrValue_I:
		return v.I, nil
	case *tfpb.AttrValue_F:
		return v.F, nil
	case *tfpb.AttrValue_B:
		return v.B, nil
	case *tfpb.AttrValue_Type:
		return tensor.DType(v.Type), nil
	case *tfpb.AttrValue_Shape:
		return decodeShape(v.Shape), nil
	case *tfpb.AttrValue_Tensor:
		return tensor.UnmarshalProto(v.Tensor)
	case *tfpb.AttrValue_Func:
		return v.Func.GetName(), nil
	}
	return decodeList(attr.GetList(), declared)
}

func decodeList(list *tfpb.AttrValue_ListValue, declared string) (any, error) {
	switch {
	case len(list.GetI()) > 0 || declared == "list(int)":
		return slices.Clone(list.GetI()), nil
	case len(list.GetF()) > 0 || declared == "list(float)":
		return slices.Clone(list.GetF()), nil
	case len(list.GetB()) > 0 || declared == "list(bool)":
		return slices.Clone(list.GetB()), nil
	case len(list.GetType()) > 0 || declared == "list(type)":
		return mapped(list.GetType(), func(dt int32) tensor.DType { return tensor.DType(dt) }), nil
	case len(list.GetShape()) > 0 || declared == "list(shape)":
		return mapped(list.GetShape(), decodeShape), nil
	case len(list.GetTensor()) > 0 || declared == "list(tensor)":
		var failures error
		return mapped(list.GetTensor(), func(data []byte) *tensor.Tensor {
			t, err := tensor.UnmarshalProto(data)
			failures = errors.Join(failures, err)
			return t
		}), failures
	case len(list.GetFunc()) > 0:
		return mapped(list.GetFunc(), (*tfpb.NameAttrList).GetName), nil
	}
	return mapped(list.GetS(), func(s []byte) string { return string(s) }), nil
}

func decodeShape(shape *tfpb.TensorShape) tensor.Shape {
	if shape == nil || shape.UnknownRank {
		return nil
	}
	return mapped(shape.Dim, (*tfpb.TensorShape_Dim).GetSize)
}

// mapped never returns nil.
func mapped[From, To any](from []From, convert func(From) To) []To {
	to := make([]To, len(from))
	for i, v := range from {
		to[i] = convert(v)
	}
	return to
}
