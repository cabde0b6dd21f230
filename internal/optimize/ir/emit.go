package ir

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

const functionPrefix = "tensorbridge_optimized_"

// MaxConstBytes is the size above which a constant becomes a variable. TensorFlow
// copies a Const many times while it compiles, and keeps several of the copies.
const MaxConstBytes = 64 << 10

func isSmall(t *tensor.Tensor) bool {
	return native.KeptOf(t) == nil && (t.DType().Size() == 0 || t.NumBytes() <= MaxConstBytes)
}

// Program is a graph as TensorFlow takes it.
type Program struct {
	Def             *tfpb.GraphDef // with the functions that it needs
	Inputs, Outputs []string
	Targets         []string
	Weights         []Weight
	// UsesModel is set if it needs the model's own variables or tables.
	UsesModel bool
	// Origins holds, by node, the Origin of the node that it came from.
	Origins map[string]int
}

// Weight is a variable of a Program, to be set before it runs.
type Weight struct {
	Handle, Read, Feed, Assign string // its nodes
	Value                      *tensor.Tensor
}

// Emit returns the graph with its nodes under a scope. It must have no fused op left.
func (g *Graph) Emit(scope string) *Program {
	g.Nodes()
	return g.emit(scope, g.Inputs, g.sink)
}

func (m *Model) emit(scope string, inputs []*Node, sink *Node) *Program {
	p := &Program{Def: &tfpb.GraphDef{Versions: m.Versions, Library: new(tfpb.FunctionDefLibrary)}, Origins: map[string]int{}}
	names, taken := map[*Node]string{}, map[string]bool{}
	nameOf := func(n *Node) string { return names[n] }
	inputName := func(v Value) string { return graphdef.Endpoint{Node: names[v.Node], Index: v.Index}.String() }
	nodes := sorted(append(slices.Clone(inputs), sink)...)
	for _, n := range nodes[:len(nodes)-1] {
		name := scope + cmp.Or(withoutCalls(n.Name), "constant")
		if taken[name] || n.Op == "Const" {
			name = fmt.Sprint(name, "_", n.realOp(), n.ID)
		}
		names[n], taken[name], p.Origins[name] = name, true, n.Origin
		p.UsesModel = p.UsesModel || slices.ContainsFunc(n.All(), func(v Value) bool { return v.DType() == tensor.Resource }) && len(n.In) == 0
		switch {
		case n.Op == OpExternal:
			names[n], p.UsesModel = n.Name, true
		case n.Op == "Const" && !isSmall(n.Const):
			m.addWeight(p, name, n)
		default:
			p.Def.Node = append(p.Def.Node, n.def(nameOf, inputName))
		}
	}
	p.Inputs, p.Outputs, p.Targets = lists.Map(inputs, nameOf), lists.Map(sink.In, inputName), lists.Map(sink.After, nameOf)
	used := map[string]bool{}
	for _, def := range p.Def.Node {
		m.anyNode(def, used, func(inner *tfpb.NodeDef) bool {
			op, ok := graphdef.LookupOp(inner.Op)
			p.UsesModel = p.UsesModel || inner != def && ok && op.NamesResource()
			return false
		})
	}
	for _, name := range slices.Sorted(maps.Keys(used)) {
		p.Def.Library.Function = append(p.Def.Library.Function, m.Functions[name])
	}
	return p
}

// withoutCalls drops the names of the wrappers that tf.saved_model.save adds.
func withoutCalls(name string) string {
	parts := strings.Split(name, "/")
	for len(parts) > 1 && strings.Contains(parts[0], "PartitionedCall") {
		parts = parts[1:]
	}
	return strings.Join(parts, "/")
}

// addWeight gives programs that have the same tensor the same variable.
func (m *Model) addWeight(p *Program, name string, n *Node) {
	if m.weights == nil {
		m.weights = map[*tensor.Tensor]string{}
	}
	if m.weights[n.Const] == "" {
		m.weights[n.Const] = name
	}
	dtype := graphdef.Attrs{"dtype": graphdef.Type(n.Const.DType())}
	w := Weight{Handle: name + "/variable", Read: name, Feed: name + "/value", Assign: name + "/assign", Value: n.Const}
	p.Weights = append(p.Weights, w)
	p.Def.Node = append(p.Def.Node,
		&tfpb.NodeDef{Name: w.Handle, Op: "VarHandleOp", Attr: graphdef.Attrs{
			"dtype": dtype["dtype"], "shape": graphdef.Shape(append(tensor.Shape{}, n.Const.Shape()...)), "shared_name": graphdef.String(m.weights[n.Const]),
		}},
		&tfpb.NodeDef{Name: name, Op: "ReadVariableOp", Attr: dtype, Input: []string{w.Handle}},
		&tfpb.NodeDef{Name: w.Feed, Op: "Placeholder", Attr: dtype},
		&tfpb.NodeDef{Name: w.Assign, Op: "AssignVariableOp", Attr: dtype, Input: []string{w.Handle, w.Feed}})
}

func (n *Node) realOp() string {
	return cmp.Or(n.Real, map[string]string{OpGuarded: "Identity", OpInput: "Placeholder"}[n.Op], n.Op)
}

// def leaves out the attributes that have their defaults, which an older library may not know.
func (n *Node) def(nameOf func(*Node) string, inputName func(Value) string) *tfpb.NodeDef {
	def := &tfpb.NodeDef{Name: nameOf(n), Op: n.realOp(), Input: lists.Map(n.In, inputName), Attr: maps.Clone(n.Attr)}
	for _, before := range n.After {
		def.Input = append(def.Input, "^"+nameOf(before))
	}
	switch n.Op {
	case "Const":
		value, _ := graphdef.Tensor(n.Const) // it is small, and was parsed or computed
		def.Attr = graphdef.Attrs{"dtype": graphdef.Type(n.Const.DType()), "value": value}
	case OpGuarded:
		def.Attr = graphdef.Attrs{"T": graphdef.Type(n.In[0].DType())}
	}
	op, _ := graphdef.LookupOp(def.Op)
	maps.DeleteFunc(def.Attr, func(name string, value *tfpb.AttrValue) bool {
		return name == "_depth" || n.Op == OpInput && name == "index" || proto.Equal(value, op.Attr(name).GetDefaultValue())
	})
	return def
}

// FoldConstants has TensorFlow compute every Fixed value that other nodes read.
func (g *Graph) FoldConstants() error {
	wanted := &Node{Op: opSink}
	for _, n := range append(g.Nodes(), g.sink) {
		for _, in := range n.In {
			if !n.Fixed && in.Fixed && !in.Is("Const") && !slices.Contains(wanted.In, in) {
				wanted.In = append(wanted.In, in)
			}
		}
	}
	if len(wanted.In) == 0 {
		return nil
	}
	values, err := g.Evaluate(g.emit("", nil, wanted))
	if err != nil {
		return fmt.Errorf("compute its constants: %w", err)
	}
	for i, v := range wanted.In {
		g.Replace(v, g.insert(&Node{Name: v.Name, Op: "Const", Const: values[i]}).Out(0))
	}
	g.Infer()
	return nil
}
