package passes

import (
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/optimize/ir"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// lstmCell is one step of an LSTM:
//
//	i, f, g, o = split(x·inputWeights + h·stateWeights + bias)
//	c' = sigmoid(f + forgetBias)·c + sigmoid(i)·tanh(g)
//	h' = sigmoid(o)·tanh(c')
type lstmCell struct {
	x, h, c, nextH, nextC      ir.Value
	gates                      [4]ir.Value // i, f, g and o, as outputs of the split
	forgetBias                 ir.Value
	inputWeights, stateWeights ir.Value
	biases                     []ir.Value
}

// fuseLSTM replaces a loop that does nothing but that with BlockLSTMV2.
func fuseLSTM(g *ir.Graph, s *scan) bool {
	for _, h := range s.states {
		for _, c := range s.states {
			cell := &lstmCell{h: s.Vars[h], c: s.Vars[c], nextH: s.Next[h], nextC: s.Next[c]}
			isOther := func(v ir.Value) bool { return v != cell.nextH && v != cell.nextC }
			if !slices.ContainsFunc(s.results(), isOther) && cell.matchGates() && cell.matchSum(g, s, cell.gates[0].In[1]) && cell.isComplete() {
				cell.replace(g, s, s.Init[h], s.Init[c])
				return true
			}
		}
	}
	return false
}

func (l *lstmCell) matchGates() bool {
	tanhC, output, ok := operands(l.nextH, "Mul", is("Tanh"))
	if !ok || tanhC.In[0] != l.nextC || !output.Is("Sigmoid") {
		return false
	}
	isC := func(v ir.Value) bool { return v == l.c }
	kept, added, ok := operands(l.nextC, "AddV2", func(v ir.Value) bool { _, _, ok := operands(v, "Mul", isC); return ok })
	_, forget, _ := operands(kept, "Mul", isC)
	candidate, input, isProduct := operands(added, "Mul", is("Tanh"))
	if !ok || !isProduct || !forget.Is("Sigmoid") || !input.Is("Sigmoid") {
		return false
	}
	l.gates = [4]ir.Value{input.In[0], forget.In[0], candidate.In[0], output.In[0]}
	if bias, gate, ok := operands(l.gates[1], "AddV2", func(v ir.Value) bool { return len(v.Floats()) == 1 && v.Rank() <= 2 }); ok {
		l.forgetBias, l.gates[1] = bias, gate
	}
	split := l.gates[0]
	return split.Is("Split") && split.Outputs() == 4 && split.Rank() == 2 && split.Axis(append(split.In[0].Numbers(), 0)[0]) == 1 &&
		!slices.ContainsFunc(l.gates[:], func(gate ir.Value) bool { return gate.Node != split.Node })
}

// matchSum takes apart what is split into gates.
func (l *lstmCell) matchSum(g *ir.Graph, s *scan, v ir.Value) bool {
	if x, offset, ok := asShift(g, v); ok {
		l.biases = append(l.biases, channels(g, offset(), v.Size(-1)))
		return l.matchSum(g, s, x)
	}
	if v.Is("AddV2") && v.In[0].SameShape(v.In[1]) {
		return l.matchSum(g, s, v.In[0]) && l.matchSum(g, s, v.In[1])
	}
	if !v.Is("MatMul") || !isLinear(v) {
		return false
	}
	in, weights := v.In[0], v.In[1]
	if !in.Is("ConcatV2") {
		return l.matchFactor(s, in, weights)
	}
	if len(in.In) != 3 || in.Axis(append(in.In[2].Numbers(), 0)[0]) != 1 || in.In[0].Size(1) < 1 || in.In[1].Size(1) < 1 {
		return false
	}
	parts := g.Add("SplitV", graphdef.Attrs{"num_split": graphdef.Int(2)}, weights, g.Ints(in.In[0].Size(1), in.In[1].Size(1)), g.Int(0)).All()
	return l.matchFactor(s, in.In[0], parts[0]) && l.matchFactor(s, in.In[1], parts[1])
}

func (l *lstmCell) matchFactor(s *scan, in, weights ir.Value) bool {
	switch {
	case in == l.h && l.stateWeights == none:
		l.stateWeights = weights
	case slices.Contains(s.items, in) && l.inputWeights == none:
		l.x, l.inputWeights = in, weights
	default:
		return false
	}
	return true
}

// isComplete also checks the shapes, since the kernel broadcasts nothing.
func (l *lstmCell) isComplete() bool {
	return l.x != none && l.stateWeights != none && l.h.SameShape(l.c) && l.h.SameShape(l.gates[0]) &&
		l.x.Rank() == 2 && l.x.Dims()[0] == l.h.Dims()[0] && l.x.Size(1) == l.inputWeights.Size(0) &&
		graphdef.HasKernel("BlockLSTMV2", tensor.Float32, "CPU")
}

func (l *lstmCell) replace(g *ir.Graph, s *scan, firstH, firstC ir.Value) {
	width := l.h.Size(1)
	bias := g.Zeros(4 * width)
	for _, b := range l.biases {
		bias = g.Op("AddV2", bias, b)
	}
	inKernelsOrder := func(v, addToForget ir.Value) ir.Value {
		parts := g.Split(v, v.Rank()-1, 4)
		ordered := make([]ir.Value, 4)
		for i, gate := range l.gates {
			ordered[i] = parts[gate.Index]
		}
		if addToForget != none {
			ordered[1] = g.Op("AddV2", ordered[1], g.Reshape(addToForget, 1))
		}
		return g.Concat(v.Rank()-1, ordered...)
	}
	weights, noPeephole := inKernelsOrder(g.Concat(0, l.inputWeights, l.stateWeights), none), g.Zeros(width)
	sequence := l.x.Sequence()
	steps := g.Add("Cast", graphdef.Attrs{"DstT": graphdef.Type(tensor.Int64)}, g.Unpack(g.Op("Shape", sequence), 0)[0])
	if s.steps.Size() > 0 {
		steps = g.Const(tensor.Scalar(s.steps.Size()))
	}
	block := g.Op("BlockLSTMV2", steps, sequence, firstC, firstH, weights, noPeephole, noPeephole, noPeephole, inKernelsOrder(bias, l.forgetBias))
	const allC, allH = 1, 6
	every := func(k int) ir.Value {
		if s.results()[k] == l.nextC {
			return block.Out(allC)
		}
		return block.Out(allH)
	}
	s.finish(g, func(k int) ir.Value {
		return g.Add("StridedSlice", graphdef.Attrs{"shrink_axis_mask": graphdef.Int(1)}, every(k), g.Ints(-1), g.Ints(0), g.Ints(1))
	}, every)
}
