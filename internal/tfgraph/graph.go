package tfgraph

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Graph is a TF_Graph with an index of its nodes. It only grows. It is safe for
// concurrent use, apart from Delete.
type Graph struct {
	Native *cbridge.Graph
	Index  *graphdef.Index
}

// New returns an empty Graph. The library must be loaded.
func New() *Graph { return &Graph{Native: cbridge.NewGraph(), Index: graphdef.NewIndex()} }

// Delete frees the Graph.
func (g *Graph) Delete() { g.Native.Delete() }

// Parse reads a binary GraphDef. It keeps the fields that tfpb does not declare.
func Parse(serialized []byte) (*tfpb.GraphDef, error) {
	def := new(tfpb.GraphDef)
	if err := proto.Unmarshal(serialized, def); err != nil {
		return nil, fmt.Errorf("not a binary GraphDef, or a truncated one: %w", err)
	}
	return def, nil
}

// An Edit changes a GraphDef before it is imported, and reports whether it did.
type Edit func(*tfpb.GraphDef) (changed bool)

// Import adds a serialized GraphDef, and returns the traits of all its nodes.
func (g *Graph) Import(serialized []byte, edits ...Edit) (graphdef.Traits, error) {
	def, err := Parse(serialized)
	if err != nil {
		return graphdef.Traits{}, err
	}
	changed := false
	for _, edit := range edits {
		changed = edit(def) || changed
	}
	imported := make(chan error, 1)
	go func() { imported <- g.guardAndImport(def, serialized, changed) }()
	all := g.Index.Add(def)
	if err = <-imported; err != nil && all.Unregistered != "" {
		return all, graphdef.Unregistered(all.Unregistered)
	}
	return all, err
}

func (g *Graph) guardAndImport(def *tfpb.GraphDef, serialized []byte, changed bool) (err error) {
	if err := guardGraph(def); err != nil {
		return err
	}
	if changed {
		if serialized, err = proto.Marshal(def); err != nil {
			return err
		}
	}
	return g.Native.Import(serialized, "")
}

// Extend is Import for nodes that may read those which the Graph has. They must have
// no cycle, and come from nodes that have passed the guards.
func (g *Graph) Extend(def *tfpb.GraphDef, edits ...Edit) error {
	def = proto.CloneOf(def)
	for _, edit := range edits {
		edit(def)
	}
	lacking := slices.DeleteFunc(slices.Clone(def.Library.Function), func(f *tfpb.FunctionDef) bool { return g.Index.HasFunction(f.Signature.Name) })
	functions, err := proto.Marshal(&tfpb.GraphDef{Library: &tfpb.FunctionDefLibrary{Function: lacking}, Versions: def.Versions})
	if err != nil {
		return err
	}
	if err := g.Native.Import(functions, ""); err != nil {
		return err
	}
	return g.addAll(graphdef.Sorted(def.Node), def.Library)
}

// Export returns the Graph as Go data.
func (g *Graph) Export() (*tfpb.GraphDef, error) {
	serialized, err := g.Native.Export()
	if err != nil {
		return nil, err
	}
	return Parse(serialized)
}

// Add adds nodes, each after its inputs. It is the one way to do so: the guards
// that Import applies are the caller's to apply here.
//
// TensorFlow infers the attributes that follow from the inputs, but an op that
// takes several lists needs those that give their lengths.
func (g *Graph) Add(nodes ...*tfpb.NodeDef) error { return g.addAll(nodes, nil) }

func (g *Graph) addAll(nodes []*tfpb.NodeDef, library *tfpb.FunctionDefLibrary) error {
	for i, node := range nodes {
		if err := g.add(node); err != nil {
			g.Index.Add(&tfpb.GraphDef{Node: nodes[:i], Library: library})
			return err
		}
	}
	g.Index.Add(&tfpb.GraphDef{Node: nodes, Library: library})
	return nil
}

