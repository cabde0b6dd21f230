package savedmodel

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/session"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/internal/variables"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// state is what a checkpoint would hold, for a model that has none yet.
type state struct {
	keys         []string
	values       []*tensor.Tensor // nil where an initializer gives the value
	restored     string           // the node whose outputs the values stand in for
	setters      []string         // the nodes that read those
	initializers []string
}

// apply sets the given values, calls initTables, and then runs the initializers,
// which may use either.
func (s *state) apply(e *engine.Engine, initTables func() error) error {
	feeds := engine.Tensors{}
	for i, value := range s.values {
		if value != nil {
			feeds[graphdef.Endpoint{Node: s.restored, Index: i}.String()] = value
		}
	}
	run := func(feeds engine.Tensors, targets []string) error {
		if len(targets) == 0 {
			return nil
		}
		if err := session.RunTargets(context.Background(), e, feeds, targets...); err != nil {
			return fmt.Errorf("initialize the variables: %w", err)
		}
		return nil
	}
	if err := run(feeds, s.setters); err != nil {
		return err
	}
	if err := initTables(); err != nil {
		return err
	}
	return run(nil, s.initializers)
}

// saver makes the nodes of TensorFlow 1's Saver, which every loader understands.
type saver struct {
	state
	nodes     *graphdef.Nodes
	declared  map[string]*tfpb.NodeDef
	taken     map[string]bool // keys
	dtypes    []tensor.DType
	saved     []string // the tensor for each key
	restoring []string
	variables [][]byte // VariableDefs, by which Python finds them
}

// addSaver gives meta a saver, unless there is nothing to save.
func (c *Contents) addSaver(n *graphdef.Nodes, meta *tfpb.MetaGraphDef) (*state, error) {
	s := &saver{nodes: n, declared: map[string]*tfpb.NodeDef{}, taken: map[string]bool{}}
	if len(c.Variables)+len(c.Tables) == 0 {
		return &s.state, nil
	}
	for _, node := range c.Graph.Node {
		s.declared[node.Name] = node
	}
	s.restored = n.Add("RestoreV2", nil)
	restore := n.Last()
	for _, v := range c.Variables {
		if err := s.addVariable(v); err != nil {
			return nil, err
		}
	}
	for _, t := range c.Tables {
		if err := s.addTable(t); err != nil {
			return nil, err
		}
	}
	text, scalar := graphdef.Type(tensor.String), graphdef.Shape(tensor.Shape{})
	prefix := n.Add("PlaceholderWithDefault", graphdef.Attrs{"dtype": text, "shape": scalar}, n.Const(tensor.Scalar("model")))
	restore.Input = []string{prefix, n.Const(tensor.Vector(s.keys)), n.Const(tensor.Vector(make([]string, len(s.keys))))}
	restore.Attr = graphdef.Attrs{"dtypes": graphdef.Types(s.dtypes...)}
	save := n.Add("SaveV2", graphdef.Attrs{"dtypes": graphdef.Types(s.dtypes...)}, slices.Concat(restore.Input, s.saved)...)
	const v2 = 2 // SaverDef.CheckpointFormatVersion
	meta.SaverDef = &tfpb.SaverDef{
		FilenameTensorName: prefix + ":0",
		SaveTensorName:     n.Add("Identity", graphdef.Attrs{"T": text}, prefix, "^"+save) + ":0",
		RestoreOpName:      n.Add("NoOp", nil, controlsOn(s.restoring)...),
		Version:            v2,
	}
	meta.CollectionDef["variables"] = &tfpb.CollectionDef{BytesList: &tfpb.CollectionDef_BytesList{Value: s.variables}}
	return &s.state, nil
}

// addKey returns the tensor that a restore reads the key's value into.
func (s *saver) addKey(key string, dt tensor.DType, saved string, value *tensor.Tensor) (string, error) {
	if s.taken[key] {
		return "", fmt.Errorf("two variables or tables have the name %q", key)
	}
	s.taken[key] = true
	s.keys, s.dtypes, s.saved, s.values = append(s.keys, key), append(s.dtypes, dt), append(s.saved, saved), append(s.values, value)
	return graphdef.Endpoint{Node: s.restored, Index: len(s.keys) - 1}.String(), nil
}

func (s *saver) addVariable(given Variable) error {
	node := s.declared[given.Node]
	if !graphdef.IsVariable(node.GetOp()) {
		return fmt.Errorf("the graph has no variable %q", given.Node)
	}
	v := variables.DeclaredBy(node)
	if given.Value != nil {
		if err := v.Check(graphdef.Spec{DType: given.Value.DType(), Shape: native.Layout(given.Value).Shape}); err != nil {
			return err
		}
	} else if given.Initializer == "" {
		return fmt.Errorf("variable %q has no value", v.Name)
	}
	read := v.AddRead(s.nodes)
	restored, err := s.addKey(v.Name, v.DType, read, given.Value)
	if err != nil {
		return err
	}
	assign := v.AddAssign(s.nodes, restored)
	if s.restoring = append(s.restoring, assign); given.Value != nil {
		s.setters = append(s.setters, assign)
	} else {
		s.initializers = append(s.initializers, given.Initializer)
	}
	def, err := proto.Marshal(&tfpb.VariableDef{VariableName: v.Node + ":0", InitializerName: assign, SnapshotName: read + ":0", IsResource: !v.Legacy})
	s.variables = append(s.variables, def)
	return err
}

func (s *saver) addTable(t Table) error {
	node := s.declared[t.Node]
	if !graphdef.IsMutableTable(node.GetOp()) || t.Keys == nil || t.Values == nil {
		return fmt.Errorf("%q is not a mutable table with keys and values", t.Node)
	}
	key, value := node.Attr["key_dtype"], node.Attr["value_dtype"]
	read := s.nodes.Add("LookupTableExportV2", graphdef.Attrs{"Tkeys": key, "Tvalues": value}, t.Node)
	keys, err := s.addKey(t.Node+"-keys", tensor.DType(key.GetType()), read, t.Keys)
	if err != nil {
		return err
	}
	values, err := s.addKey(t.Node+"-values", tensor.DType(value.GetType()), read+":1", t.Values)
	if err != nil {
		return err
	}
	fill := s.nodes.Add("LookupTableImportV2", graphdef.Attrs{"Tin": key, "Tout": value}, t.Node, keys, values)
	s.restoring, s.setters = append(s.restoring, fill), append(s.setters, fill)
	return nil
}

func controlsOn(nodes []string) []string {
	return lists.Map(nodes, func(node string) string { return "^" + node })
}

// unusedScope returns a scope that no node's name starts with.
func unusedScope(def *tfpb.GraphDef) string {
	scope := "save/"
	for i := 1; slices.ContainsFunc(def.Node, func(node *tfpb.NodeDef) bool { return strings.HasPrefix(node.Name+"/", scope) }); i++ {
		scope = fmt.Sprint("save_", i, "/")
	}
	return scope
}
