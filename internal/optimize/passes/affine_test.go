package passes_test

import (
	"testing"

	"github.com/tensorbridge/tensorbridge/tf"
)

func TestScalesAndShiftsAreFoldedOnlyWhereTheyCommute(t *testing.T) {
	image := func(n net) tf.Output { return n.input(-1, 9, 9, 3) }
	cases{
		"after a convolution":  {true, func(n net) tf.Output { return n.batchNorm(n.conv(image(n), 3, 1, 4, "SAME")) }},
		"fused, and depthwise": {true, func(n net) tf.Output { return n.fusedBatchNorm(n.depthwise(image(n), 2, 2, "SAME")) }},
		"before a product":     {true, func(n net) tf.Output { return n.dense(n.batchNorm(n.input(-1, 5)), 3) }},
		"a shift before padding": {false, func(n net) tf.Output {
			return n.conv(n.op("AddV2", image(n), n.weight(3)), 3, 1, 4, "SAME")
		}},
		"a negative scale before pooling": {false, func(n net) tf.Output {
			return n.conv(n.pool("MaxPool", n.op("Mul", image(n), n.between(-2, -1, 3)), "VALID"), 1, 1, 4, "VALID")
		}},
		"a value read twice": {false, func(n net) tf.Output {
			y := n.conv(image(n), 3, 1, 4, "SAME")
			return n.op("Maximum", y, n.op("Mul", y, n.weight(4)))
		}},
		"a large mean taken first": {false, func(n net) tf.Output { return n.dense(n.op("Sub", n.input(-1, 5), n.between(1e6, 2e6, 5)), 3) }},
		"a scale for each pixel":   {false, func(n net) tf.Output { return n.op("Mul", n.conv(image(n), 1, 1, 9, "SAME"), n.weight(9, 1)) }},
	}.check(t, "fold scales and shifts")
}
