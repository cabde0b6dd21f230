package ir

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Loop is a While, opened up. Its nodes are in the graph, but nothing else reads
// them. Those that do not depend on Vars are the same in each step.
type Loop struct {
	Vars       []Value // stand for the values at the start of a step
	Init, Next []Value
	Cond       Value
}

// Var adds a variable for a Loop, with the shape of its first value.
func (g *Graph) Var(first Value) Value {
	return g.insert(&Node{Op: OpInput, like: first, Attr: graphdef.Attrs{"dtype": graphdef.Type(first.DType())}}).Out(0)
}

// Open imports the functions of a While. A variable that the body passes on as it
// is stands for itself in Vars. It returns nil if the loop has a check, or a
// variable whose shape could change.
func (g *Graph) Open(while *Node) *Loop {
	body, cond := g.Functions[while.Attr["body"].GetFunc().GetName()], g.Functions[while.Attr["cond"].GetFunc().GetName()]
	if body == nil || cond == nil || g.hasCheck(&tfpb.NodeDef{Op: while.Op, Attr: while.Attr}, map[string]bool{}) {
		return nil
	}
	defer func(current *Node) { g.current = current }(g.current)
	s, l := &scope{g: g}, &Loop{Init: while.In, Vars: lists.Map(while.In, g.Var)}
	first, err := s.inline(body, while.Name+"/", l.Vars, nil)
	if err != nil {
		return nil
	}
	for i, next := range first.values {
		if next == l.Vars[i] {
			l.Vars[i] = l.Init[i]
		}
	}
	next, bodyErr := s.inline(body, while.Name+"/", l.Vars, nil)
	more, condErr := s.inline(cond, while.Name+"/", l.Vars, nil)
	if bodyErr != nil || condErr != nil {
		return nil
	}
	l.Next, l.Cond = next.values, more.values[0]
	for i, v := range l.Vars {
		isFlow := l.Next[i].Is("TensorArrayWriteV3")
		if v != l.Next[i] && v.DType() != tensor.Variant && !isFlow && !v.SameShape(l.Next[i]) {
			return nil
		}
	}
	return l
}

// Sequence returns the tensor that v reads one row of, by way of a list, or none.
// The row's index is v's second input.
func (v Value) Sequence() Value {
	switch {
	case v.Is("TensorListGetItem") && v.In[0].Is("TensorListFromTensor"):
		return v.In[0].In[0]
	case v.Is("TensorArrayReadV3") && v.In[2].Is("TensorArrayScatterV3") && v.In[0] == v.In[2].In[0] && v.In[2].In[1].CountsUp():
		return v.In[2].In[2]
	}
	return Value{}
}

// CountsUp reports whether v is 0, 1, 2 and so on.
func (v Value) CountsUp() bool {
	if v.Is("Range") {
		return slices.Equal(v.In[0].Numbers(), []int64{0}) && slices.Equal(v.In[2].Numbers(), []int64{1})
	}
	if !v.Is("Const") || v.Rank() != 1 {
		return false
	}
	values, err := tensor.Values[int32](v.Const)
	for i, value := range values {
		if int(value) != i {
			return false
		}
	}
	return err == nil
}

// Reclose replaces a While with the Loop that was opened from it, and since changed.
func (g *Graph) Reclose(while *Node, l *Loop) {
	changing, positions := &Loop{Cond: l.Cond}, []int{}
	for i, v := range l.Vars {
		if v == l.Init[i] {
			g.Replace(while.Out(i), v)
			continue
		}
		changing.Vars, changing.Init = append(changing.Vars, v), append(changing.Init, l.Init[i])
		changing.Next, positions = append(changing.Next, l.Next[i]), append(positions, i)
	}
	closed := g.Close(changing)
	for k, i := range positions {
		if i < len(while.hints) {
			closed.hints = append(closed.hints, while.hints[i])
		}
		g.Replace(while.Out(i), closed.Out(k))
	}
}

// Dependents returns the nodes that roots need and that depend on one of the values, each after its inputs.
func Dependents(on []Value, roots ...Value) (nodes []*Node) {
	depends := map[*Node]bool{}
	for _, n := range sorted(lists.Map(roots, func(v Value) *Node { return v.Node })...) {
		if slices.ContainsFunc(on, func(v Value) bool { return v.Node == n }) {
			depends[n] = true
		} else if slices.ContainsFunc(n.sources(), func(source *Node) bool { return depends[source] }) {
			depends[n], nodes = true, append(nodes, n)
		}
	}
	return nodes
}

// Substitute returns the roots as they are with other values in place of some. Those
// must cover every output of their nodes that is read.
func (g *Graph) Substitute(with map[Value]Value, roots ...Value) []Value {
	with = maps.Clone(with)
	get := func(v Value) Value {
		if other, ok := with[v]; ok {
			return other
		}
		return v
	}
	for _, n := range Dependents(slices.Collect(maps.Keys(with)), roots...) {
		copied := g.insert(&Node{Name: n.Name, Op: n.Op, Real: n.Real, Attr: n.Attr, In: lists.Map(n.In, get), After: n.After})
		for _, v := range n.All() {
			with[v] = copied.Out(v.Index)
		}
	}
	return lists.Map(roots, get)
}

