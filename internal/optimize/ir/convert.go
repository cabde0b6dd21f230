package ir

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

var (
	// passThroughOps give their inputs back. Those of loops are met only inside importLoop.
	passThroughOps = strings.Fields(`NoOp Identity IdentityN StopGradient PreventGradient Snapshot PlaceholderWithDefault GuaranteeConst
		Enter NextIteration LoopCond`)
	renamedOps = map[string]string{"Add": "AddV2", "BatchMatMul": "BatchMatMulV2"}
)

// convert adds what stands for a node whose inputs have been imported.
func (s *scope) convert(def *tfpb.NodeDef, n *Node) (*imported, error) {
	g := s.g
	if err := g.checkHarmless(def, map[string]bool{}); err != nil {
		return nil, err
	}
	if taken, ok := takenBranch(n); ok {
		return taken, nil
	}
	if n.Op == "Switch" || slices.ContainsFunc(n.sources(), func(source *Node) bool { return source.branchDepth() > 0 }) {
		return s.convertInBranch(def, n)
	}
	isCheck, waits := g.hasCheck(def, map[string]bool{}), n.After
	if !isCheck || s.inlines(def, n) != nil {
		g.guardInputs(n, n.Op == "IdentityN" || s.inlines(def, n) != nil)
	}
	switch f := s.inlines(def, n); {
	case slices.Contains(passThroughOps, n.Op), n.Op == "Merge" && len(n.In) == 1:
		for _, in := range n.In {
			if in.Is(OpBranch) || slices.Contains(g.sink.After, in.Node) {
				waits = append(waits, in.Node)
			}
		}
		return &imported{values: n.In, waits: waits}, nil
	case f != nil:
		return s.inline(f, n.Name+"/", n.In[len(n.In)-len(f.Signature.InputArg):], waits)
	case n.Op == "Merge" || n.Op == "Placeholder" || g.Functions[n.Op] != nil:
		return nil, fmt.Errorf("its %s %q is not understood", n.Op, def.Name)
	}
	g.current = n // for the names of new nodes
	defer func() { g.current = nil }()
	values, err := s.convertOp(def, n)
	if isCheck {
		g.sink.After, waits = append(g.sink.After, n), []*Node{n}
	}
	return &imported{values: values, waits: waits}, err
}

// guardInputs turns a node's control edges into a data edge, which rewrites keep. A node
// that will be taken apart needs one for each input. A check that guards nothing still runs.
func (g *Graph) guardInputs(n *Node, each bool) {
	for i, in := range n.In {
		if len(n.After) == 0 || in.Fixed || in.DType() == tensor.Resource {
			continue
		}
		n.In[i] = g.insert(&Node{Name: n.Name, Op: OpGuarded, In: []Value{in}, After: slices.Clone(n.After)}).Out(0)
		if !each {
			break
		}
	}
	n.After = nil
}

func (s *scope) convertOp(def *tfpb.NodeDef, n *Node) ([]Value, error) {
	g := s.g
	op, _ := graphdef.LookupOp(n.Op)
	var weight Value
	if len(n.In) > 0 && n.In[0].Is(OpExternal) {
		weight = g.weightOf(n.In[0].Name)
	}
	switch {
	case n.Op == "Const":
		t, err := tensor.UnmarshalProto(n.Attr["value"].GetTensor())
		if err != nil {
			return nil, err
		}
		return g.Const(t).All(), nil
	case s.needed != nil && len(n.In) == 0 && op.Def.IsStateful:
		if weight = g.weightOf(def.Name); weight.Node != nil && weight.DType() == tensor.DType(n.Attr["dtype"].GetType()) && n.Op != "VarHandleOp" {
			return weight.All(), nil
		}
		n.Op, n.Real = OpExternal, n.Op
	case n.Op == "Gather":
		return g.Op("GatherV2", n.In[0], n.In[1], g.Int(0)).All(), nil
	case renamedOps[n.Op] != "" && n.In[0].DType() != tensor.String:
		n.Op = renamedOps[n.Op]
	case weight.Node == nil:
	case n.Op == "ReadVariableOp":
		return weight.All(), nil
	// One ResourceGather makes every later read of its variable a copy.
	case n.Op == "ResourceGather" && n.Attr["batch_dims"].GetI() == 0:
		return g.Op("GatherV2", weight, n.In[1], g.Int(0)).All(), nil
	case n.Op == "VariableShape":
		return g.Add("Shape", graphdef.Attrs{"out_type": n.Attr["out_type"]}, weight).All(), nil
	}
	if v := g.insert(n).Out(0); v.SureToPass() {
		return n.In, nil
	}
	return lists.Map(n.All(), g.checkHint), nil
}

// checkHint makes known the sizes that only the model claims for a value. Python's set_shape
// claims any, and TensorFlow runs whatever comes, so a call that has others must fail here.
func (g *Graph) checkHint(v Value) Value {
	hint := v.hint(v.Index)
	for axis, size := range hint {
		if len(hint) != v.Rank() || size < 0 || v.Size(axis) >= 0 {
			continue
		}
		if _, ofInput := g.dims.inputAxis(v.Dims()[axis]); !ofInput {
			return g.Add("EnsureShape", graphdef.Attrs{"shape": graphdef.Shape(hint)}, v)
		}
	}
	return v
}

func (g *Graph) weightOf(node string) Value {
	t := g.Weight(node)
	if t == nil {
		return Value{}
	}
	return g.insert(&Node{Name: node, Op: "Const", Const: t, Source: node}).Out(0)
}

func constantBool(v Value) (value, ok bool) {
	if !v.Is("Const") || v.DType() != tensor.Bool || v.Rank() != 0 {
		return false, false
	}
	return tensor.Equal(v.Const, tensor.Scalar(true)), true
}

