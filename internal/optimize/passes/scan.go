package passes

import (
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/optimize/ir"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// scan is a loop that takes one step for each row of some sequences, as a recurrent layer does.
type scan struct {
	*ir.Loop
	while    *ir.Node
	steps    ir.Dim
	counters []ir.Value // the variables that count the steps from 0
	items    []ir.Value // each reads the step's row of a sequence
	states   []int      // the positions of the other variables that are tensors
	outputs  []output
}

// output is a list to which each step writes.
type output struct {
	value    ir.Value
	onlyLast bool       // each step overwrites the last one's
	stacks   []ir.Value // what reads the finished list as one tensor
}

// scanOf returns nil unless it understands all that the loop does.
func scanOf(g *ir.Graph, while *ir.Node) *scan {
	s := &scan{Loop: g.Open(while), while: while}
	if s.Loop == nil {
		return nil
	}
	for i, v := range s.Vars {
		_, one, isSum := operands(s.Next[i], "AddV2", func(in ir.Value) bool { return in == v })
		if isSum && v.Rank() == 0 && slices.Equal(one.Numbers(), []int64{1}) && slices.Equal(s.Init[i].Numbers(), []int64{0}) {
			s.counters = append(s.counters, v)
		}
	}
	for _, n := range ir.Dependents(s.changing(), s.Next...) {
		if n.Op == ir.OpBranch || n.Op == ir.OpGuarded {
			return nil
		}
		if item := n.Out(0); item.Sequence() != none && item.Sequence().Rank() > 0 && slices.Contains(s.counters, item.In[1]) {
			s.items, s.steps = append(s.items, item), item.Sequence().Dims()[0]
		}
	}
	if len(s.items) == 0 || slices.ContainsFunc(s.items, func(item ir.Value) bool { return item.Sequence().Dims()[0] != s.steps }) ||
		s.limit(s.Cond) != s.steps || !s.sortVariables() || !g.AssumePositive(s.steps) && !g.Portable {
		return nil
	}
	return s
}

func (s *scan) changing() (vars []ir.Value) {
	for i, v := range s.Vars {
		if v != s.Init[i] {
			vars = append(vars, v)
		}
	}
	return vars
}

// limit returns how many steps a condition allows, or -1.
func (s *scan) limit(cond ir.Value) ir.Dim {
	switch {
	case cond.Is("Less") && slices.Contains(s.counters, cond.In[0]) && len(cond.In[1].Counts()) == 1:
		return cond.In[1].Counts()[0]
	case !cond.Is("LogicalAnd"):
		return ir.Known(-1)
	}
	a, b := s.limit(cond.In[0]), s.limit(cond.In[1])
	switch {
	case a == b:
		return a
	case a.Size() >= 0 && b.Size() >= 0:
		return ir.Known(min(a.Size(), b.Size()))
	}
	return ir.Known(-1)
}

// sortVariables tells states from outputs.
func (s *scan) sortVariables() bool {
	for i, v := range s.Vars {
		switch next := s.Next[i]; {
		case v == s.Init[i]:
		case slices.Contains(s.counters, v):
			if len(s.while.Out(i).Users()) > 0 {
				return false
			}
		case next.Is("TensorListSetItem", "TensorArrayWriteV3"):
			if len(ir.Dependents([]ir.Value{v}, s.Next...)) != 1 || !s.addOutput(i) {
				return false
			}
		case v.DType() == tensor.Variant || v.DType() == tensor.Resource:
			return false
		default:
			s.states = append(s.states, i)
		}
	}
	return true
}

func (s *scan) addOutput(i int) bool {
	write, list := s.Next[i], s.Init[i]
	var length []ir.Dim
	switch {
	case write.Is("TensorListSetItem") && write.In[0] == s.Vars[i] && list.Is("TensorListReserve"):
		length = list.In[1].Counts()
	case write.Is("TensorArrayWriteV3") && write.In[3] == s.Vars[i] && list.Is("TensorArrayV3") && write.In[0].Node == list.Node:
		length = list.In[0].Counts()
	}
	out := output{value: write.In[2], onlyLast: slices.Equal(write.In[1].Numbers(), []int64{0})}
	if out.onlyLast && !slices.Equal(length, []ir.Dim{ir.Known(1)}) ||
		!out.onlyLast && (!slices.Contains(s.counters, write.In[1]) || !slices.Equal(length, []ir.Dim{s.steps})) {
		return false
	}
	for _, n := range s.while.Out(i).Users() {
		switch {
		case n.Op == "TensorListStack", n.Op == "TensorArrayGatherV3" && isEveryIndex(n.In[1], length[0]):
			out.stacks = append(out.stacks, n.Out(0))
		case n.Op != "TensorArraySizeV3" || !onlyUser(onlyUser(n.Out(0))).Is("TensorArrayGatherV3"):
			return false
		}
	}
	s.outputs = append(s.outputs, out)
	return true
}

func isEveryIndex(indices ir.Value, length ir.Dim) bool {
	return indices.CountsUp() && (slices.Equal(indices.Dims(), []ir.Dim{length}) || indices.Is("Range") && indices.In[1].Is("TensorArraySizeV3"))
}

// results returns the values that each step makes: the next states, then the outputs.
func (s *scan) results() (values []ir.Value) {
	for _, i := range s.states {
		values = append(values, s.Next[i])
	}
	for _, out := range s.outputs {
		values = append(values, out.value)
	}
	return values
}

// finish replaces the loop. last gives a result of the last step, by its position
// in results, and every gives those of all steps, stacked.
func (s *scan) finish(g *ir.Graph, last, every func(result int) ir.Value) {
	for k, out := range s.outputs {
		for _, stack := range out.stacks {
			if out.onlyLast {
				g.Replace(stack, g.Op("Pack", last(len(s.states)+k)))
			} else {
				g.Replace(stack, every(len(s.states)+k))
			}
		}
	}
	for k, i := range s.states {
		g.Replace(s.while.Out(i), last(k))
	}
	for i, v := range s.Vars {
		if v == s.Init[i] {
			g.Replace(s.while.Out(i), v)
		}
	}
}
