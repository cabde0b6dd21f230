package passes_test

import (
	"testing"

	"github.com/tensorbridge/tensorbridge/tf"
)

func TestLayersTakeInTheirBiasResidualAndActivation(t *testing.T) {
	all := cases{}
	for _, activation := range []string{"Relu", "Relu6", "Elu", "LeakyRelu", "Tanh", "Sigmoid"} {
		one := all[activation]
		one.applies, one.build = true, func(n net) tf.Output {
			x := n.input(-1, 5, 5, 4)
			h := n.op(activation, n.op("AddV2", x, n.op("BiasAdd", n.conv(x, 3, 1, 4, "SAME"), n.weight(4))))
			h = n.op("Mul", x, n.op(activation, n.conv(n.Op("Mean", tf.Attrs{"keep_dims": true}, h, []int32{1, 2}), 1, 1, 4, "SAME")))
			return n.op(activation, n.dense(n.op("Reshape", n.op(activation, n.depthwise(h, 1, 1, "VALID")), []int32{-1, 36}), 3))
		}
		all[activation] = one
	}
	all.check(t, "fuse layers")
}

// Some kernels add into the residual's own memory.
func TestAResidualThatIsReadAgainIsUnchanged(t *testing.T) {
	cases{"": {true, func(n net) tf.Output {
		x := n.op("Abs", n.input(-1, 64))
		return n.op("Mul", x, n.op("AddV2", n.dense(n.op("Neg", x), 64), x))
	}}}.check(t, "fuse layers")
}

func TestEveryKernelTakesATensorThatTurnsOutEmpty(t *testing.T) {
	optimized(t, compile(t, 1, func(n net) tf.Output {
		x := n.input(-1, 4, 4, 8)
		wanted := n.op("Where", n.op("Greater", n.op("Max", x, []int32{1, 2, 3}), float32(100)))
		h := n.op("GatherNd", x, wanted)
		h = n.op("Relu", n.depthwise(n.layerNorm(n.conv(h, 3, 1, 8, "SAME"), 3, 1e-3), 1, 1, "SAME"))
		h = n.op("Reshape", n.pool("AvgPool", n.pool("MaxPool", n.op("Mul", h, n.op("Sigmoid", h)), "SAME"), "SAME"), []int32{-1, 1, 8})
		return n.op("AddV2", x, n.op("Sum", n.gelu(n.attention(n.layerNorm(h, 2, 1e-3)), 0.5), []int32{0, 1}))
	}))
}