// takenBranch resolves a Switch on a constant, such as Keras's learning phase in TensorFlow 1.
func takenBranch(n *Node) (*imported, bool) {
	if n.Op != "Switch" || len(n.After) > 0 {
		return nil, false
	}
	value, ok := constantBool(n.In[1])
	if value {
		return &imported{values: []Value{{}, n.In[0]}}, ok
	}
	return &imported{values: []Value{n.In[0], {}}}, ok
}

// branchDepth counts the conds of TensorFlow 1 that a node is inside.
func (n *Node) branchDepth() int {
	if n.Op != OpBranch {
		return 0
	}
	return int(n.Attr["_depth"].GetI())
}

// convertInBranch keeps a node just as it is, since it runs only if its branch is taken.
func (s *scope) convertInBranch(def *tfpb.NodeDef, n *Node) (*imported, error) {
	if s.g.Functions[n.Op] != nil || n.Op == "Enter" {
		return nil, errors.New("it has a call or a loop inside a cond")
	}
	depth := 0
	for _, source := range n.sources() {
		depth = max(depth, source.branchDepth())
	}
	n.Attr["_depth"] = graphdef.Int(int64(depth + map[string]int{"Switch": 1, "Merge": -1}[n.Op]))
	n.Op, n.Real = OpBranch, n.Op
	if s.g.insert(n); s.g.hasCheck(def, map[string]bool{}) {
		s.g.sink.After = append(s.g.sink.After, n)
	}
	return &imported{values: n.All(), waits: []*Node{n}}, nil
}

// inlines returns the function that a node is sure to call, if it should be inlined.
func (s *scope) inlines(def *tfpb.NodeDef, n *Node) *tfpb.FunctionDef {
	name := graphdef.Callee(def)
	if n.Op == "If" || n.Op == "StatelessIf" {
		if value, ok := constantBool(n.In[0]); ok {
			name = def.Attr[map[bool]string{true: "then_branch", false: "else_branch"}[value]].GetFunc().GetName()
		}
	}
	f := s.g.Functions[name]
	if f == nil || len(f.Signature.Attr) > 0 || s.g.HasGPU && f.Attr["api_implements"] != nil {
		return nil
	}
	return f
}

// Limits on inlining, which a function that calls another twice at each level would pass.
const (
	maxDepth = 64
	maxNodes = 1 << 20
)

func (s *scope) inline(f *tfpb.FunctionDef, prefix string, args []Value, waits []*Node) (*imported, error) {
	if s.depth > maxDepth || s.g.lastID > maxNodes {
		return nil, errors.New("its functions are too deep or too large to inline")
	}
	inner := &scope{g: s.g, prefix: prefix, nodes: map[string]*tfpb.NodeDef{}, bound: map[string]Value{}, done: map[string]*imported{}, depth: s.depth + 1}
	for i, arg := range f.Signature.InputArg {
		inner.bound[arg.Name] = args[i]
	}
	for _, def := range f.NodeDef {
		inner.nodes[def.Name] = def
	}
	result := &imported{waits: waits}
	for _, arg := range f.Signature.OutputArg {
		v, err := inner.value(f.Ret[arg.Name])
		if err != nil {
			return nil, err
		}
		result.values = append(result.values, v)
	}
	for _, def := range f.NodeDef {
		if !s.g.hasCheck(def, map[string]bool{}) {
			continue
		}
		check, err := inner.node(def.Name)
		if err != nil {
			return nil, err
		}
		result.waits = append(result.waits, check.waits...)
	}
	return result, nil
}

// anyNode reports whether a node, or one in a function that it mentions, satisfies test.
func (m *Model) anyNode(def *tfpb.NodeDef, seen map[string]bool, test func(*tfpb.NodeDef) bool) bool {
	names := []string{def.Op}
	for attr, f := range graphdef.FunctionsIn(def.Attr) {
		if !strings.HasPrefix(attr, "_") {
			names = append(names, f.Name)
		}
	}
	return test(def) || slices.ContainsFunc(names, func(name string) bool {
		if seen[name] || m.Functions[name] == nil {
			return false
		}
		seen[name] = true
		return slices.ContainsFunc(m.Functions[name].NodeDef, func(inner *tfpb.NodeDef) bool { return m.anyNode(inner, seen, test) })
	})
}

func (m *Model) hasCheck(def *tfpb.NodeDef, seen map[string]bool) bool {
	return m.anyNode(def, seen, func(def *tfpb.NodeDef) bool { return def.Op == "Assert" || strings.HasPrefix(def.Op, "CheckNumerics") })
}

// checkHarmless refuses a node that could not be run on trial, or whose answers could not be compared.
func (m *Model) checkHarmless(def *tfpb.NodeDef, seen map[string]bool) (err error) {
	m.anyNode(def, seen, func(def *tfpb.NodeDef) bool {
		op, ok := graphdef.LookupOp(def.Op)
		switch {
		case graphdef.IsCompiled(def.Op, def.Attr) || graphdef.IsCompiled("", m.Functions[graphdef.Callee(def)].GetAttr()):
			err = errors.New("XLA compiles it")
		case !ok || strings.HasPrefix(def.Op, "TensorArray") || slices.Contains([]string{"Empty", "DeepCopy", "GuaranteeConst"}, def.Op):
		case op.Def.IsStateful && op.Attr("seed2") != nil || def.Op == "Timestamp":
			err = fmt.Errorf("its %s gives another answer each time, so it cannot be checked", def.Op)
		case op.Kind >= graphdef.Stores && !op.NamesResource() || op.Traits.WritesFeeds || strings.HasPrefix(def.Op, "Print"):
			err = fmt.Errorf("its %s has an effect, so it cannot be run on trial", def.Op)
		}
		return err != nil
	})
	return err
}
