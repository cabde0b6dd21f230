package kernels

import (
	"maps"
	"math"

	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/optimize/ir"
)

// lowerPortably writes a layer in the order that TensorFlow's own optimizer fuses.
func lowerPortably(g *ir.Graph, v ir.Value) ir.Value {
	switch {
	case v.Is(ir.OpLayer):
		return finishLayer(g, g.Add(v.Text("op"), linearAttrs(v), v.In[0], v.In[1]), v)
	case v.Is(ir.OpLayerNorm):
		return layerNorm(g, v)
	case v.Is(ir.OpSwish, ir.OpGelu, ir.OpGeluTanh):
		return activation(g, v.Op, v.In[0], nil)
	}
	return none
}

// linearAttrs returns the attributes of a layer's product or convolution.
func linearAttrs(layer ir.Value) graphdef.Attrs {
	attrs := maps.Clone(layer.Attr)
	for _, name := range []string{"op", "no_bias", "activation", "alpha"} {
		delete(attrs, name)
	}
	return attrs
}

// finishLayer adds what follows a layer's product or convolution.
func finishLayer(g *ir.Graph, y, layer ir.Value) ir.Value {
	if !layer.Flag("no_bias") {
		y = g.Op("BiasAdd", y, layer.In[2])
	}
	return activate(g, addResidual(g, y, layer), layer)
}

func addResidual(g *ir.Graph, y, layer ir.Value) ir.Value {
	if len(layer.In) > 3 {
		return g.Op("AddV2", y, layer.In[3])
	}
	return y
}

func activate(g *ir.Graph, y, layer ir.Value) ir.Value {
	return activation(g, layer.Text("activation"), y, layer.Attr)
}

func activation(g *ir.Graph, op string, x ir.Value, attrs graphdef.Attrs) ir.Value {
	times := func(v ir.Value, c float32) ir.Value { return g.Op("Mul", v, g.Float(c)) }
	switch op {
	case "":
		return x
	case "LeakyRelu":
		return g.Add(op, graphdef.Attrs{"alpha": attrs["alpha"]}, x)
	case ir.OpSwish:
		return g.Op("Mul", x, g.Op("Sigmoid", x))
	case ir.OpGelu:
		return g.Op("Mul", x, g.Op("AddV2", times(g.Op("Erf", times(x, 1/math.Sqrt2)), 0.5), g.Float(0.5)))
	case ir.OpGeluTanh: // (1 + tanh(u)) / 2 is sigmoid(2u)
		c := float32(2 * math.Sqrt(2/math.Pi))
		return g.Op("Mul", x, g.Op("Sigmoid", g.Op("Mul", x, g.Op("AddV2", times(g.Op("Square", x), 0.044715*c), g.Float(c)))))
	}
	return g.Op(op, x)
}

func layerNorm(g *ir.Graph, v ir.Value) ir.Value {
	mean := func(x ir.Value) ir.Value {
		return g.Add("Mean", graphdef.Attrs{"keep_dims": graphdef.Bool(true)}, x, g.Ints(int64(x.Rank()-1)))
	}
	centred := g.Op("Sub", v.In[0], mean(v.In[0]))
	factor := g.Op("Rsqrt", g.Op("AddV2", mean(g.Op("Square", centred)), g.Float(v.Attr["epsilon"].GetF())))
	return g.Op("BiasAdd", g.Op("Mul", g.Op("Mul", centred, factor), v.In[1]), v.In[2])
}
