package ir

import (
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
)

// A shape rule sets the dims of a node's outputs, with unknown for a size that it
// cannot tell. It describes a run that succeeds, and need not find mistakes.
func shapeRule(n *Node) func(*Graph, *Node) {
	if sequence := n.Out(0).Sequence(); sequence.Node != nil && sequence.Rank() > 0 {
		return one(func(*Graph, Value) []Dim { return sequence.Dims()[1:] })
	}
	if len(n.In) > 0 && n.In[0].Rank() < 0 && n.Op != "Reshape" && n.Op != "EnsureShape" {
		return nil
	}
	op := n.Op
	if op == OpLayer {
		op = n.Text("op")
	}
	switch {
	case slices.Contains(Unary, op), slices.Contains(sameShapeOps, op), op == "BiasAdd":
		return one(func(_ *Graph, v Value) []Dim { return v.In[0].Dims() })
	case slices.Contains(Binary, op), op == "SelectV2":
		return one(func(g *Graph, v Value) []Dim { return g.broadcast(lists.Map(v.In, Value.Dims)...) })
	case slices.Contains(reductions, op):
		return one(reduced)
	}
	return shapeRules[op]
}

var (
	sameShapeOps = append(strings.Fields(`Softmax LogSoftmax ZerosLike OnesLike ReverseV2 Cumsum CheckNumerics ClipByValue AddN LRN
		FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3`), OpGuarded, OpLayerNorm)
	reductions = strings.Fields(`Mean Sum Max Min Prod All Any`)
	shapeRules map[string]func(*Graph, *Node)
)

func one(rule func(*Graph, Value) []Dim) func(*Graph, *Node) {
	return func(g *Graph, n *Node) { n.types[0].dims = rule(g, n.Out(0)) }
}

func init() {
	scalar := one(func(*Graph, Value) []Dim { return []Dim{} })
	shapeRules = map[string]func(*Graph, *Node){
		"Const": one(func(_ *Graph, v Value) []Dim { return lists.Map(v.Const.Shape(), Known) }),
		OpInput: one(inputDims), "EnsureShape": one(ensured), "Size": scalar, "Rank": scalar,
		"Shape": one(func(_ *Graph, v Value) []Dim { return []Dim{Known(int64(v.In[0].Rank()))} }),
		"Fill":  one(func(_ *Graph, v Value) []Dim { return v.In[0].typ().ints }), "Conv2DBackpropInput": one(convolvedBack),
		"Range": one(ranged), "Tile": one(tiled), "Pad": one(padded), "PadV2": one(padded), "MirrorPad": one(padded),
		"MatMul": one(multiplied), "BatchMatMul": one(multiplied), "BatchMatMulV2": one(multiplied), "Einsum": one(contracted),
		"Conv2D": one(windowed), "DepthwiseConv2dNative": one(windowed), "MaxPool": one(windowed), "AvgPool": one(windowed),
		"Reshape": one(reshaped), "Squeeze": one(squeezed), "ExpandDims": one(expanded), "Transpose": one(transposed),
		"ConcatV2": one(concatenated), "Pack": one(packed), "GatherV2": one(gathered), "StridedSlice": one(strided), "Slice": one(sliced),
		"ResizeBilinear": one(resized), "ResizeBicubic": one(resized), "ResizeNearestNeighbor": one(resized), "ResizeArea": one(resized),
		"Unpack": unpacked, "Split": split, "SplitV": splitUnevenly,
		"BlockLSTMV2": func(_ *Graph, n *Node) {
			for i := range n.types {
				n.types[i].dims = slices.Concat(n.In[1].Dims()[:1], n.In[2].Dims())
			}
		},
	}
}

// Text returns a string attribute.
func (n *Node) Text(attr string) string { return string(n.Attr[attr].GetS()) }

// List returns a list(int) attribute.
func (n *Node) List(attr string) []int64 { return n.Attr[attr].GetList().GetI() }

// Flag returns a bool attribute.
func (n *Node) Flag(attr string) bool { return n.Attr[attr].GetB() }

