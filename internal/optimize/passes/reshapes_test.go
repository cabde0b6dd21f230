package passes_test

import (
	"testing"

	"github.com/tensorbridge/tensorbridge/tf"
)

func TestElementwiseOpsMoveAboveAReshape(t *testing.T) {
	cut := func(n net) tf.Output {
		return n.op("Reshape", n.op("MatMul", n.input(-1, 5), n.weight(5, 6)), []int32{-1, 2, 3})
	}
	cases{
		"an activation":        {true, func(n net) tf.Output { return n.op("Relu", cut(n)) }},
		"a bias for each head": {true, func(n net) tf.Output { return n.op("AddV2", cut(n), n.weight(2, 3)) }},
		"a bias that repeats":  {false, func(n net) tf.Output { return n.op("AddV2", cut(n), n.weight(3)) }},
	}.check(t, "move reshapes down")
}
