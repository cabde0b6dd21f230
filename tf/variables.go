package tf

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// variable is one of TensorFlow's variables, and the nodes that reach it.
type variable struct {
	Spec
	legacy    bool   // TensorFlow 1's kind, a reference in place of a resource
	node      string // one that declares it
	accessors string // the scope of our own nodes for it
	device    string // where a context has pinned it
	localName string // its name within its graph, if it is private to one

	shapeAttr *tfpb.AttrValue

	getter, setter atomic.Pointer[Signature]
}

func isVariable(opType string) bool {
	return opType == "VarHandleOp" || opType == "VariableV2" || opType == "Variable"
}

func sharedName(node *tfpb.NodeDef) string { return string(node.Attr["shared_name"].GetS()) }

// anonymous is the shared_name of a resource that is made anew by every run.
const anonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"

// declaredBy describes the variable of a node. A variable's container is part of its name.
func declaredBy(node *tfpb.NodeDef) *variable {
	v := &variable{legacy: node.Op != "VarHandleOp", node: node.Name, shapeAttr: node.Attr["shape"]}
	v.Name, v.DType = cmp.Or(sharedName(node), node.Name), tensor.DType(node.Attr["dtype"].GetType())
	if container := string(node.Attr["container"].GetS()); container != "" && container != "localhost" {
		v.Name = container + "/" + v.Name
	}
	v.Shape = decodeShape(node.Attr["shape"].GetShape())
	if node.Op == "Variable" && len(v.Shape) == 0 { // the oldest op cannot tell a scalar from any shape
		v.Shape = nil
	}
	v.AnyRank = v.Shape == nil
	return v
}

func (v *variable) hasFixedShape() bool { return !v.AnyRank && !slices.Contains(v.Shape, -1) }

// The nodes that each variable gets, under its accessors.
const (
	readNode   = "/read"
	readyNode  = "/ready"
	shapeNode  = "/shape"
	valueNode  = "/value"
	assignNode = "/assign"
)

func (v *variable) accessorNodes() []*tfpb.NodeDef {
	node := func(name, opType string, attrs attrs, inputs ...string) *tfpb.NodeDef {
		return &tfpb.NodeDef{Name: v.accessors + name, Op: opType, Attr: attrs, Input: inputs}
	}
	// We check values against the declared shape; TensorFlow would use the last value's.
	dt, unchecked, value := typeAttr(v.DType), boolAttr(false), v.accessors+valueNode
	placeholder := node(valueNode, "Placeholder", attrs{"dtype": dt})
	if v.legacy {
		return []*tfpb.NodeDef{
			placeholder,
			node(readNode, "Identity", attrs{"T": dt}, v.node),
			node(readyNode, "IsVariableInitialized", attrs{"dtype": dt}, v.node),
			node(shapeNode, "Shape", attrs{"T": dt, "out_type": typeAttr(tensor.Int64)}, v.node),
			node(assignNode, "Assign", attrs{"T": dt, "validate_shape": unchecked}, v.node, value),
		}
	}
	return []*tfpb.NodeDef{
		placeholder,
		node(readNode, "ReadVariableOp", attrs{"dtype": dt}, v.node),
		node(readyNode, "VarIsInitializedOp", nil, v.node),
		node(shapeNode, "VariableShape", attrs{"out_type": typeAttr(tensor.Int64)}, v.node),
		node(assignNode, "AssignVariableOp", attrs{"dtype": dt, "validate_shape": unchecked}, v.node, value),
	}
}

func (v *variable) port(accessor string) port {
	return port{Spec: v.Spec, at: endpoint{node: v.accessors + accessor}}
}

func (v *variable) checkValue(dt tensor.DType, shape tensor.Shape) error {
	if dt != v.DType || !v.fits(shape) {
		return inputErrorf(v.Name, "variable %q is %s, but the value is %s", v.Name, v.Spec, Spec{DType: dt, Shape: shape})
	}
	return nil
}
