package tf

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

// Graph is a TensorFlow graph, from [ImportGraph] or a [Builder]. It never
// changes, lives in Go memory and needs no Close.
type Graph struct {
	def     []byte
	outputs map[string][]Spec // by operation

	unnamedVariables bool

	// Nodes hold a second copy of the constants, so only inspection parses them.
	parse  sync.Once
	nodes  []*tfpb.NodeDef
	byName map[string]*tfpb.NodeDef
}

// ImportGraph checks and copies a serialized GraphDef, which may be a frozen
// model. If it has custom ops, call [LoadOpLibrary] first.
//
// A graph is a program: it can read and write files. Import only those that you trust.
func ImportGraph(graphDef []byte) (*Graph, error) {
	g, err := importGraph(slices.Clone(graphDef))
	if err != nil {
		return nil, fmt.Errorf("tf: import graph: %w", err)
	}
	return g, nil
}

// LoadOpLibrary registers the custom ops in a shared library for the life of
// the process, so that graphs which use them can be imported and built.
func LoadOpLibrary(path string) error {
	if err := (&options{opLibraries: []string{path}}).loadLibraries(); err != nil {
		return fmt.Errorf("tf: %w", err)
	}
	return nil
}

// importGraph takes over def.
func importGraph(def []byte) (*Graph, error) {
	if _, err := cbridge.Load(); err != nil {
		return nil, err
	}
	scratch, index := cbridge.NewGraph(), newGraphIndex()
	defer scratch.Delete()
	_, err := importAndIndex(scratch, index, def, false)
	if len(index.nodes) == 0 {
		return nil, errors.Join(err, errors.New("no operations were found: a GraphDef must be in binary form, "+
			"and a saved_model.pb is loaded, by its folder, with tf.LoadSavedModel"))
	}
	if err != nil {
		return nil, err
	}
	g := &Graph{def: def, outputs: make(map[string][]Spec, len(index.nodes)), unnamedVariables: index.unnamedVariables}
	for name := range index.nodes {
		op, ok := scratch.Operation(name)
		if !ok {
			return nil, fmt.Errorf("TensorFlow did not import operation %q", name)
		}
		if g.outputs[name], err = outputSpecs(scratch, op); err != nil {
			return nil, err
		}
	}
	return g, nil
}

func outputSpecs(graph *cbridge.Graph, op cbridge.Operation) (specs []Spec, err error) {
	specs = make([]Spec, op.NumOutputs())
	for i := range specs {
		if specs[i], err = specOf(graph, cbridge.Output{Operation: op, Index: int32(i)}); err != nil {
			return nil, err
		}
	}
	return specs, nil
}

func (g *Graph) imported() bool { return g != nil && g.def != nil }

// WriteTo writes the graph as a binary GraphDef.
func (g *Graph) WriteTo(w io.Writer) (int64, error) {
	if !g.imported() {
		return 0, fmt.Errorf("tf: write graph: %w", errNoGraph)
	}
	n, err := bytes.NewReader(g.def).WriteTo(w)
	if err != nil {
		return n, fmt.Errorf("tf: write graph: %w", err)
	}
	return n, nil
}

// Operation describes one node of a [Graph].
type Operation struct {
	Name          string
	Type          string   // such as "MatMul"
	Device        string   // as requested; empty leaves it to TensorFlow
	Inputs        []string // tensors, named as in "x:0"
	ControlInputs []string // operations that run first
	Outputs       []Spec   // named as in "y:0", with the shapes that TensorFlow can infer

	attrs attrs
}

// Operations lists the graph's operations, in the order of its GraphDef.
func (g *Graph) Operations() []Operation {
	if !g.imported() {
		return nil
	}
	g.parse.Do(g.parseNodes)
	ops := make([]Operation, len(g.nodes))
	for i, node := range g.nodes {
		ops[i] = g.describeNode(node)
	}
	return ops
}

// Operation finds an operation by name.
func (g *Graph) Operation(name string) (Operation, error) {
	if !g.imported() {
		return Operation{}, fmt.Errorf("tf: find operation: %w", errNoGraph)
	}
	g.parse.Do(g.parseNodes)
	node, ok := g.byName[name]
	if !ok {
		return Operation{}, fmt.Errorf("tf: find operation: %w", &InputError{Name: name, Err: noOperation(name, maps.Keys(g.byName))})
	}
	return g.describeNode(node), nil
}

func (g *Graph) parseNodes() {
	def := new(tfpb.GraphDef)
	_ = proto.Unmarshal(g.def, def) // it parsed when it was imported
	g.nodes, g.byName = def.Node, make(map[string]*tfpb.NodeDef, len(def.Node))
	for _, node := range def.Node {
		g.byName[node.Name] = node
	}
}

func (g *Graph) describeNode(node *tfpb.NodeDef) Operation {
	op := Operation{Name: node.Name, Type: node.Op, Device: node.Device, attrs: attrsOf(node)}
	for _, input := range node.Input {
		if control, ok := strings.CutPrefix(input, "^"); ok {
			op.ControlInputs = append(op.ControlInputs, control)
		} else {
			op.Inputs = append(op.Inputs, parseEndpoint(input).String())
		}
	}
	for i, spec := range g.outputs[node.Name] {
		spec.Name, spec.Shape = endpoint{node.Name, i}.String(), slices.Clone(spec.Shape)
		op.Outputs = append(op.Outputs, spec)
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
		return nil, fmt.Errorf("tf: read attribute of %s: %w", o.Name,
			inputErrorf(name, "there is no attribute %q; the attributes are %s", name, quoteAll(o.AttrNames())))
	}
	value, err := decodeAttr(attr, attrType(o.Type, name))
	if err != nil {
		return nil, fmt.Errorf("tf: read attribute %s of %s: %w", name, o.Name, err)
	}
	return value, nil
}
