package graphdef

import (
	"errors"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// DecodeAttr returns the value of an op's attribute as a Go value.
func DecodeAttr(opType, name string, attr *tfpb.AttrValue) (any, error) {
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
		return DecodeShape(v.Shape), nil
	case *tfpb.AttrValue_Tensor:
		return tensor.UnmarshalProto(v.Tensor)
	case *tfpb.AttrValue_Func:
		return v.Func.GetName(), nil
	}
	var declared string // only an empty list needs it
	if op, ok := LookupOp(opType); ok {
		declared = op.Attr(name).GetType()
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
		return lists.Map(list.GetType(), func(dt int32) tensor.DType { return tensor.DType(dt) }), nil
	case len(list.GetShape()) > 0 || declared == "list(shape)":
		return lists.Map(list.GetShape(), DecodeShape), nil
	case len(list.GetTensor()) > 0 || declared == "list(tensor)":
		var failures error
		return lists.Map(list.GetTensor(), func(data []byte) *tensor.Tensor {
			t, err := tensor.UnmarshalProto(data)
			failures = errors.Join(failures, err)
			return t
		}), failures
	case len(list.GetFunc()) > 0:
		return lists.Map(list.GetFunc(), (*tfpb.NameAttrList).GetName), nil
	}
	return lists.Map(list.GetS(), func(s []byte) string { return string(s) }), nil
}
