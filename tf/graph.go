package tf

import (
	"bytes"
	"io"
	"maps"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/savedmodel"
	"github.com/tensorbridge/tensorbridge/internal/tfgraph"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

// Graph is a TensorFlow graph, from [ImportGraph] or a [Builder]. It never
// changes, lives in Go memory and needs no Close.
type Graph tfgraph.Checked

func (g *Graph) checked() *tfgraph.Checked { return (*tfgraph.Checked)(g) }

// ImportGraph checks and copies a GraphDef, which may be a frozen model, or the
// graph of a MetaGraphDef. Either can be in binary or in text form. If it has custom ops,
// call [LoadOpLibrary] first.
//
// A graph is a program: it can read and write files. Import only those that you trust.
func ImportGraph(graphDef []byte) (*Graph, error) {
	graphDef, err := savedmodel.GraphDefIn(graphDef)
	if err != nil {
		return nil, wrap(err, "import graph")
	}
	g, err := tfgraph.Check(slices.Clone(graphDef))
	return (*Graph)(g), wrap(err, "import graph")
}

// WriteTo writes the graph as a binary GraphDef.
func (g *Graph) WriteTo(w io.Writer) (int64, error) {
	serialized, err := g.checked().Bytes()
	if err != nil {
		return 0, wrap(err, "write graph")
	}
	n, err := bytes.NewReader(serialized).WriteTo(w)
	return n, wrap(err, "write graph")
}

// Operation describes one node of a [Graph].
type Operation struct {
	Name          string
	Type          string   // such as "MatMul"
	Device        string   // as requested; empty leaves it to TensorFlow
	Inputs        []string // tensors, named as in "x:0"
	ControlInputs []string // operations that run first
	Outputs       []Spec   // named as in "y:0", with the shapes that TensorFlow can infer

	attrs graphdef.Attrs
}

// Operations lists the graph's operations, in the order of its GraphDef.
func (g *Graph) Operations() []Operation {
	nodes, _, err := g.checked().Nodes()
	if err != nil {
		return nil
	}
	return lists.Map(nodes, g.describe)
}

// Operation finds an operation by name.
func (g *Graph) Operation(name string) (Operation, error) {
	_, byName, err := g.checked().Nodes()
	if err == nil && byName[name] == nil {
		err = &errs.Input{Name: name, Err: errs.NoOperation(name, maps.Keys(byName))}
	}
	if err != nil {
		return Operation{}, wrap(err, "find operation")
	}
	return g.describe(byName[name]), nil
}

func (g *Graph) describe(node *tfpb.NodeDef) Operation {
	inputs, controls := graphdef.SplitInputs(node.Input)
	op := Operation{Name: node.Name, Type: node.Op, Device: node.Device, ControlInputs: controls, attrs: graphdef.AttrsOf(node)}
	for _, input := range inputs {
		op.Inputs = append(op.Inputs, input.String())
	}
	for i, spec := range g.checked().Outputs(node.Name) {
		spec.Name = graphdef.Endpoint{Node: node.Name, Index: i}.String()
		op.Outputs = append(op.Outputs, ownSpec(spec))
	}
	return op
}

// AttrNames lists the operation's attributes, sorted.
func (o Operation) AttrNames() []string { return slices.Sorted(maps.Keys(o.attrs)) }

// Attr returns an attribute as a string, int64, float32, bool, [tensor.DType],
// [tensor.Shape] (nil for an unknown rank) or *[tensor.Tensor], or a slice of
// one of those. A function comes as its name.
func (o Operation) Attr(name string) (any, error) {
	attr, ok := o.attrs[name]
	if !ok {
		return nil, wrap(errs.Inputf(name, "there is no attribute %q; the attributes are %s", name, errs.QuoteAll(o.AttrNames())), "read attribute of", o.Name)
	}
	value, err := graphdef.DecodeAttr(o.Type, name, attr)
	if err != nil {
		return nil, wrap(err, "read attribute", name, "of", o.Name)
	}
	return value, nil
}
