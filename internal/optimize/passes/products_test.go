package passes_test

import (
	"testing"

	"github.com/tensorbridge/tensorbridge/tf"
)

func TestProductsWithFixedWeightsBecomeMatrices(t *testing.T) {
	einsum := func(equation string, weights ...int64) func(net) tf.Output {
		return func(n net) tf.Output {
			return n.Op("Einsum", tf.Attrs{"equation": equation}, []tf.Output{n.input(-1, 4, 4), n.weight(weights...)})
		}
	}
	cases{
		"a sequence": {true, func(n net) tf.Output { return n.dense(n.input(-1, -1, 6), 4) }},
		"transposed": {true, func(n net) tf.Output {
			return n.Op("MatMul", tf.Attrs{"transpose_b": true}, n.input(-1, 6), n.weight(4, 6))
		}},
		"a batch of one":      {true, func(n net) tf.Output { return n.op("BatchMatMulV2", n.input(-1, 3, 6), n.weight(1, 6, 4)) }},
		"weights for each":    {false, func(n net) tf.Output { return n.op("BatchMatMulV2", n.input(-1, 2, 3, 6), n.weight(2, 6, 4)) }},
		"heads":               {true, einsum("abc,cde->abde", 4, 2, 3)},
		"another order":       {false, einsum("abc,cd->adb", 4, 4)},
		"a shared batch axis": {false, einsum("abc,bcd->abd", 4, 4, 3)},
	}.check(t, "flatten products")
}
