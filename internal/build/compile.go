package build

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/savedmodel"
	"github.com/tensorbridge/tensorbridge/internal/tfgraph"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Compile returns the model that body builds, which the caller closes.
func Compile(body func(b *Builder) map[string]Output) (*savedmodel.Contents, error) {
	b := New()
	d := b.draft
	d.imports = &imports{
		Contents: savedmodel.Contents{Assets: map[string]string{}},
		nodes:    map[string]bool{}, fed: map[string]string{},
	}
	outputs := body(b)
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.compileLocked(outputs); err != nil {
		d.finish()
		d.imports.Close()
		return nil, err
	}
	return &d.imports.Contents, nil
}

func (d *draft) compileLocked(outputs map[string]Output) error {
	req := engine.Request{Inputs: d.imports.inputs}
	if len(d.failures) > 0 {
		return errors.Join(d.failures...)
	}
	if len(outputs) == 0 {
		return errors.New("the function returned no outputs")
	}
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		if err := d.checkTensors(outputs[name]); err != nil {
			return fmt.Errorf("output %q: %w", name, err)
		}
		req.Outputs = append(req.Outputs, portOf(name, outputs[name]))
	}
	for name, node := range d.graph.Index.Nodes() {
		if node.Op != "Placeholder" || d.imports.nodes[name] {
			continue
		}
		in, err := d.outputOf(graphdef.Endpoint{Node: name})
		if err != nil {
			return err
		}
		req.Inputs = append(req.Inputs, portOf(name, in))
	}
	signature, err := savedmodel.SignatureDefOf(req)
	if err != nil {
		return err
	}
	for i, in := range req.Inputs {
		if req.Inputs.Index(in.Name) != i {
			return fmt.Errorf("two inputs have the name %q; make one placeholder, and pass it to Import", in.Name)
		}
	}
	c, index := &d.imports.Contents, d.graph.Index
	c.Signatures = map[string]*tfpb.SignatureDef{savedmodel.DefaultSignature: signature}
	for _, assign := range d.initializers {
		node, _ := index.Node(assign.node.name)
		c.Variables = append(c.Variables, savedmodel.Variable{Node: node.Inputs[0].Node, Initializer: assign.node.name})
	}
	serialized, err := d.exportLocked()
	if err != nil {
		return err
	}
	if c.Graph, err = tfgraph.Parse(serialized); err != nil {
		return err
	}
	d.imports.connect()
	return d.imports.addTables(index)
}

func portOf(name string, o Output) engine.Port {
	port := engine.Port{Spec: o.Spec(), At: graphdef.ParseEndpoint(o.Name())}
	port.Name = name
	return port
}

var tableInitializers = []string{"InitializeTableV2", "InitializeTableFromTextFileV2", "LookupTableImportV2"}

// addTables has the user's own static tables filled at load, and their files kept as assets.
func (m *imports) addTables(index *graphdef.Index) error {
	byName := map[string]*tfpb.NodeDef{}
	for _, node := range m.Graph.Node {
		byName[node.Name] = node
	}
	for _, node := range m.Graph.Node {
		if m.nodes[node.Name] || !slices.Contains(tableInitializers, node.Op) {
			continue
		}
		inputs, _ := graphdef.SplitInputs(node.Input)
		if byName[inputs[0].Node].Op != "HashTableV2" || needsInput(index, node.Name) {
			continue
		}
		m.InitOps = append(m.InitOps, node.Name)
		file := byName[inputs[1].Node]
		if node.Op != "InitializeTableFromTextFileV2" || file.Op != "Const" {
			continue
		}
		value, err := tensor.UnmarshalProto(file.Attr["value"].GetTensor())
		paths, valuesErr := tensor.Values[string](value)
		if err := cmp.Or(err, valuesErr); err != nil {
			return err
		}
		if len(paths) == 1 { // TensorFlow refuses any other
			m.Assets[file.Name] = paths[0]
		}
	}
	return nil
}

func needsInput(index *graphdef.Index, name string) bool {
	for _, node := range index.Needed([]string{name}, nil) {
		if node.Op == "Placeholder" {
			return true
		}
	}
	return false
}
