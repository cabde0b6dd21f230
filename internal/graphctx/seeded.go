package graphctx

import (
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/internal/variables"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// A seeded random op keeps its place in its sequence inside its kernel, where a
// move cannot reach it. These have stateless twins that give the same numbers
// from the same Philox key and counter, which a variable can hold.
var statelessTwins = map[string]string{
	"RandomUniform": "StatelessRandomUniformV2", "RandomUniformInt": "StatelessRandomUniformIntV2",
	"RandomStandardNormal": "StatelessRandomNormalV2", "TruncatedNormal": "StatelessTruncatedNormalV2",
}

// replaceSeededOps leaves those in functions, since each call has its own sequence.
func (a *adapter) replaceSeededOps() {
	for _, node := range a.def.Node {
		if twin, ok := statelessTwins[node.Op]; ok && !isUnseeded(node) {
			a.replaceSeeded(node, twin)
		}
	}
}

func (a *adapter) replaceSeeded(node *tfpb.NodeDef, twin string) {
	type attrs = graphdef.Attrs
	n, shape, shapeType := a.added, node.Input[0], node.Attr["T"]
	int32s, int64s, uint64s := graphdef.Type(tensor.Int32), graphdef.Type(tensor.Int64), graphdef.Type(tensor.Uint64)
	// In a loop or a branch, a node with no inputs needs one that is there too.
	beside := func(name string) string {
		n.Last().Input = []string{"^" + graphdef.ParseEndpoint(shape).Node}
		return name
	}
	shape = n.Add("Identity", attrs{"T": shapeType}, node.Input[0])
	n.Last().Input = append(n.Last().Input, controlsOf(node)...)
	constant := func(values ...int32) string { return beside(n.Const(tensor.Vector(values))) }

	state := attrs{"dtype": int64s, "shape": graphdef.Shape(tensor.Shape{3}), "shared_name": graphdef.String(a.privateName("seed/" + node.Name))}
	declare := func() string { // each device has variables of its own, so both declarations name one
		name := n.Add("VarHandleOp", state)
		n.Last().Device, _ = graphdef.CPUFor(node)
		return name
	}
	handle := declare()
	v := variables.DeclaredBy(n.Last())
	v.Device = n.Last().Device
	a.member.cleanup.Add(n, handle, n.Last())
	a.seeds[v] = tensor.Vector([]int64{0, node.Attr["seed2"].GetI(), node.Attr["seed"].GetI()}) // the counter, then the key

	philox := beside(n.Const(tensor.Scalar[int32](1)))
	size := n.Add("Prod", attrs{"T": int64s, "Tidx": int32s}, n.Add("Cast", attrs{"SrcT": shapeType, "DstT": int64s}, shape), constant(0))
	skipped := n.Add("Bitcast", attrs{"T": int64s, "type": uint64s}, size)
	before := n.Add("RngReadAndSkip", nil, beside(declare()), philox, skipped)
	slice := func(from, size int32) string {
		part := n.Add("Slice", attrs{"T": int64s, "Index": int32s}, before, constant(from), constant(size))
		return n.Add("Bitcast", attrs{"T": int64s, "type": uint64s}, part)
	}
	dtype := node.Attr["dtype"]
	if node.Op == "RandomUniformInt" {
		dtype = node.Attr["Tout"]
	}
	node.Op, node.Attr = twin, attrs{"dtype": dtype, "Tshape": shapeType}
	node.Input = append([]string{shape, slice(2, 1), slice(0, 2), philox}, node.Input[1:]...)
}

func controlsOf(node *tfpb.NodeDef) (inputs []string) {
	_, controls := graphdef.SplitInputs(node.Input)
	for _, control := range controls {
		inputs = append(inputs, "^"+control)
	}
	return inputs
}
