package passes

import (
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/optimize/ir"
)

// maxJoinedWeights bounds the elements of joined weights. Past it, a call's own
// cost is small beside the product's, and joining would only copy them.
const maxJoinedWeights = 1 << 21

// joinProducts multiplies one input by several weights at once, as for attention's
// query, key and value.
func joinProducts(g *ir.Graph, x ir.Value) ir.Value {
	var results, weights, biases []ir.Value
	for _, n := range x.Users() {
		if n.Op != "MatMul" || !isLinear(n.Out(0)) {
			continue
		}
		result, bias := n.Out(0), g.Zeros(n.In[1].Size(1))
		if _, offset, ok := asShift(g, onlyUser(result)); ok {
			result, bias = onlyUser(result), channels(g, offset(), result.Size(-1))
		}
		if !onlyUser(result).Is(ir.Unary...) { // one with an activation is better fused with that
			results, weights, biases = append(results, result), append(weights, n.In[1]), append(biases, bias)
		}
	}
	if len(results) < 2 {
		return none
	}
	all := g.Concat(1, weights...)
	if all.Elements() > maxJoinedWeights {
		return none
	}
	joined := g.Op("BiasAdd", g.Op("MatMul", x, all), g.Concat(0, biases...))
	widths := lists.Map(results, func(v ir.Value) int64 { return v.Size(-1) })
	var parts []ir.Value
	if slices.Min(widths) == slices.Max(widths) {
		parts = g.Split(joined, 1, len(widths))
	} else {
		parts = g.Add("SplitV", graphdef.Attrs{"num_split": graphdef.Int(int64(len(widths)))}, joined, g.Ints(widths...), g.Int(1)).All()
	}
	for i, result := range results {
		g.Replace(result, parts[i])
	}
	return none
}
