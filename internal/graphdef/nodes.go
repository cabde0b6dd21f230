package graphdef

import (
	"crypto/rand"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Nodes collects nodes of our own, to append to a GraphDef or to add to
// TensorFlow's copy of one.
type Nodes struct {
	Scope  string // what their names start with
	Device string
	List   []*tfpb.NodeDef
}

var (
	// ownScope differs between processes, so no graph that is imported has it.
	ownScope  = "tensorbridge/" + rand.Text()[:8] + "/"
	ownScopes atomic.Int64
)

// NewNodes returns Nodes for a device, whose names no other node has.
func NewNodes(device string) *Nodes {
	return &Nodes{Scope: fmt.Sprint(ownScope, ownScopes.Add(1), "/"), Device: device}
}

// IsOwn reports whether a node's name came from [NewNodes].
func IsOwn(name string) bool { return strings.HasPrefix(name, ownScope) }

// Add adds a node, and returns its name. Inputs are named as in a NodeDef.
func (n *Nodes) Add(opType string, attrs Attrs, inputs ...string) string {
	name := fmt.Sprint(n.Scope, opType, "_", len(n.List))
	n.List = append(n.List, &tfpb.NodeDef{Name: name, Op: opType, Device: n.Device, Attr: attrs, Input: inputs})
	return name
}

// AddLike adds a node with no inputs, and with another's attributes and device.
func (n *Nodes) AddLike(other *tfpb.NodeDef, opType string) string {
	attrs := maps.Clone(other.Attr)
	delete(attrs, "_output_shapes")
	name := n.Add(opType, attrs)
	n.Last().Device = other.Device
	return name
}

// Last returns the node that was added last.
func (n *Nodes) Last() *tfpb.NodeDef { return n.List[len(n.List)-1] }

// Placeholder adds an input of any shape.
func (n *Nodes) Placeholder(dt tensor.DType) string {
	return n.Add("Placeholder", Attrs{"dtype": Type(dt)})
}

// Const adds a small constant that we made, so it cannot fail to serialize.
func (n *Nodes) Const(t *tensor.Tensor) string {
	value, _ := Tensor(t)
	return n.Add("Const", Attrs{"dtype": Type(t.DType()), "value": value})
}

// SetAttr sets an attribute of a node that may have none yet.
func SetAttr(node *tfpb.NodeDef, name string, value *tfpb.AttrValue) {
	if node.Attr == nil {
		node.Attr = Attrs{}
	}
	node.Attr[name] = value
}
