package tf

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

type attrs = map[string]*tfpb.AttrValue

// nodeAdder adds nodes of our own to a graph, and remembers its first failure.
type nodeAdder struct {
	graph  *cbridge.Graph
	serial *int
	device string
	err    error
}

// adder returns a nodeAdder for the engine's graph. The caller holds e.mu.
func (e *engine) adder(device string) *nodeAdder {
	return &nodeAdder{graph: e.graph, serial: &e.added, device: device}
}

// add takes one input for each of the op's arguments, lists too, and returns
// the new node's first output.
func (a *nodeAdder) add(opType string, attrs attrs, inputs []cbridge.Output, after ...cbridge.Operation) cbridge.Output {
	if a.err != nil {
		return cbridge.Output{}
	}
	spec := cbridge.OpSpec{Type: opType, Device: a.device, After: after}
	for taken := true; taken; _, taken = a.graph.Operation(spec.Name) {
		*a.serial++
		spec.Name = fmt.Sprintf("tensorbridge/%s_%d", opType, *a.serial)
	}
	info, ok := lookupOp(opType)
	if !ok {
		a.err = unregisteredOp(opType)
		return cbridge.Output{}
	}
	for i, arg := range info.def.InputArg {
		spec.Inputs = append(spec.Inputs, cbridge.Input{Outputs: inputs[i : i+1], List: takesList(arg)})
	}
	if spec.Attrs, a.err = marshalAttrs(attrs); a.err != nil {
		return cbridge.Output{}
	}
	op, err := a.graph.Add(spec)
	a.err = fromStatus(err)
	return cbridge.Output{Operation: op}
}

func (a *nodeAdder) placeholder(dt tensor.DType) cbridge.Output {
	return a.add("Placeholder", attrs{"dtype": typeAttr(dt)}, nil)
}

func (a *nodeAdder) constant(t *tensor.Tensor) cbridge.Output {
	value, err := tensor.MarshalProto(t)
	if err != nil {
		a.err = err
	}
	return a.add("Const", attrs{"dtype": typeAttr(t.DType()), "value": {Value: &tfpb.AttrValue_Tensor{Tensor: value}}}, nil)
}

func marshalAttrs(attrs attrs) (serialized map[string][]byte, err error) {
	serialized = make(map[string][]byte, len(attrs))
	for name, value := range attrs {
		if serialized[name], err = proto.Marshal(value); err != nil {
			return nil, err
		}
	}
	return serialized, nil
}

func inputs(outputs ...cbridge.Output) []cbridge.Output { return outputs }

func typeAttr(dt tensor.DType) *tfpb.AttrValue {
	return &tfpb.AttrValue{Value: &tfpb.AttrValue_Type{Type: int32(dt)}}
}

func typeListAttr(dt tensor.DType) *tfpb.AttrValue {
	return listAttr(&tfpb.AttrValue_ListValue{Type: []int32{int32(dt)}})
}

func listAttr(list *tfpb.AttrValue_ListValue) *tfpb.AttrValue {
	return &tfpb.AttrValue{Value: &tfpb.AttrValue_List{List: list}}
}

func stringAttr(s string) *tfpb.AttrValue {
	return &tfpb.AttrValue{Value: &tfpb.AttrValue_S{S: []byte(s)}}
}

func funcAttr(name string) *tfpb.AttrValue {
	return &tfpb.AttrValue{Value: &tfpb.AttrValue_Func{Func: &tfpb.NameAttrList{Name: name}}}
}
