package build

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/savedmodel"
	"github.com/tensorbridge/tensorbridge/internal/tfgraph"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// imports is what the models in a draft bring besides their nodes.
type imports struct {
	savedmodel.Contents
	count  int
	nodes  map[string]bool
	inputs engine.Ports // those that the user did not give
	// A GraphDef cannot name a node of the graph that it is imported into. So a
	// placeholder stands for each given input, until connect replaces it.
	fed map[string]string
}

// Import adds the signature that extract returns, and returns its outputs.
func (b *Builder) Import(extract func() (engine.Request, *savedmodel.Contents, error), inputs map[string]Output) map[string]Output {
	outputs := map[string]Output{}
	var added engine.Ports
	b.try("Import", func() (Output, error) {
		d := b.draft
		switch {
		case d.imports == nil || d != d.root:
			return Output{}, errors.New("only the Builder of tf.Compile can import a model")
		case len(b.after) > 0 || b.device != "":
			return Output{}, errors.New("After and Device do not apply to a model")
		}
		req, c, err := extract()
		if err != nil {
			return Output{}, err
		}
		for _, out := range req.Outputs {
			outputs[out.Name] = Output{draft: d} // so that a failure is reported once
		}
		name, err := b.claimName("model")
		if err != nil {
			c.Close()
			return Output{}, err
		}
		d.imports.takeState(name+"/", c)
		if err := d.checkInputs(req.Inputs, inputs); err != nil {
			return Output{}, err
		}
		if err := d.addModel(name+"/", req, c.Graph, inputs, outputs); err != nil {
			return Output{}, err
		}
		added = req.Outputs
		return Output{}, nil
	})
	for _, out := range added {
		if outputs[out.Name].Spec().AnyRank && !out.AnyRank { // only the signature says what a function returns
			outputs[out.Name] = b.Op("EnsureShape", Attrs{"shape": append(tensor.Shape{}, out.Shape...)}, outputs[out.Name])
		}
	}
	return outputs
}

func (m *imports) takeState(prefix string, c *savedmodel.Contents) {
	for _, v := range c.Variables {
		m.Variables = append(m.Variables, savedmodel.Variable{Node: prefix + v.Node, Value: v.Value})
	}
	for _, t := range c.Tables {
		m.Tables = append(m.Tables, savedmodel.Table{Node: prefix + t.Node, Keys: t.Keys, Values: t.Values})
	}
	for _, node := range c.InitOps {
		m.InitOps = append(m.InitOps, prefix+node)
	}
	for fed, path := range c.Assets {
		m.Assets[prefix+fed] = path
	}
}

func (d *draft) checkInputs(ports engine.Ports, inputs map[string]Output) error {
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		i := ports.Index(name)
		if i < 0 {
			return errs.Inputf(name, "the signature has no input %q; its inputs are %s", name, ports.Names())
		}
		if err := d.checkTensors(inputs[name]); err != nil {
			return fmt.Errorf("input %q: %w", name, err)
		}
		if got, want := inputs[name].Spec(), ports[i].Spec; !couldFit(got, want) {
			return errs.Inputf(name, "input %q is %s, want %s", name, got, want)
		}
	}
	return nil
}

func couldFit(got, want graphdef.Spec) bool {
	return got.DType == want.DType && (got.AnyRank || want.AnyRank ||
		slices.EqualFunc(got.Shape, want.Shape, func(a, b int64) bool { return a < 0 || b < 0 || a == b }))
}

func (d *draft) addModel(prefix string, req engine.Request, def *tfpb.GraphDef, inputs, outputs map[string]Output) error {
	m := d.imports
	m.count++
	versions, err := libraryVersions()
	if err != nil {
		return err
	}
	graphdef.SetVersions(def, versions)
	standIns := addStandIns(def, req.Inputs)
	prefixResources(def, prefix)
	graphdef.PrefixNodes(def, prefix)
	graphdef.PrefixFunctions(def, fmt.Sprint("model", m.count, "_"))
	for _, node := range def.Node {
		if d.taken[node.Name] {
			return fmt.Errorf("the name %q is taken", node.Name)
		}
		d.taken[node.Name], m.nodes[node.Name] = true, true
	}
	serialized, err := proto.Marshal(def)
	if err != nil {
		return err
	}
	if _, err := d.graph.Import(serialized); err != nil {
		return err
	}
	for _, in := range req.Inputs {
		in.At = graphdef.Endpoint{Node: prefix + standIns[in.At]}
		if given, ok := inputs[in.Name]; ok {
			m.fed[in.At.Node] = given.Name()
		} else {
			m.inputs = append(m.inputs, in)
		}
	}
	for _, out := range req.Outputs {
		if standIn, ok := standIns[out.At]; ok {
			out.At = graphdef.Endpoint{Node: standIn}
		}
		out.At.Node = prefix + out.At.Node
		if outputs[out.Name], err = d.outputOf(out.At); err != nil {
			return err
		}
	}
	return nil
}

// libraryVersions labels every model alike, since a session refuses nodes of a second version.
func libraryVersions() (*tfpb.VersionDef, error) {
	empty := tfgraph.New()
	defer empty.Delete()
	def, err := empty.Export()
	return def.GetVersions(), err
}

// addStandIns has a new placeholder take the place of each input, which in
// TensorFlow 1's models can be any tensor. It returns their names.
func addStandIns(def *tfpb.GraphDef, inputs engine.Ports) map[graphdef.Endpoint]string {
	added, standIns := &graphdef.Nodes{Scope: "tensorbridge_input/"}, map[graphdef.Endpoint]string{}
	for _, in := range inputs {
		shape := graphdef.Shape(append([]int64{}, in.Shape...))
		if in.AnyRank {
			shape = graphdef.Shape(nil)
		}
		standIns[in.At] = added.Add("Placeholder", graphdef.Attrs{"dtype": graphdef.Type(in.DType), "shape": shape})
	}
	for _, node := range def.Node {
		for i, input := range node.Input {
			name, isControl := strings.CutPrefix(input, "^")
			if standIn, ok := standIns[graphdef.ParseEndpoint(name)]; ok && isControl {
				node.Input[i] = "^" + standIn
			} else if ok {
				node.Input[i] = standIn
			}
		}
	}
	def.Node = append(def.Node, added.List...)
	return standIns
}

// prefixResources keeps a model's variables, tables and queues apart from those of others.
func prefixResources(def *tfpb.GraphDef, prefix string) {
	for _, node := range graphdef.AllNodes(def) {
		name := graphdef.SharedName(node)
		if name == "" && node.Attr["use_node_name_sharing"].GetB() {
			name = node.Name
		}
		if name != graphdef.Anonymous && (name != "" || node.Op == "VarHandleOp") {
			graphdef.SetAttr(node, "shared_name", graphdef.String(prefix+name))
		}
	}
}

// connect gives each model its inputs. TensorFlow can abort on a wrong shape, so they are checked.
func (m *imports) connect() {
	for _, node := range m.Graph.Node {
		if input, ok := m.fed[node.Name]; ok {
			node.Op, node.Input = "EnsureShape", []string{input}
			node.Attr = graphdef.Attrs{"T": node.Attr["dtype"], "shape": node.Attr["shape"]}
		}
	}
}
