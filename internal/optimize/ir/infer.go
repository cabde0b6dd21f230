package ir

import (
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// The fused ops, which package kernels turns into TensorFlow's.
const (
	// OpLayer is the op in the attribute "op" on an input and a weight, plus a bias,
	// plus a fourth input if there is one, through the attribute "activation".
	OpLayer     = "Layer"
	OpLayerNorm = "LayerNorm" // of an input, with a scale, a shift and the attribute "epsilon"
	OpSwish     = "Swish"
	OpGelu      = "Gelu"
	OpGeluTanh  = "GeluTanh"
)

func isFused(op string) bool {
	return slices.Contains([]string{OpLayer, OpLayerNorm, OpSwish, OpGelu, OpGeluTanh}, op)
}

// Unary and Binary list the ops that work on each element alone.
var (
	Unary = append(strings.Fields(`Abs Cast Ceil Cos Elu Erf Erfc Exp Floor LeakyRelu Log Log1p LogicalNot Neg Reciprocal Relu Relu6
		Round Rsqrt Selu Sigmoid Sign Sin Softplus Softsign Sqrt Square Tanh`), OpSwish, OpGelu, OpGeluTanh)
	Binary = strings.Fields(`AddV2 BiasAdd DivNoNan Equal FloorDiv FloorMod Greater GreaterEqual Less LessEqual LogicalAnd LogicalOr
		Maximum Minimum Mul NotEqual Pow RealDiv SquaredDifference Sub`)
)

// Infer works out every type again, from what rewrites have made known.
func (g *Graph) Infer() {
	nodes := append(slices.Clone(g.Inputs), g.Nodes()...)
	for merged := -1; merged != len(g.dims.merged); {
		merged = len(g.dims.merged)
		for _, n := range nodes {
			g.infer(n)
		}
	}
}

func (g *Graph) infer(n *Node) {
	n.types = lists.Map(dtypesOf(n), func(dt tensor.DType) Type { return Type{dtype: dt} })
	if len(n.types) == 0 {
		return
	}
	if rule := shapeRule(n); rule != nil {
		rule(g, n)
	}
	for i := range n.types {
		g.complete(n, i)
	}
	if first := &n.types[0]; first.ints == nil && (first.dtype == tensor.Int32 || first.dtype == tensor.Int64) {
		first.ints = g.intsOf(n.Out(0))
	}
	n.Fixed = n.Op == "Const" || isFoldable(n)
}

// complete fills in what no rule could: the rank from the model's own hints, and sizes with new symbols.
func (g *Graph) complete(n *Node, i int) {
	t := &n.types[i]
	if t.dims = slices.Clone(t.dims); t.dims == nil && n.hint(i) != nil {
		t.dims = append([]Dim{}, slices.Repeat([]Dim{unknown}, len(n.hint(i)))...)
	}
	for axis, d := range t.dims {
		if d == unknown {
			t.dims[axis] = g.dims.named("output", n.ID, i, axis)
		}
	}
}

// hint returns nil if the model does not give an output's rank.
func (n *Node) hint(i int) tensor.Shape {
	if i >= len(n.hints) {
		return nil
	}
	return graphdef.DecodeShape(n.hints[i])
}

func dtypesOf(n *Node) (dtypes []tensor.DType) {
	op := n.Op
	switch {
	case op == "Const":
		return []tensor.DType{n.Const.DType()}
	case op == OpInput:
		return []tensor.DType{tensor.DType(n.Attr["dtype"].GetType())}
	case op == OpGuarded || isFused(op):
		return []tensor.DType{n.In[0].DType()}
	case op == OpBranch || op == OpExternal:
		op = n.Real
	}
	known, ok := graphdef.LookupOp(op)
	if !ok {
		return nil
	}
	for _, arg := range known.Def.OutputArg {
		length, _ := graphdef.ArgLength(arg, n.Attr)
		for i := range length {
			dtypes = append(dtypes, dtypeOf(arg, n.Attr, i))
		}
	}
	return dtypes
}

func dtypeOf(arg *tfpb.OpDef_ArgDef, attrs graphdef.Attrs, i int) tensor.DType {
	switch {
	case arg.TypeListAttr != "":
		return tensor.DType(attrs[arg.TypeListAttr].GetList().GetType()[i])
	case arg.TypeAttr != "":
		return tensor.DType(attrs[arg.TypeAttr].GetType())
	}
	return tensor.DType(arg.Type)
}

// isFoldable leaves out a node that would make a large constant from small ones.
func isFoldable(n *Node) bool {
	op, ok := graphdef.LookupOp(n.Op)
	if !ok || isFused(n.Op) || op.TouchesState() || op.Kind != graphdef.Computes || len(n.In) == 0 || len(n.After) > 0 {
		return false
	}
	room := int64(1 << 16)
	for _, in := range n.In {
		if !in.Fixed {
			return false
		}
		room += 4 * max(in.Elements(), 0)
	}
	return !slices.ContainsFunc(n.All(), func(v Value) bool { return v.DType().Size() == 0 || v.Elements() > room })
}

// maxInts is the most elements of an integer tensor that are followed one by one.
const maxInts = 16

// intsOf follows the arithmetic that graphs do on shapes.
func (g *Graph) intsOf(v Value) []Dim {
	if v.Is("Const") {
		if native.KeptOf(v.Const) != nil || v.Const.NumElements() > maxInts {
			return nil
		}
		wide, _ := tensor.Cast(v.Const, tensor.Int64)
		values, _ := tensor.Values[int64](wide)
		return lists.Map(values, Known)
	}
	if v.Rank() < 0 || v.Rank() > 1 || v.Elements() < 0 || v.Elements() > maxInts {
		return nil
	}
	ints := g.computeInts(v, lists.Map(v.In, func(in Value) []Dim {
		if ints := in.typ().ints; ints != nil || in.Elements() < 0 || in.Elements() > maxInts {
			return ints
		}
		return append([]Dim{}, slices.Repeat([]Dim{unknown}, int(in.Elements()))...)
	}))
	if int64(len(ints)) != v.Elements() {
		return nil
	}
	return ints
}

func (g *Graph) computeInts(v Value, in [][]Dim) []Dim {
	switch {
	case v.Is("Shape"):
		return v.In[0].Dims()
	case v.Is("Size") && v.In[0].Rank() >= 0:
		return []Dim{Product(v.In[0].Dims()...)}
	case v.Is("Rank") && v.In[0].Rank() >= 0:
		return []Dim{Known(int64(v.In[0].Rank()))}
	case len(in) == 0 || slices.ContainsFunc(in, func(ints []Dim) bool { return ints == nil }):
		return nil
	case v.Is("Cast") && v.DType() == tensor.Int32 && slices.ContainsFunc(in[0], func(d Dim) bool { return int64(int32(d.factor)) != d.factor }):
		return nil
	case v.Is("Reshape", "Squeeze", "ExpandDims", "Cast", "EnsureShape", OpGuarded), v.Is("Max", "Min") && len(in[0]) == 1:
		return in[0]
	case v.Is("Pack"):
		return append([]Dim{}, slices.Concat(in...)...)
	case v.Is("ConcatV2"):
		return append([]Dim{}, slices.Concat(in[:len(in)-1]...)...)
	case v.Is("Prod") && v.In[0].Rank() == 1 && len(in[1]) == 1:
		return []Dim{Product(in[0]...)}
	case v.Is("Range") && v.In[0].Numbers() != nil && v.In[2].Numbers() != nil:
		ints := make([]Dim, v.Elements())
		for i := range ints {
			ints[i] = Known(in[0][0].factor + int64(i)*in[2][0].factor)
		}
		return ints
	case v.Is("GatherV2", "StridedSlice", "Slice") && v.In[0].Rank() == 1:
		return pick(in[0], positionsOf(v))
	case v.Is(Binary...):
		return g.combineInts(v, in[0], in[1])
	}
	return nil
}

// positionsOf returns which elements of a vector an op takes, or nil.
func positionsOf(v Value) (positions []int64) {
	var start, step int64
	switch parts := v.Slices(); {
	case v.Is("GatherV2"):
		return v.In[1].Numbers()
	case v.Is("Slice") && len(v.In[1].Numbers()) == 1:
		start, step = v.In[1].Numbers()[0], 1
	case len(parts) != 1 || parts[0].Start < 0:
		return nil
	default:
		start, step = parts[0].Start, parts[0].Step
	}
	positions = []int64{}
	for i := range v.Elements() {
		positions = append(positions, start+i*step)
	}
	return positions
}

func pick(ints []Dim, positions []int64) []Dim {
	if positions == nil || slices.ContainsFunc(positions, func(i int64) bool { return i < 0 || i >= int64(len(ints)) }) {
		return nil
	}
	return lists.Map(positions, func(i int64) Dim { return ints[i] })
}

func (g *Graph) combineInts(v Value, left, right []Dim) []Dim {
	ints := make([]Dim, v.Elements())
	for i := range ints {
		ints[i] = g.combine(v.Op, left[i%len(left)], right[i%len(right)])
		if d := ints[i]; int64(int32(d.factor)) != d.factor || d.symbols != "" && d.factor < 0 {
			ints[i] = unknown
		}
	}
	return ints
}

// combine keeps to the rule that a Dim with symbols is never negative.
func (g *Graph) combine(op string, a, b Dim) Dim {
	numbers, sizes := a.symbols == "" && b.symbols == "", a.factor >= 0 && b.factor >= 0
	switch {
	case a == unknown || b == unknown:
	case op == "Mul":
		return Product(a, b)
	case op == "AddV2" && (numbers || sizes):
		return g.sum(a, b)
	case op == "Sub" && (numbers || b == Known(0)):
		return Dim{a.factor - b.factor, a.symbols}
	case op == "FloorDiv" && numbers && sizes && b.factor > 0:
		return Known(a.factor / b.factor)
	case op == "FloorDiv" && b.Size() > 0:
		quotient, _ := a.over(b)
		return quotient
	case op == "Maximum" && numbers:
		return Known(max(a.factor, b.factor))
	case op == "Minimum" && numbers:
		return Known(min(a.factor, b.factor))
	case (op == "Maximum" || op == "Minimum") && a == b, op == "Maximum" && b == Known(1) && g.AssumePositive(a):
		return a
	case op == "Maximum" && a == Known(1) && g.AssumePositive(b):
		return b
	}
	return unknown
}

func (g *Graph) sum(a, b Dim) Dim {
	switch {
	case a == unknown || b == unknown:
		return unknown
	case a.symbols == b.symbols || b == Known(0):
		return Dim{a.factor + b.factor, a.symbols}
	case a == Known(0):
		return b
	case a.symbols > b.symbols:
		a, b = b, a
	}
	if a.symbols == "" {
		return g.dims.windowed(window{b, a.factor, 1})
	}
	return g.dims.named("sum", a, b)
}
