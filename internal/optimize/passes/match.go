package passes

import (
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/optimize/ir"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// none is what a rule returns when it has nothing to offer.
var none ir.Value

func isFloat(v ir.Value) bool { return v.DType() == tensor.Float32 }

// operands returns the inputs of a commutative op, so that the first satisfies test.
func operands(v ir.Value, op string, test func(ir.Value) bool) (first, second ir.Value, ok bool) {
	for i := 0; v.Is(op) && i < 2; i++ {
		if test(v.In[i]) {
			return v.In[i], v.In[1-i], true
		}
	}
	return none, none, false
}

func is(ops ...string) func(ir.Value) bool { return func(v ir.Value) bool { return v.Is(ops...) } }

// onlyUser returns the first output of the one node that reads v, or none.
func onlyUser(v ir.Value) ir.Value {
	if users := v.Users(); len(users) == 1 && users[0].Outputs() > 0 {
		return users[0].Out(0)
	}
	return none
}

// isPerChannel reports whether c is fixed, and holds one number or one for each
// position along x's last axis, so that combining the two keeps x's shape.
func isPerChannel(c, x ir.Value) bool {
	return c.Fixed && !x.Fixed && isFloat(x) && x.Size(-1) > 0 && c.Rank() >= 0 && c.Rank() <= x.Rank() &&
		(c.Elements() == 1 || c.Elements() == x.Size(-1) && c.Size(-1) == x.Size(-1))
}

// channels returns a per-channel constant as a vector of n elements.
func channels(g *ir.Graph, c ir.Value, n int64) ir.Value {
	if c.Rank() != 1 {
		c = g.Reshape(c, -1)
	}
	if c.Elements() != n {
		return g.Op("Tile", c, g.Ints(n))
	}
	return c
}

func perChannelOperands(v ir.Value, op string) (x, c ir.Value, ok bool) {
	c, x, ok = operands(v, op, func(in ir.Value) bool { return in.Fixed })
	return x, c, ok && isPerChannel(c, x)
}

// asScale matches x * c for a per-channel c. factor makes c when it is wanted.
func asScale(g *ir.Graph, v ir.Value) (x ir.Value, factor func() ir.Value, ok bool) {
	if v.Is("RealDiv") && isPerChannel(v.In[1], v.In[0]) {
		return v.In[0], func() ir.Value { return g.Op("Reciprocal", v.In[1]) }, true
	}
	x, c, ok := perChannelOperands(v, "Mul")
	return x, func() ir.Value { return c }, ok
}

// asShift matches x + c for a per-channel c.
func asShift(g *ir.Graph, v ir.Value) (x ir.Value, offset func() ir.Value, ok bool) {
	if (v.Is("Sub") || v.Is("BiasAdd") && v.Text("data_format") == "NHWC") && isPerChannel(v.In[1], v.In[0]) {
		if v.Is("Sub") {
			return v.In[0], func() ir.Value { return g.Op("Neg", v.In[1]) }, true
		}
		return v.In[0], func() ir.Value { return v.In[1] }, true
	}
	x, c, ok := perChannelOperands(v, "AddV2")
	return x, func() ir.Value { return c }, ok
}

// isLinear reports whether v is a product or a convolution of an input with fixed
// weights, whose last axis is the output's channels.
func isLinear(v ir.Value) bool {
	if !v.Is("MatMul", "Conv2D", "DepthwiseConv2dNative") || !isFloat(v) || v.Fixed || !v.In[1].Fixed || v.In[1].Elements() <= 0 || v.Rank() < 0 {
		return false
	}
	return v.Is("MatMul") && !v.Flag("transpose_a") && !v.Flag("transpose_b") ||
		v.Text("data_format") == "NHWC" && v.In[0].Size(-1) == v.In[1].Size(2) // a grouped convolution has more
}

// reshapeSource returns what v only gives another shape, if that is sure to succeed.
func reshapeSource(v ir.Value) (ir.Value, bool) {
	if !v.Is("Reshape", "Squeeze", "ExpandDims") || !keepsElements(v) {
		return none, false
	}
	return v.In[0], true
}

func keepsElements(v ir.Value) bool {
	return v.Rank() >= 0 && v.In[0].Rank() >= 0 && ir.Product(v.Dims()...) == ir.Product(v.In[0].Dims()...)
}

// reshapeTo gives x the shape of a reshape's result, with another last size.
func reshapeTo(g *ir.Graph, x, result ir.Value, last int64) ir.Value {
	dims := append(slices.Clone(result.Dims()[:result.Rank()-1]), ir.Known(last))
	if shape := g.ShapeFor(dims); shape != none {
		return g.Op("Reshape", x, shape)
	}
	if last == result.Size(-1) && result.Is("Reshape") {
		return g.Op("Reshape", x, result.In[1])
	}
	return none
}

func isScalar(v ir.Value, value float32) bool { return slices.Equal(v.Floats(), []float32{value}) }

func allEqual(values []float32, value float32) bool {
	return len(values) > 0 && !slices.ContainsFunc(values, func(v float32) bool { return v != value })
}
