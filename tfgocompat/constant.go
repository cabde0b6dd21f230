package tfgocompat

import (
	"runtime"

	old "github.com/galeone/tensorflow/tensorflow/go"
	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// tfgo cannot read or write a TensorProto, but it can import and export a graph,
// and get and set the tensor of a Const node. That needs no session.

const constantName = "c"

func fromConstant(t *old.Tensor) (*tensor.Tensor, error) {
	graph := old.NewGraph()
	attrs := map[string]any{"dtype": t.DataType(), "value": t}
	if _, err := graph.AddOperation(old.OpSpec{Type: "Const", Name: constantName, Attrs: attrs}); err != nil {
		return nil, err
	}
	graphDef, err := serialize(graph)
	if err != nil {
		return nil, err
	}
	var parsed tfpb.GraphDef
	if err := proto.Unmarshal(graphDef, &parsed); err != nil {
		return nil, err
	}
	return tensor.UnmarshalProto(parsed.Node[0].Attr["value"].GetTensor())
}

func toConstant(t *tensor.Tensor) (*old.Tensor, error) {
	value, err := tensor.MarshalProto(t)
	if err != nil {
		return nil, err
	}
	graphDef, err := proto.Marshal(&tfpb.GraphDef{Node: []*tfpb.NodeDef{{
		Name: constantName,
		Op:   "Const",
		Attr: map[string]*tfpb.AttrValue{
			"dtype": {Value: &tfpb.AttrValue_Type{Type: int32(t.DType())}},
			"value": {Value: &tfpb.AttrValue_Tensor{Tensor: value}},
		},
	}}})
	if err != nil {
		return nil, err
	}
	graph := old.NewGraph()
	defer runtime.KeepAlive(graph)
	if err := graph.Import(graphDef, ""); err != nil {
		return nil, err
	}
	attr, err := graph.Operation(constantName).Attr("value")
	if err != nil {
		return nil, err
	}
	return attr.(*old.Tensor), nil
}
