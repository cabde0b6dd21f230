package passes

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/optimize/ir"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// simplify folds the arithmetic on shapes, and drops ops that move no element.
func simplify(g *ir.Graph, v ir.Value) ir.Value {
	if numbers := v.Numbers(); numbers != nil && v.Outputs() == 1 && v.Rank() >= 0 && v.Rank() <= 1 {
		t, _ := tensor.FromSlice(numbers, v.Sizes()) // there is one for each element
		t, _ = tensor.Cast(t, v.DType())
		return g.Const(t)
	}
	switch {
	case v.Is("Reshape", "Squeeze", "ExpandDims"):
		return simplifyReshape(g, v)
	case v.Is("Transpose"):
		return simplifyTranspose(g, v)
	case v.Is("StridedSlice"):
		return simplifySlice(g, v)
	case v.Is("BatchMatMulV2"):
		return absorbTranspose(g, v)
	case v.Is("Cast") && v.DType() == v.In[0].DType(),
		v.Is("Tile", "BroadcastTo") && v.SameShape(v.In[0]),
		v.SureToPass(),
		v.Is("Mul", "RealDiv") && isScalar(v.In[1], 1) && v.SameShape(v.In[0]):
		return v.In[0]
	case v.Is("Pack") && v.In[0].Is("Unpack") && slices.Equal(v.In, v.In[0].All()) && proto.Equal(v.Attr["axis"], v.In[0].Attr["axis"]) &&
		v.SameShape(v.In[0].In[0]): // else Unpack checks the size
		return v.In[0].In[0]
	}
	return none
}

func simplifyReshape(g *ir.Graph, v ir.Value) ir.Value {
	if !keepsElements(v) {
		return none
	}
	if v.SameShape(v.In[0]) {
		return v.In[0]
	}
	source, isSecond := reshapeSource(v.In[0])
	if !isSecond {
		source = v.In[0]
	}
	if v.Is("Reshape") && isSecond {
		return g.Op("Reshape", source, spelledOut(g, v))
	}
	if !isSecond && (!v.Is("Reshape") || v.In[1].Fixed || isFromInputs(v.In[1]) && len(freeSizes(v)) > 1) {
		return none
	}
	if shape := g.ShapeFor(v.Dims()); shape != none && (isSecond || shape.Fixed || !isFromInputs(v.In[1])) {
		return g.Op("Reshape", source, shape)
	}
	return none
}

// spelledOut returns a Reshape's shape with its -1 taken from its input's sizes, if it can. On an empty
// batch, a -1 comes out wrong once the input is another reshape's. Only a portable graph is given one.
func spelledOut(g *ir.Graph, v ir.Value) ir.Value {
	shape := v.In[1]
	if !g.Portable || !shape.Is("Pack") || shape.Fixed || len(shape.In) != v.Rank() {
		return shape
	}
	for i, size := range shape.In {
		if axis := int64(slices.Index(v.In[0].Dims(), v.Dims()[i])); axis >= 0 && slices.Equal(size.Numbers(), []int64{-1}) {
			sizes := slices.Clone(shape.In)
			sizes[i] = g.Add("StridedSlice", graphdef.Attrs{"shrink_axis_mask": graphdef.Int(1)}, g.Op("Shape", v.In[0]), g.Ints(axis), g.Ints(axis+1), g.Ints(1))
			if sizes[i].DType() == size.DType() {
				return g.Like(shape, sizes...)
			}
		}
	}
	return shape
}

func freeSizes(v ir.Value) []int64 {
	return slices.DeleteFunc(v.Sizes(), func(size int64) bool { return size >= 0 })
}

// isFromInputs reports whether a shape is as plain as those of ShapeFor.
func isFromInputs(v ir.Value) bool {
	if v.Is("Pack", "Unpack", "Mul") {
		return !slices.ContainsFunc(v.In, func(in ir.Value) bool { return !isFromInputs(in) })
	}
	return v.Fixed || v.Is("Shape") && v.In[0].Is(ir.OpInput)
}

// asReshape replaces an op that keeps every element in its order.
func asReshape(g *ir.Graph, v ir.Value) ir.Value {
	if v.SameShape(v.In[0]) {
		return v.In[0]
	}
	if shape := g.ShapeFor(v.Dims()); shape != none {
		return g.Op("Reshape", v.In[0], shape)
	}
	return none
}

func simplifyTranspose(g *ir.Graph, v ir.Value) ir.Value {
	x, order := v.In[0], v.In[1].Numbers()
	if order == nil || v.Rank() < 0 {
		return none
	}
	if inner := x.In; x.Is("Transpose") && inner[1].Numbers() != nil {
		return g.Transpose(inner[0], lists.Map(order, func(axis int64) int64 { return inner[1].Numbers()[axis] })...)
	}
	if slices.IsSorted(slices.DeleteFunc(order, func(axis int64) bool { return x.Size(int(axis)) == 1 })) {
		return asReshape(g, v)
	}
	return none
}

func simplifySlice(g *ir.Graph, v ir.Value) ir.Value {
	parts, x := v.Slices(), v.In[0]
	if parts == nil || v.Rank() < 0 {
		return none
	}
	if keepsElements(v) && !slices.ContainsFunc(parts, func(s ir.Slice) bool { return !s.New && (s.Step != 1 || s.Start != 0) }) {
		return asReshape(g, v)
	}
	if axis, at, ok := takesOne(v); ok && x.Is("Pack") && x.Axis(x.Attr["axis"].GetI()) == axis && at >= 0 && int(at) < len(x.In) {
		return x.In[at]
	}
	return none
}

// takesOne matches x[:, at], on any axis. at is -1 if it is counted from an unknown end.
func takesOne(v ir.Value) (axis int, at int64, ok bool) {
	parts := v.Slices()
	axis = slices.IndexFunc(parts, func(s ir.Slice) bool { return !s.Whole })
	if axis < 0 || !parts[axis].Removed || slices.ContainsFunc(parts[axis+1:], func(s ir.Slice) bool { return !s.Whole }) {
		return 0, 0, false
	}
	return axis, parts[axis].Start, true
}

// absorbTranspose has a batched product swap the last two axes of an operand itself.
func absorbTranspose(g *ir.Graph, v ir.Value) ir.Value {
	for i, flag := range []string{"adj_x", "adj_y"} {
		in := v.In[i]
		if !in.Is("Transpose") || !isFloat(in) || in.Fixed || !in.Private() {
			continue
		}
		order, last := in.In[1].Numbers(), in.Rank()-1
		if len(order) < 2 || order[last-1] != int64(last) {
			continue
		}
		order[last-1], order[last] = order[last], order[last-1]
		attrs, inputs := maps.Clone(v.Attr), slices.Clone(v.In)
		attrs[flag], inputs[i] = graphdef.Bool(!v.Flag(flag)), g.Transpose(in.In[0], order...)
		return g.Add(v.Op, attrs, inputs...)
	}
	return none
}
