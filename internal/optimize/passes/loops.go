package passes

import (
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/optimize/ir"
)

// maxUnrolled bounds the nodes that unrolling a loop may make, since TensorFlow
// takes about half a millisecond to compile each.
const maxUnrolled = 4000

// rewriteLoop makes one kernel of an LSTM's loop. From any other recurrent loop it
// hoists the product with the inputs, and unrolls it if it is short.
func rewriteLoop(g *ir.Graph, v ir.Value) ir.Value {
	if !v.Is("While", "StatelessWhile") {
		return none
	}
	s := scanOf(g, v.Node)
	if s == nil || fuseLSTM(g, s) {
		return none
	}
	hoisted := hoist(g, s)
	if size := s.steps.Size() * int64(len(ir.Dependents(s.changing(), s.results()...))); size > 0 && size <= maxUnrolled {
		unroll(g, s, hoisted)
	} else if len(hoisted) > 0 {
		rows := map[ir.Value]ir.Value{}
		for item, sequence := range hoisted {
			rows[item] = g.Op("GatherV2", sequence, s.counters[0], g.Int(0))
		}
		s.Next = g.Substitute(rows, s.Next...)
		g.Reclose(v.Node, s.Loop)
	}
	return none
}

// hoist computes, for all steps at once, each product that needs no state. It
// returns the sequence that stands for each such value.
func hoist(g *ir.Graph, s *scan) map[ir.Value]ir.Value {
	sequences := map[ir.Value]ir.Value{}
	for _, item := range s.items {
		sequences[item] = item.Sequence()
	}
	for _, n := range ir.Dependents(s.items, s.results()...) {
		v := n.Out(0)
		x, offset, isShift := asShift(g, v)
		isProduct := v.Is("MatMul") && isLinear(v)
		switch {
		case isProduct && sequences[v.In[0]] != none:
			sequences[v] = g.Op("BatchMatMulV2", sequences[v.In[0]], v.In[1])
		case isShift && sequences[x] != none && x.Rank() == 2 && !slices.Contains(s.items, x):
			sequences[v] = addShift(g, sequences[x], offset())
		case v.Is("Split") && sequences[v.In[1]] != none && v.Rank() == 2 && v.Axis(append(v.In[0].Numbers(), 0)[0]) == 1 && !slices.Contains(s.items, v.In[1]):
			for i, part := range g.Split(sequences[v.In[1]], 2, n.Outputs()) {
				sequences[n.Out(i)] = part
			}
		}
	}
	for _, item := range s.items {
		delete(sequences, item)
	}
	return sequences
}

func unroll(g *ir.Graph, s *scan, hoisted map[ir.Value]ir.Value) {
	rows := map[ir.Value][]ir.Value{}
	for _, item := range s.items {
		rows[item] = g.Unpack(item.Sequence(), 0)
	}
	for v, sequence := range hoisted {
		rows[v] = g.Unpack(sequence, 0)
	}
	var steps [][]ir.Value
	for step := range int(s.steps.Size()) {
		with := map[ir.Value]ir.Value{}
		for v := range rows {
			with[v] = rows[v][step]
		}
		for _, counter := range s.counters {
			with[counter] = g.Add("Cast", graphdef.Attrs{"DstT": graphdef.Type(counter.DType())}, g.Int(step))
		}
		for k, i := range s.states {
			if with[s.Vars[i]] = s.Init[i]; step > 0 {
				with[s.Vars[i]] = steps[step-1][k]
			}
		}
		steps = append(steps, g.Substitute(with, s.results()...))
	}
	s.finish(g,
		func(k int) ir.Value { return steps[len(steps)-1][k] },
		func(k int) ir.Value {
			return g.Op("Pack", lists.Map(steps, func(results []ir.Value) ir.Value { return results[k] })...)
		})
}
