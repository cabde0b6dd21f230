package passes

import "github.com/tensorbridge/tensorbridge/internal/optimize/ir"

// Faulty returns a pass that takes every Relu for a Relu6.
func Faulty() Pass {
	return Pass{Name: "faulty", rule: func(g *ir.Graph, v ir.Value) ir.Value {
		if v.Is("Relu") {
			return g.Op("Relu6", v.In[0])
		}
		return none
	}}
}