func inputDims(g *Graph, v Value) []Dim {
	if v.like.Node != nil {
		return v.like.Dims()
	}
	shape := graphdef.DecodeShape(v.Attr["shape"].GetShape())
	if shape == nil {
		return nil
	}
	dims, input := lists.Map(shape, Known), int(v.Attr["index"].GetI())
	for axis, size := range shape {
		if size >= 0 {
			continue
		}
		dims[axis] = g.dims.named("input", input, axis)
		if _, seen := g.dims.inputAxis(dims[axis]); !seen {
			g.dims.ofInputs[[]rune(dims[axis].symbols)[0]] = InputAxis{input, axis}
		}
	}
	return dims
}

func ensured(_ *Graph, v Value) []Dim {
	shape, dims := graphdef.DecodeShape(v.Attr["shape"].GetShape()), slices.Clone(v.In[0].Dims())
	if shape != nil && (dims == nil || len(dims) != len(shape)) {
		dims = append([]Dim{}, slices.Repeat([]Dim{unknown}, len(shape))...)
	}
	for axis, size := range shape {
		if size >= 0 {
			dims[axis] = Known(size)
		}
	}
	return dims
}

// SureToPass reports whether v is an EnsureShape that no call can fail.
func (v Value) SureToPass() bool {
	if !v.Is("EnsureShape") {
		return false
	}
	shape := graphdef.DecodeShape(v.Attr["shape"].GetShape())
	spec := graphdef.Spec{Shape: shape}
	return shape == nil || v.In[0].Rank() >= 0 && spec.Fits(v.In[0].Sizes())
}

// equal returns the better known of two sizes that must be equal.
func (g *Graph) equal(a, b Dim) Dim {
	if a != b && b.Size() < 0 && a.Size() < 0 {
		g.dims.merge(a, b)
	}
	if b.Size() >= 0 {
		return b
	}
	return a
}

func (g *Graph) broadcast(shapes ...[]Dim) []Dim {
	dims := []Dim{}
	for _, other := range shapes {
		if other == nil {
			return nil
		}
		dims = append(slices.Repeat([]Dim{Known(1)}, max(len(other)-len(dims), 0)), dims...)
		for i, b := range other {
			switch a := &dims[len(dims)-len(other)+i]; {
			case *a == b, b == Known(1):
			case *a == Known(1), b.Size() >= 0:
				*a = b
			case a.Size() < 0 && !g.dims.merge(*a, b):
				*a = g.dims.named("broadcast", *a, b)
			}
		}
	}
	return dims
}

// ReducedAxes returns the axes that a reduction removes, sorted, or nil.
func (v Value) ReducedAxes() []int {
	if v.In[1].Numbers() == nil || v.In[0].Rank() < 0 {
		return nil
	}
	axes := lists.Map(v.In[1].Numbers(), v.In[0].Axis)
	slices.Sort(axes)
	return axes
}

func reduced(_ *Graph, v Value) []Dim {
	axes, dims := v.ReducedAxes(), []Dim{}
	if axes == nil && v.In[0].Rank() > 0 {
		return nil
	}
	for axis, d := range v.In[0].Dims() {
		if !slices.Contains(axes, axis) {
			dims = append(dims, d)
		} else if v.Flag("keep_dims") {
			dims = append(dims, Known(1))
		}
	}
	return dims
}

func ranged(_ *Graph, v Value) []Dim {
	start, limit := v.In[0].Counts(), v.In[1].Counts()
	switch {
	case len(start) != 1 || len(limit) != 1 || !slices.Equal(v.In[2].Numbers(), []int64{1}):
	case start[0] == Known(0) && limit[0].factor >= 0:
		return limit
	case start[0].symbols == "" && limit[0].symbols == "":
		return []Dim{Known(max(limit[0].factor-start[0].factor, 0))}
	}
	return []Dim{unknown}
}

func tiled(_ *Graph, v Value) []Dim {
	dims, times := slices.Clone(v.In[0].Dims()), v.In[1].typ().ints
	for i := range dims {
		if dims[i] = unknown; len(times) == len(dims) {
			dims[i] = Product(v.In[0].Dims()[i], times[i])
		}
	}
	return dims
}

