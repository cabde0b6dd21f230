package passes_test

import (
	"testing"

	"github.com/tensorbridge/tensorbridge/tf"
)

func TestOpsThatMoveNothingAreDropped(t *testing.T) {
	transposed := func(second ...int32) func(net) tf.Output {
		return func(n net) tf.Output {
			return n.op("Transpose", n.op("Transpose", n.input(-1, 2, 3), []int32{1, 2, 0}), second)
		}
	}
	cases{
		"transposes that cancel": {true, transposed(2, 0, 1)},
		"transposes that join":   {true, transposed(1, 2, 0)},
		"a reshape to its shape": {true, func(n net) tf.Output { x := n.input(-1, -1); return n.op("Reshape", n.op("Abs", x), n.op("Shape", x)) }},
		"a reshape that swaps": {false, func(n net) tf.Output {
			x := n.input(-1, -1)
			return n.op("Reshape", x, n.op("ReverseV2", n.op("Shape", x), []int32{0}))
		}},
	}.check(t, "simplify shapes")
}
