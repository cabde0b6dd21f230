package passes_test

import (
	"testing"

	"github.com/tensorbridge/tensorbridge/tf"
)

func TestProductsOfOneInputAreJoined(t *testing.T) {
	cases{
		"of different widths": {true, func(n net) tf.Output {
			x := n.input(-1, 6)
			return n.op("ConcatV2", []tf.Output{n.dense(x, 4), n.dense(x, 3)}, int32(1))
		}},
		"of different inputs": {false, func(n net) tf.Output {
			x := n.input(-1, 6)
			return n.op("Mul", n.dense(x, 4), n.dense(n.op("Abs", x), 4))
		}},
	}.check(t, "join products")
}