func padded(g *Graph, v Value) []Dim {
	dims, pads := slices.Clone(v.In[0].Dims()), v.In[1].Numbers()
	for i := range dims {
		if dims[i] = unknown; len(pads) == 2*len(dims) {
			dims[i] = g.sum(v.In[0].Dims()[i], Known(pads[2*i]+pads[2*i+1]))
		}
	}
	return dims
}

func multiplied(g *Graph, v Value) []Dim {
	a, b := v.In[0].Dims(), v.In[1].Dims()
	if len(a) < 2 || len(b) < 2 {
		return nil
	}
	rows, columns := a[len(a)-2], b[len(b)-1]
	if v.Flag("transpose_a") || v.Flag("adj_x") {
		rows = a[len(a)-1]
	}
	if v.Flag("transpose_b") || v.Flag("adj_y") {
		columns = b[len(b)-2]
	}
	return append(g.broadcast(a[:len(a)-2], b[:len(b)-2]), rows, columns)
}

// EinsumLabels returns the letters of each input, then of the output, or nil if there is an ellipsis.
func (v Value) EinsumLabels() []string {
	labels := strings.Split(strings.Replace(v.Text("equation"), "->", ",", 1), ",")
	if strings.Contains(v.Text("equation"), ".") || len(labels) != len(v.In)+1 {
		return nil
	}
	return labels
}

func contracted(g *Graph, v Value) []Dim {
	labels, sizes := v.EinsumLabels(), map[rune]Dim{}
	for i, in := range v.In {
		if labels == nil || in.Rank() != len(labels[i]) {
			return nil
		}
		for axis, label := range labels[i] {
			if known, ok := sizes[label]; ok {
				sizes[label] = g.equal(known, in.Dims()[axis])
			} else {
				sizes[label] = in.Dims()[axis]
			}
		}
	}
	return lists.Map([]rune(labels[len(v.In)]), func(label rune) Dim { return sizes[label] })
}

// Window returns the extent of a convolution's or a pool's window along axis 1 or 2.
func (v Value) Window(axis int) int64 {
	if sizes := v.List("ksize"); sizes != nil {
		return sizes[axis]
	}
	return (v.In[1].Size(axis-1)-1)*v.List("dilations")[axis] + 1
}

func windowed(g *Graph, v Value) []Dim {
	dims, isPool := slices.Clone(v.In[0].Dims()), v.List("ksize") != nil
	if len(dims) != 4 || v.Text("data_format") != "NHWC" || !isPool && (v.In[1].Rank() != 4 || v.In[1].Elements() < 0) ||
		isPool && v.List("ksize")[0]*v.List("ksize")[3] != 1 {
		return nil
	}
	for axis := 1; axis <= 2; axis++ {
		stride, growth := v.List("strides")[axis], int64(0) // the size is ceil((size + growth) / stride)
		if v.Text("padding") != "SAME" {
			growth = 1 - v.Window(axis)
		}
		if pads := v.List("explicit_paddings"); v.Text("padding") == "EXPLICIT" {
			growth += pads[2*axis] + pads[2*axis+1]
		}
		if size := dims[axis].Size(); size >= 0 {
			dims[axis] = Known(max(size+growth+stride-1, 0) / stride)
		} else if growth != 0 || stride != 1 {
			dims[axis] = g.dims.windowed(window{dims[axis], growth, stride})
		}
	}
	if !isPool {
		dims[3] = v.In[1].Dims()[3]
	}
	if v.Is("DepthwiseConv2dNative") || v.Text("op") == "DepthwiseConv2dNative" {
		dims[3] = Product(v.In[1].Dims()[2:]...)
	}
	return dims
}

func resized(_ *Graph, v Value) []Dim {
	dims, size := v.In[0].Dims(), v.In[1].typ().ints
	if len(dims) != 4 {
		return nil
	}
	if len(size) != 2 {
		size = []Dim{unknown, unknown}
	}
	return []Dim{dims[0], size[0], size[1], dims[3]}
}

// convolvedBack leaves out the form that is given only a height and a width.
func convolvedBack(_ *Graph, v Value) []Dim {
	if dims := v.In[0].typ().ints; len(dims) == 4 {
		return dims
	}
	return nil
}
