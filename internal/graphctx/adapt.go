package graphctx

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/tfgraph"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/internal/variables"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// adapter rewrites a graph to join a context's one session, where nodes,
// functions and resources each have a single namespace.
type adapter struct {
	context *Context
	member  *member
	def     *tfpb.GraphDef
	added   *graphdef.Nodes

	created      map[string]*variables.Variable          // those that the context lacks
	declarations map[*variables.Variable][]*tfpb.NodeDef // of the created ones
	byNode       map[string]*variables.Variable
	seeds        map[*variables.Variable]*tensor.Tensor // the first state of each seeded op
}

// addedScope comes before a member's prefix in the names of the nodes that we add for it.
const addedScope = "tensorbridge/"

// adapt rewrites def, which was parsed from g.
func (c *Context) adapt(m *member, def *tfpb.GraphDef, g *tfgraph.Checked) (*adapter, error) {
	a := &adapter{
		context: c, member: m, def: def, added: &graphdef.Nodes{Scope: addedScope + m.prefix},
		created: map[string]*variables.Variable{}, byNode: map[string]*variables.Variable{},
		declarations: map[*variables.Variable][]*tfpb.NodeDef{}, seeds: map[*variables.Variable]*tensor.Tensor{},
	}
	var err error
	if m.library, err = libraryPrefix(def, m.prefix); err != nil {
		return nil, err
	}
	graphdef.SetVersions(def, c.versions) // a session refuses nodes of a second version
	graphdef.PrefixNodes(def, m.prefix)
	for function, node := range graphdef.AllNodes(def) {
		if err := a.adaptResource(function, node); err != nil {
			return nil, err
		}
	}
	graphdef.PrefixFunctions(def, m.library) // only now, since an unnamed variable goes by its function's name
	for _, node := range def.Node {
		if node.Op == "AssignVariableOp" {
			a.guardShape(node, g)
		}
	}
	a.replaceSeededOps()
	def.Node = append(def.Node, a.added.List...)
	return a, a.resolvePlacement()
}

// guardShape keeps an assignment to the variable's declared shape. TensorFlow's
// own validate_shape lets any first value through.
func (a *adapter) guardShape(assign *tfpb.NodeDef, g *tfgraph.Checked) {
	v, from := a.byNode[graphdef.ParseEndpoint(assign.Input[0]).Node], graphdef.ParseEndpoint(assign.Input[1])
	if v == nil || !v.IsFixed() {
		return
	}
	if value := g.Outputs(strings.TrimPrefix(from.Node, a.member.prefix))[from.Index]; !value.AnyRank && slices.Equal(value.Shape, v.Shape) {
		graphdef.SetAttr(assign, "validate_shape", graphdef.Bool(true)) // an inferred shape can be wrong
		return
	}
	assign.Input[1] = a.added.Add("EnsureShape", graphdef.Attrs{"T": graphdef.Type(v.DType), "shape": graphdef.Shape(v.Shape)}, assign.Input[1])
	a.added.Last().Device = assign.Device
}

// adaptResource gives a variable, table or queue its name in the session.
func (a *adapter) adaptResource(function string, node *tfpb.NodeDef) error {
	name := graphdef.SharedName(node)
	switch {
	case name == graphdef.Anonymous:
		return nil
	case graphdef.IsVariable(node.Op):
		return a.adaptVariable(function, node)
	case name == "" && node.Attr["use_node_name_sharing"].GetB():
		name = strings.TrimPrefix(node.Name, a.member.prefix)
	}
	if name != "" {
		graphdef.SetAttr(node, "shared_name", graphdef.String(a.privateName(name)))
	}
	if op, ok := graphdef.LookupOp(node.Op); ok && function == "" && op.NamesResource() {
		a.member.cleanup.Add(a.added, node.Name, node)
	}
	return nil
}

func (a *adapter) privateName(name string) string { return a.context.id + "/" + a.member.prefix + name }