func (g *Graph) add(node *tfpb.NodeDef) (err error) {
	op, ok := graphdef.LookupOp(node.Op)
	if !ok {
		return graphdef.Unregistered(node.Op)
	}
	data, controls := graphdef.SplitInputs(node.Input)
	spec := cbridge.OpSpec{Type: node.Op, Name: node.Name, Device: node.Device, Attrs: map[string][]byte{}}
	if spec.After, err = g.Operations(controls...); err != nil {
		return err
	}
	inputs, err := g.Outputs(data...)
	if err != nil {
		return err
	}
	for i, arg := range op.Def.InputArg {
		n, known := graphdef.ArgLength(arg, node.Attr)
		if !known {
			n = len(inputs) - len(op.Def.InputArg[i+1:])
		}
		if n < 0 || n > len(inputs) {
			return fmt.Errorf("%s has too few inputs", node.Op)
		}
		spec.Inputs = append(spec.Inputs, cbridge.Input{Outputs: inputs[:n], List: graphdef.IsList(arg)})
		inputs = inputs[n:]
	}
	for name, value := range node.Attr {
		if spec.Attrs[name], err = proto.Marshal(value); err != nil {
			return err
		}
	}
	_, err = g.Native.Add(spec)
	return err
}

// Operations finds nodes by name.
func (g *Graph) Operations(names ...string) ([]cbridge.Operation, error) {
	ops := make([]cbridge.Operation, len(names))
	for i, name := range names {
		var ok bool
		if ops[i], ok = g.Native.Operation(name); !ok {
			return nil, fmt.Errorf("the graph has no operation %q", name)
		}
	}
	return ops, nil
}

// Outputs finds tensors.
func (g *Graph) Outputs(endpoints ...graphdef.Endpoint) ([]cbridge.Output, error) {
	ops, err := g.Operations(lists.Map(endpoints, func(at graphdef.Endpoint) string { return at.Node })...)
	outputs := make([]cbridge.Output, len(ops))
	for i, op := range ops {
		at := endpoints[i]
		if n := op.NumOutputs(); at.Index >= n {
			return nil, fmt.Errorf("operation %q has %d outputs, so there is no %q", at.Node, n, at)
		}
		outputs[i] = cbridge.Output{Operation: op, Index: int32(at.Index)}
	}
	return outputs, err
}

// Plan names the feeds, fetches and targets of a run as a NodeDef names its inputs.
func (g *Graph) Plan(feeds, fetches, targets []string) (*cbridge.Plan, error) {
	outputs, err := g.Outputs(lists.Map(slices.Concat(feeds, fetches), graphdef.ParseEndpoint)...)
	if err != nil {
		return nil, err
	}
	ops, err := g.Operations(targets...)
	return &cbridge.Plan{Inputs: outputs[:len(feeds)], Outputs: outputs[len(feeds):], Targets: ops}, err
}

// Describe returns the dtype and shape that TensorFlow infers for a tensor.
func (g *Graph) Describe(at graphdef.Endpoint) (graphdef.Spec, error) {
	outputs, err := g.Outputs(at)
	if err != nil {
		return graphdef.Spec{}, err
	}
	return g.specOf(outputs[0])
}

// DescribeAll describes every output of a node.
func (g *Graph) DescribeAll(node string) ([]graphdef.Spec, error) {
	ops, err := g.Operations(node)
	if err != nil {
		return nil, err
	}
	specs := make([]graphdef.Spec, ops[0].NumOutputs())
	for i := range specs {
		if specs[i], err = g.specOf(cbridge.Output{Operation: ops[0], Index: int32(i)}); err != nil {
			return nil, err
		}
	}
	return specs, nil
}

func (g *Graph) specOf(output cbridge.Output) (graphdef.Spec, error) {
	const refOffset = 100 // is added to a dtype to make that of a reference to it
	shape, err := g.Native.Shape(output)
	return graphdef.Spec{DType: tensor.DType(output.DType() % refOffset), Shape: shape, AnyRank: shape == nil}, err
}