// Close turns a Loop, all of whose Vars came from Var, into a While.
func (g *Graph) Close(l *Loop) *Node {
	body, cond := Dependents(l.Vars, l.Next...), Dependents(l.Vars, l.Cond)
	args, inside := slices.Clone(l.Vars), slices.Concat(body, cond)
	capture := func(v Value) {
		if !slices.Contains(args, v) && !slices.Contains(inside, v.Node) {
			if v.Is("Const") && isSmall(v.Const) {
				inside, body, cond = append(inside, v.Node), append(body, v.Node), append(cond, v.Node)
			} else {
				args = append(args, v)
			}
		}
	}
	for _, n := range slices.Clone(inside) {
		for _, in := range n.In {
			capture(in)
		}
	}
	for _, v := range append(slices.Clone(l.Next), l.Cond) {
		capture(v)
	}
	captured := args[len(l.Vars):]
	attrs := graphdef.Attrs{
		"body": g.addFunction(args, body, slices.Concat(l.Next, captured)), "cond": g.addFunction(args, cond, []Value{l.Cond}),
		"_lower_using_switch_merge": graphdef.Bool(true),
	}
	return g.Add("While", attrs, slices.Concat(l.Init, captured)...).Node
}

func (g *Graph) addFunction(args []Value, nodes []*Node, results []Value) *tfpb.AttrValue {
	for g.lastID++; g.Functions[fmt.Sprint(functionPrefix, g.lastID)] != nil; { // in a model that was optimized before
		g.lastID++
	}
	f := &tfpb.FunctionDef{Signature: &tfpb.OpDef{Name: fmt.Sprint(functionPrefix, g.lastID), IsStateful: true}, Ret: map[string]string{}}
	nameOf := func(n *Node) string { return fmt.Sprint("n", n.ID) }
	inputName := func(v Value) string {
		if i := slices.Index(args, v); i >= 0 {
			return fmt.Sprint("arg", i)
		}
		return nameOf(v.Node) + ":" + outputName(v)
	}
	for i, arg := range args {
		f.Signature.InputArg = append(f.Signature.InputArg, &tfpb.OpDef_ArgDef{Name: fmt.Sprint("arg", i), Type: int32(arg.DType())})
	}
	for _, n := range nodes {
		inner := *n
		inner.After = slices.DeleteFunc(slices.Clone(n.After), func(before *Node) bool { return !slices.Contains(nodes, before) })
		f.NodeDef = append(f.NodeDef, inner.def(nameOf, inputName))
	}
	for i, v := range results {
		name := fmt.Sprint("result", i)
		f.Signature.OutputArg = append(f.Signature.OutputArg, &tfpb.OpDef_ArgDef{Name: name, Type: int32(v.DType())})
		f.Ret[name] = inputName(v)
	}
	g.Functions[f.Signature.Name] = f
	return graphdef.Func(f.Signature.Name)
}

// outputName returns "name:1", as a function names an output of a node.
func outputName(v Value) string {
	op, _ := graphdef.LookupOp(v.realOp())
	index := v.Index
	for _, arg := range op.Def.OutputArg {
		length, _ := graphdef.ArgLength(arg, v.Attr)
		if index < length {
			return fmt.Sprint(arg.Name, ":", index)
		}
		index -= length
	}
	return ""
}

// importLoop turns the loop of TensorFlow 1 that has this Exit into a While.
func (s *scope) importLoop(exit *tfpb.NodeDef) error {
	source := func(def *tfpb.NodeDef, i int) *tfpb.NodeDef {
		return s.nodes[graphdef.ParseEndpoint(def.Input[i]).Node]
	}
	if s.needed == nil || source(exit, 0).Op != "Switch" {
		return errors.New("it has a loop of a form that is not understood")
	}
	cond, l, checks := source(source(exit, 0), 1), new(Loop), len(s.g.sink.After)
	var merges []*tfpb.NodeDef
	names := slices.Sorted(maps.Keys(s.needed))
	for _, name := range names {
		if def := s.nodes[name]; def.GetOp() == "Switch" && source(def, 1) == cond {
			merge := source(def, 0)
			first, err := s.value(merge.Input[0])
			if err != nil || first.Node == nil {
				return errors.Join(err, errors.New("it has a loop inside a cond"))
			}
			v := s.g.Var(first)
			v.like = Value{} // its shape may change from step to step
			s.g.infer(v.Node)
			merges, l.Init, l.Vars = append(merges, merge), append(l.Init, first), append(l.Vars, v)
			s.done[merge.Name], s.done[name] = &imported{values: []Value{v}}, &imported{values: []Value{v, v}}
		}
	}
	for _, input := range append(lists.Map(merges, func(merge *tfpb.NodeDef) string { return merge.Input[1] }), cond.Name) {
		v, err := s.value(input)
		if err != nil {
			return err
		}
		l.Next = append(l.Next, v)
	}
	if len(s.g.sink.After) > checks {
		return errors.New("it has a check inside a loop of TensorFlow 1")
	}
	l.Next, l.Cond = l.Next[:len(merges)], l.Next[len(merges)]
	while := s.g.Close(l)
	while.Name = cond.Name
	for _, name := range names {
		if def := s.nodes[name]; def.GetOp() == "Exit" && source(source(def, 0), 1) == cond {
			s.done[name] = &imported{values: []Value{while.Out(slices.Index(merges, source(source(def, 0), 0)))}}
		}
	}
	return nil
}
