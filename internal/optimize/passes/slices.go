package passes

import "github.com/tensorbridge/tensorbridge/internal/optimize/ir"

// sliceFirst multiplies only the rows that are wanted, as when a language model
// keeps the logits of its last token.
func sliceFirst(g *ir.Graph, v ir.Value) ir.Value {
	axis, _, ok := takesOne(v)
	if !ok || axis == v.In[0].Rank()-1 || !v.In[0].Private() {
		return none
	}
	result := v.In[0]
	slice := func(x ir.Value) ir.Value { return g.Like(v, append([]ir.Value{x}, v.In[1:]...)...) }
	if x, offset, ok := asShift(g, result); ok {
		return g.Op("AddV2", slice(x), channels(g, offset(), x.Size(-1)))
	}
	if result.Is("BatchMatMulV2") && result.Rank() > 2 && result.In[1].Rank() == 2 && result.In[1].Fixed && !result.Flag("adj_x") {
		return g.Like(result, slice(result.In[0]), result.In[1])
	}
	product, ok := reshapeSource(result)
	if !ok || !product.Is("MatMul") || !product.Private() || product.Flag("transpose_a") || product.Size(-1) != result.Size(-1) || product.In[0].Size(-1) < 1 {
		return none
	}
	rows := reshapeTo(g, product.In[0], result, product.In[0].Size(-1))
	if rows == none {
		return none
	}
	rows = slice(rows)
	return g.ReshapeLike(g.Like(product, g.Reshape(rows, -1, rows.Size(-1)), product.In[1]), rows, rows.Rank()-1, result.Size(-1))
}
