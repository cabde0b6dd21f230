package passes

import (
	"math"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/optimize/ir"
)

// foldAffine folds batch normalisation, and any other scale or shift of each
// channel, into the weights next to it.
func foldAffine(g *ir.Graph, v ir.Value) ir.Value {
	if v.Is("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3") {
		return expandBatchNorm(g, v)
	}
	if x, factor, ok := asScale(g, v); ok && x.Private() {
		return foldScale(g, x, factor)
	}
	if x, offset, ok := asShift(g, v); ok && x.Private() {
		return foldShift(g, x, offset)
	}
	if isLinear(v) && v.In[0].Private() {
		return foldIntoNext(g, v)
	}
	return none
}

func expandBatchNorm(g *ir.Graph, v ir.Value) ir.Value {
	x, scale, shift, mean, variance := v.In[0], v.In[1], v.In[2], v.In[3], v.In[4]
	if v.Flag("is_training") || v.Text("data_format") != "NHWC" || slices.ContainsFunc(v.In[1:], func(c ir.Value) bool { return !isPerChannel(c, x) }) {
		return none
	}
	// Elsewhere, the one fused op is faster than two.
	feedsLinear := slices.ContainsFunc(v.Users(), func(n *ir.Node) bool { return n.Outputs() > 0 && isLinear(n.Out(0)) })
	if !absorbsScale(g, x) && (!feedsLinear || !hasModestMean(v)) {
		return none
	}
	factor := g.Op("Mul", scale, g.Op("Rsqrt", g.Op("AddV2", variance, g.Float(v.Attr["epsilon"].GetF()))))
	return g.Op("BiasAdd", g.Op("Mul", x, factor), g.Op("Sub", shift, g.Op("Mul", mean, factor)))
}

// hasModestMean reports whether a batch normalisation's mean is within a few deviations of 0.
func hasModestMean(norm ir.Value) bool {
	epsilon := float64(norm.Attr["epsilon"].GetF())
	return norm.In[3].Floats() != nil && slices.EqualFunc(norm.In[3].Floats(), norm.In[4].Floats(), func(mean, variance float32) bool {
		return math.Abs(float64(mean)) <= maxShift*math.Sqrt(float64(variance)+epsilon)
	})
}

// absorbsScale reports whether scaling x can be done to constants.
func absorbsScale(g *ir.Graph, x ir.Value) bool {
	if !x.Private() {
		return false
	}
	if inner, _, ok := asShift(g, x); ok {
		return absorbsScale(g, inner)
	}
	_, _, isScale := asScale(g, x)
	return isScale || isLinear(x) || x.Is(ir.OpLayerNorm)
}

func addShift(g *ir.Graph, x, offset ir.Value) ir.Value {
	if x.Rank() < 2 {
		return g.Op("AddV2", x, channels(g, offset, x.Size(-1)))
	}
	return g.Op("BiasAdd", x, channels(g, offset, x.Size(-1)))
}

// foldScale returns x * factor with no new work, or none.
func foldScale(g *ir.Graph, x ir.Value, factor func() ir.Value) ir.Value {
	n := x.Size(-1)
	times := func(c ir.Value) ir.Value { return g.Op("Mul", channels(g, c, n), channels(g, factor(), n)) }
	if inner, first, ok := asScale(g, x); ok {
		return g.Op("Mul", inner, times(first()))
	}
	if inner, offset, ok := asShift(g, x); ok && absorbsScale(g, x) {
		return addShift(g, g.Op("Mul", inner, channels(g, factor(), n)), times(offset()))
	}
	switch {
	case x.Is(ir.OpLayerNorm):
		return g.Like(x, x.In[0], times(x.In[1]), times(x.In[2]))
	case isLinear(x) && x.Is("DepthwiseConv2dNative"):
		return g.Like(x, x.In[0], g.Op("Mul", x.In[1], g.Reshape(channels(g, factor(), n), x.In[1].Sizes()[2:]...)))
	case isLinear(x):
		return g.Like(x, x.In[0], g.Op("Mul", x.In[1], channels(g, factor(), n)))
	}
	return none
}

func foldShift(g *ir.Graph, x ir.Value, offset func() ir.Value) ir.Value {
	n := x.Size(-1)
	plus := func(c ir.Value) ir.Value { return g.Op("AddV2", channels(g, c, n), channels(g, offset(), n)) }
	if inner, first, ok := asShift(g, x); ok && (absorbsScale(g, x) || isModest(first())) {
		return addShift(g, inner, plus(first()))
	}
	if x.Is(ir.OpLayerNorm) {
		return g.Like(x, x.In[0], x.In[1], plus(x.In[2]))
	}
	return none
}

// maxShift bounds a shift that is put off until after a product. A large one, as
// when a mean is taken from raw features, must come first, or digits are lost.
const maxShift = 16

func isModest(shift ir.Value) bool {
	if shift.Is("Neg") {
		shift = shift.In[0]
	}
	return shift.Floats() != nil && !slices.ContainsFunc(shift.Floats(), func(v float32) bool { return !(math.Abs(float64(v)) <= maxShift) })
}

// foldIntoNext folds a scale or a shift of a layer's input into that layer.
func foldIntoNext(g *ir.Graph, v ir.Value) ir.Value {
	in, w := v.In[0], v.In[1]
	perInput := func(c ir.Value) ir.Value { return g.Op("Mul", w, g.Reshape(channels(g, c, in.Size(-1)), -1, 1)) }
	if x, factor, ok := asScale(g, in); ok {
		return g.Like(v, x, perInput(factor()))
	}
	// Padding is not shifted, so a layer that has some would change at its edges.
	pads := !v.Is("MatMul") && v.Text("padding") != "VALID" && (v.Text("padding") != "SAME" || v.Window(1)*v.Window(2) > 1)
	x, offset, ok := asShift(g, in)
	if !ok || pads || !isModest(offset()) {
		return none
	}
	// A mean is taken from raw features exactly, and the weights may enlarge what is left
	// a million times. After a scale, the model has rounded as much itself.
	if _, _, isScaled := asScale(g, x); !isScaled {
		return none
	}
	summed := map[string][]int64{"MatMul": {0}, "Conv2D": {0, 1, 2}, "DepthwiseConv2dNative": {0, 1}}[v.Op]
	return addShift(g, g.Like(v, x, w), g.Reshape(g.Op("Sum", perInput(offset()), g.Ints(summed...)), -1))
}
