package passes

import (
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/optimize/ir"
)

// moveScaleToWeights folds a number that scales attention's scores, or its query,
// into the query's weights.
func moveScaleToWeights(g *ir.Graph, v ir.Value) ir.Value {
	scaled, number := none, none
	if v.Is("RealDiv") {
		scaled, number = v.In[0], v.In[1]
	} else if c, x, ok := operands(v, "Mul", func(in ir.Value) bool { return in.Fixed }); ok {
		scaled, number = x, c
	}
	if scaled == none || len(number.Floats()) != 1 || !v.SameShape(scaled) || !scaled.Is("BatchMatMulV2", "Einsum", "Transpose", "Reshape") {
		return none
	}
	factor := number.Floats()[0]
	if v.Is("RealDiv") {
		factor = 1 / factor
	}
	return scaledAtSource(g, scaled, factor)
}

// scaledAtSource follows the first operand back to weights, through ops that are linear in it.
func scaledAtSource(g *ir.Graph, v ir.Value, factor float32) ir.Value {
	if absorbsScale(g, v) {
		return g.Op("Mul", v, g.Float(factor))
	}
	if !v.Private() || !v.Is("BatchMatMulV2", "Einsum", "Transpose", "Reshape") {
		return none
	}
	first := scaledAtSource(g, v.In[0], factor)
	if first == none {
		return none
	}
	return g.Like(v, append([]ir.Value{first}, v.In[1:]...)...)
}

// joinHeads cuts a joined query, key and value into heads with one transpose, in
// place of a copy and a transpose for each.
func joinHeads(g *ir.Graph, v ir.Value) ir.Value {
	if !v.Is("Split") || v.In[1].Rank() < 0 || !slices.Equal(v.In[0].Numbers(), []int64{int64(v.Rank() - 1)}) {
		return none
	}
	var heads []ir.Value
	for _, part := range v.All() {
		reshaped := onlyUser(part)
		if _, ok := reshapeSource(reshaped); !ok || reshaped.Rank() != 4 || reshaped.Size(2)*reshaped.Size(3) != part.Size(-1) || reshaped.Size(2) < 1 {
			return none
		}
		head := onlyUser(reshaped)
		if !head.Is("Transpose") || !slices.Equal(head.In[1].Numbers(), []int64{0, 2, 1, 3}) || len(heads) > 0 && !head.SameShape(heads[0]) {
			return none
		}
		heads = append(heads, head)
	}
	shape := g.ShapeFor(slices.Insert(slices.Clone(heads[0].In[0].Dims()), 2, ir.Known(int64(len(heads)))))
	if shape == none {
		return none
	}
	for i, head := range g.Unpack(g.Transpose(g.Op("Reshape", v.In[1], shape), 2, 0, 3, 1, 4), 0) {
		g.Replace(heads[i], head)
	}
	return none
}