func (a *adapter) adaptVariable(function string, node *tfpb.NodeDef) error {
	config, v, unnamed := &a.context.config, variables.DeclaredBy(node), graphdef.SharedName(node) == ""
	if unnamed {
		v.Name = strings.TrimPrefix(function+node.Name, a.member.prefix)
	}
	stored := v.Name
	if (unnamed || graphdef.IsDefaultName(v.Name)) && !config.ShareAll && !slices.Contains(config.SharedNames, v.Name) {
		v.LocalName, v.Name, stored = v.Name, a.member.name+":"+v.Name, a.privateName(v.Name)
	}
	graphdef.SetAttr(node, "shared_name", graphdef.String(stored))
	graphdef.SetAttr(node, "container", graphdef.String(config.Container))

	first := a.context.variables.Load().Lookup(v.Name)
	if first == nil {
		if a.created[v.Name] == nil {
			a.create(v, function, node)
		}
		first = a.created[v.Name]
		a.declarations[first] = append(a.declarations[first], node)
	}
	if function == "" {
		a.byNode[node.Name] = first
	}
	switch {
	case v.DType != first.DType || v.AnyRank != first.AnyRank || !slices.Equal(v.Shape, first.Shape):
		return errs.Inputf(v.Name, "variable %q is %s already, but here it is %s", v.Name, first.Spec, v.Spec)
	case v.Legacy != first.Legacy:
		return errs.Inputf(v.Name, "variable %q is both a resource variable and a reference variable, which cannot share a value", v.Name)
	}
	return setDevice(node, first)
}

func (a *adapter) create(v *variables.Variable, function string, node *tfpb.NodeDef) {
	a.created[v.Name] = v
	if function != "" { // our nodes cannot reach into a function
		attrs := maps.Clone(node.Attr)
		delete(attrs, "_class")
		v.Node = a.added.Add(node.Op, attrs)
		a.added.Last().Device = node.Device
		a.declarations[v] = []*tfpb.NodeDef{a.added.Last()}
	}
	if v.LocalName != "" {
		a.member.cleanup.Add(a.added, v.Node, node)
	}
}

// setDevice puts a declaration on the variable's device, if that is known. Each
// device has variables of its own, so one elsewhere would not be shared.
func setDevice(node *tfpb.NodeDef, v *variables.Variable) error {
	if v.Device == "" {
		return nil
	}
	if !graphdef.AllowsDevice(node.Device, v.Device) {
		return errs.Inputf(v.Name, "variable %q is on %s already, but here it asks for %s", v.Name, v.Device, node.Device)
	}
	node.Device = v.Device
	return nil
}

// resolvePlacement pins the created variables where TensorFlow would put them.
func (a *adapter) resolvePlacement() error {
	devices, err := a.placeOnTrial()
	if err != nil {
		return err
	}
	mayHaveMoved := false
	for v, nodes := range a.declarations {
		v.Device = devices[v.Node]
		for _, node := range nodes {
			if err := setDevice(node, v); err != nil {
				return err
			}
		}
		mayHaveMoved = mayHaveMoved || len(nodes) > 1
	}
	if mayHaveMoved {
		_, err = a.placeOnTrial()
	}
	return err
}

// placeOnTrial uses a session of its own, because one that has refused a node
// refuses every later run.
func (a *adapter) placeOnTrial() (devices map[string]string, err error) {
	config := a.context.config.Config
	config.Growing = false
	trial, err := newEngine(a.def, config)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, trial.Close()) }()
	created := slices.Collect(maps.Values(a.created))
	set := variables.NewSet(trial, lists.Map(created, (*variables.Variable).Clone)...)
	if err := set.Install(); err != nil {
		return nil, err
	}
	devices, err = trial.Place(lists.Map(created, func(v *variables.Variable) string { return v.Node })...)
	if err != nil || !config.SharesCluster {
		return devices, err
	}
	return devices, set.CheckShapes(context.Background()) // another client may have set them
}
