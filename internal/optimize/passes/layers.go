package passes

import (
	"maps"

	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/optimize/ir"
)

// fuseLayer makes one op of a product or a convolution, its bias, a residual
// connection and an activation, so that a kernel can do all in one sweep.
func fuseLayer(g *ir.Graph, v ir.Value) ir.Value {
	if !isLinear(v) {
		return none
	}
	attrs, last := maps.Clone(v.Attr), v
	attrs["op"] = graphdef.String(v.Op)
	inputs := []ir.Value{v.In[0], v.In[1], g.Zeros(v.Size(-1))}
	if _, offset, ok := asShift(g, onlyUser(last)); ok {
		inputs[2], last = channels(g, offset(), v.Size(-1)), onlyUser(last)
	} else {
		attrs["no_bias"] = graphdef.Bool(true)
	}
	if _, other, ok := operands(onlyUser(last), "AddV2", func(in ir.Value) bool { return in == last }); ok && other.SameShape(last) && !other.Fixed {
		inputs, last = append(inputs, other), onlyUser(last)
	}
	if next := onlyUser(last); next.Is("Relu", "Relu6", "Elu", "LeakyRelu", "Tanh", "Sigmoid", ir.OpSwish, ir.OpGelu, ir.OpGeluTanh) {
		attrs["activation"], last = graphdef.String(next.Op), next
		if next.Is("LeakyRelu") {
			attrs["alpha"] = next.Attr["alpha"]
		}
	}
	g.Replace(last, g.Add(ir.OpLayer, attrs, inputs...))
	return none
}
