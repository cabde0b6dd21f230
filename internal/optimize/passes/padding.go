package passes

import (
	"maps"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/optimize/ir"
)

// foldPadding has a convolution or a pool pad with zeros itself, and not copy its input first.
func foldPadding(g *ir.Graph, v ir.Value) ir.Value {
	if !v.Is("Conv2D", "DepthwiseConv2dNative", "MaxPool") || v.Text("padding") != "VALID" || v.Rank() != 4 || v.Text("data_format") != "NHWC" {
		return none
	}
	pad := v.In[0]
	if !pad.Is("Pad") && !(pad.Is("PadV2") && isScalar(pad.In[2], 0)) {
		return none
	}
	x, sizes := pad.In[0], pad.In[1].Numbers()
	if len(sizes) != 8 || x.Rank() != 4 || slices.Min(sizes) < 0 || sizes[0]+sizes[1]+sizes[6]+sizes[7] > 0 {
		return none
	}
	// A pool pads with minus infinity. That is the same if no element is below 0, and each window has one.
	if v.Is("MaxPool") && !x.Is("Relu", "Relu6") {
		return none
	}
	isSame := true
	for axis := 1; axis <= 2; axis++ {
		before, after := sizes[2*axis], sizes[2*axis+1]
		// Kernels differ on an image that is all padding.
		if max(before, after) >= v.Window(axis) || !g.AssumePositive(x.Dims()[axis]) {
			return none
		}
		isSame = isSame && padsAsSame(v, x.Size(axis), axis, before, after)
	}
	if !isSame && v.Is("DepthwiseConv2dNative") { // oneDNN has no such kernel
		return none
	}
	attrs := maps.Clone(v.Attr)
	attrs["padding"] = graphdef.String("SAME")
	if !isSame {
		attrs["padding"], attrs["explicit_paddings"] = graphdef.String("EXPLICIT"), graphdef.Ints(sizes...)
	}
	return g.Add(v.Op, attrs, append([]ir.Value{x}, v.In[1:]...)...)
}

// padsAsSame reports whether SAME, which more kernels support, reads the same elements.
func padsAsSame(v ir.Value, size int64, axis int, before, after int64) bool {
	stride, window := v.List("strides")[axis], v.Window(axis)
	if stride == 1 {
		return before == (window-1)/2 && before+after == window-1
	}
	outputs := (size + stride - 1) / stride
	return size > 0 && outputs == v.Size(axis) && before == max((outputs-1)*stride+window-size, 0)/2
}
