package passes

import (
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/optimize/ir"
)

// flattenProduct makes a plain MatMul of any product with fixed weights, which
// the later passes and the fastest kernels need.
func flattenProduct(g *ir.Graph, v ir.Value) ir.Value {
	if !v.Is("MatMul", "BatchMatMulV2", "Einsum") || len(v.In) != 2 || !isFloat(v) || v.Rank() < 0 {
		return none
	}
	x, w := v.In[0], v.In[1]
	switch {
	case !w.Fixed || w.Elements() <= 0 || x.Rank() < 1 || v.Flag("transpose_a") || v.Flag("adj_x"):
		return none
	case v.Is("Einsum"):
		return flattenEinsum(g, v)
	case w.Rank() > 2 && w.Rank() <= x.Rank() && w.Elements() == w.Size(-1)*w.Size(-2): // its batch axes are all 1
		return g.Like(v, x, g.Reshape(w, w.Size(-2), w.Size(-1)))
	case w.Rank() != 2 || v.Is("MatMul") && !v.Flag("transpose_b"):
		return none
	case v.Flag("transpose_b") || v.Flag("adj_y"): // Eigen is many times slower on these, if a bias follows
		if _, _, hasBias := asShift(g, onlyUser(v)); !hasBias && w.Elements() > maxTransposed {
			return none
		}
		w = g.Transpose(w, 1, 0)
	}
	return multiplyTrailing(g, x, w, 1)
}

// maxTransposed bounds the elements of weights that are copied to turn them round.
// Larger ones, such as a tied embedding, are read as fast as memory allows either way.
const maxTransposed = 1 << 24

// multiplyTrailing multiplies the last axes of x with as many first axes of w.
func multiplyTrailing(g *ir.Graph, x, w ir.Value, axes int) ir.Value {
	kept := x.Rank() - axes
	if kept < 0 || !slices.Equal(x.Dims()[kept:], w.Dims()[:axes]) {
		return none
	}
	inner, outer := ir.Product(w.Dims()[:axes]...).Size(), w.Sizes()[axes:]
	product := g.Op("MatMul", g.Reshape(x, -1, inner), g.Reshape(w, inner, -1))
	return g.ReshapeLike(product, x, kept, outer...)
}

// flattenEinsum takes the equations of dense layers, such as abc,cde->abde and ...c,cd->...d.
func flattenEinsum(g *ir.Graph, v ir.Value) ir.Value {
	x, w := v.In[0], v.In[1]
	inputs, result, _ := strings.Cut(v.Text("equation"), "->")
	left, right, _ := strings.Cut(inputs, ",")
	for axes := 1; axes <= len(right); axes++ {
		kept, shared := strings.CutSuffix(left, right[:axes])
		letters := []rune(strings.TrimPrefix(kept, "...") + right)
		slices.Sort(letters)
		if shared && result == kept+right[axes:] && len(right) == w.Rank() && len(slices.Compact(letters)) == len(letters) {
			return multiplyTrailing(g, x, w, axes)
		}
	}
	return none
}
