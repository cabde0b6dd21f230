package passes_test

import (
	"math"
	"testing"

	"github.com/tensorbridge/tensorbridge/tf"
)

func TestSwishAndGeluAreFusedHoweverTheyAreSpelt(t *testing.T) {
	on := func(f func(n net, x tf.Output) tf.Output) func(net) tf.Output {
		return func(n net) tf.Output { return f(n, n.dense(n.input(-1, 6), 5)) }
	}
	cases{
		"swish":           {true, on(func(n net, x tf.Output) tf.Output { return n.op("Mul", n.op("Sigmoid", x), x) })},
		"gelu":            {true, on(func(n net, x tf.Output) tf.Output { return n.gelu(x, 0.5) })},
		"gelu, a bit off": {false, on(func(n net, x tf.Output) tf.Output { return n.gelu(x, 0.501) })},
		"gelu by erfc": {true, on(func(n net, x tf.Output) tf.Output {
			return n.op("Mul", n.op("Mul", float32(0.5), x), n.op("Erfc", n.op("Mul", n.op("Neg", x), float32(math.Sqrt2/2))))
		})},
		"gelu by tanh": {true, on(func(n net, x tf.Output) tf.Output {
			cubic := n.op("AddV2", x, n.op("Mul", n.op("Pow", x, float32(3)), float32(0.044715)))
			return n.op("Mul", x, n.op("Mul", float32(0.5), n.op("AddV2", float32(1), n.op("Tanh", n.op("Mul", cubic, float32(math.Sqrt(2/math.Pi)))))))
		})},
		"a steeper swish": {false, on(func(n net, x tf.Output) tf.Output {
			return n.op("Mul", x, n.op("Sigmoid", n.op("Mul", x, float32(1.702))))
		})},
	}.check(t, "fuse activations")
}
