package variables

import (
	"cmp"
	"sync/atomic"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Variable is one of TensorFlow's variables. It belongs to at most one Set, and
// its exported fields do not change once it does.
type Variable struct {
	graphdef.Spec
	Legacy    bool   // TensorFlow 1's kind, a reference in place of a resource
	Node      string // one that declares it
	Device    string // where a context has pinned it
	LocalName string // its name within its graph, if it is private to one

	accessors      atomic.Pointer[accessors] // nil until the Set installs them
	uses           atomic.Int64
	getter, setter atomic.Pointer[engine.Prepared] // its own, once it is much used
}

// Clone returns the same variable, for a Set on another engine.
func (v *Variable) Clone() *Variable {
	return &Variable{Spec: v.Spec, Legacy: v.Legacy, Node: v.Node, Device: v.Device, LocalName: v.LocalName}
}

// DeclaredBy describes the variable of a node. Its container is part of its name.
func DeclaredBy(node *tfpb.NodeDef) *Variable {
	v := &Variable{Legacy: node.Op != "VarHandleOp", Node: node.Name}
	v.Name, v.DType = cmp.Or(graphdef.SharedName(node), node.Name), tensor.DType(node.Attr["dtype"].GetType())
	if container := string(node.Attr["container"].GetS()); container != "" && container != "localhost" {
		v.Name = container + "/" + v.Name
	}
	v.Shape = graphdef.DecodeShape(node.Attr["shape"].GetShape())
	if node.Op == "Variable" && len(v.Shape) == 0 { // the oldest op cannot tell a scalar from any shape
		v.Shape = nil
	}
	v.AnyRank = v.Shape == nil
	return v
}

// Check refuses a value that does not have the declared dtype and shape.
func (v *Variable) Check(value graphdef.Spec) error {
	if value.DType != v.DType || !v.Fits(value.Shape) {
		return errs.Inputf(v.Name, "variable %q is %s, but the value is %s", v.Name, v.Spec, value)
	}
	return nil
}
