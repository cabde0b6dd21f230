package passes

import (
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/optimize/ir"
)

// sinkReshape does an op on each element, or each row, before a reshape and not
// after it. Reshapes then meet and cancel, and a transformer stays a matrix throughout.
func sinkReshape(g *ir.Graph, v ir.Value) ir.Value {
	if !v.Is(ir.Unary...) && !v.Is("AddV2", "BiasAdd", "Sub", "Mul", "RealDiv", ir.OpLayerNorm) || !isFloat(v) || v.Text("data_format") == "NCHW" {
		return none
	}
	for i, reshaped := range v.In {
		source, ok := reshapeSource(reshaped)
		if !ok || reshaped.Fixed || !v.SameShape(reshaped) || source.Size(-1) < 1 || !followsLinear(source) {
			continue
		}
		inputs := slices.Clone(v.In)
		for j, in := range inputs {
			if inputs[j] = source; j != i {
				inputs[j] = beforeReshape(g, in, reshaped, source)
			}
		}
		if slices.Contains(inputs, none) || v.Is(ir.OpLayerNorm) && source.Size(-1) != v.Size(-1) {
			continue
		}
		return g.Like(reshaped, append([]ir.Value{g.Like(v, inputs...)}, reshaped.In[1:]...)...)
	}
	return none
}

// followsLinear reports whether a value is a product or a convolution, or comes from one element by element.
func followsLinear(v ir.Value) bool {
	for range maxFormula {
		if v.Is("MatMul", "Conv2D", "DepthwiseConv2dNative", ir.OpLayerNorm) {
			return true
		}
		i := slices.IndexFunc(v.In, func(in ir.Value) bool { return !in.Fixed && !in.Is("Reshape") && in.SameShape(v) })
		if i < 0 || !v.Is(ir.Unary...) && !v.Is(ir.Binary...) {
			return false
		}
		v = v.In[i]
	}
	return false
}

// beforeReshape returns the other operand of an op on reshaped, as it must be for source.
func beforeReshape(g *ir.Graph, other, reshaped, source ir.Value) ir.Value {
	width := source.Size(-1)
	switch {
	case other.SameShape(reshaped) && !other.Fixed && source.Rank() == 2:
		return g.Reshape(other, -1, width)
	case other.SameShape(reshaped) && !other.Fixed:
		return g.ReshapeLike(other, source, source.Rank()-1, width)
	case !other.Fixed || other.Rank() < 0:
		return none
	case other.Elements() == 1:
		return g.Reshape(other, 1)
	}
	// A constant may span the axes into which the last one was cut, as attention's heads are.
	sizes := other.Sizes()
	for len(sizes) > 0 && sizes[0] == 1 {
		sizes = sizes[1:]
	}
	if other.Elements() != width || !slices.Equal(sizes, reshaped.Sizes()[reshaped.Rank()-len(sizes):]) {
		return none
	}
	return channels(g, other, width)
}
