package passes_test

import (
	"testing"

	"github.com/tensorbridge/tensorbridge/tf"
)

func TestOnlyPaddingThatAnOpWouldMakeItselfIsFolded(t *testing.T) {
	image := func(n net) tf.Output { return n.input(-1, 8, 8, 3) }
	cases{
		"as SAME does":     {true, func(n net) tf.Output { return n.depthwise(n.pad(image(n), 0, 1, 0), 2, 1, "VALID") }},
		"another way":      {true, func(n net) tf.Output { return n.conv(n.pad(image(n), 2, 0, 0), 3, 2, 4, "VALID") }},
		"not zero":         {false, func(n net) tf.Output { return n.conv(n.pad(image(n), 1, 1, 0.5), 3, 1, 4, "VALID") }},
		"before SAME":      {false, func(n net) tf.Output { return n.conv(n.pad(image(n), 1, 1, 0), 3, 1, 4, "SAME") }},
		"pooling a relu":   {true, func(n net) tf.Output { return n.pool("MaxPool", n.pad(n.op("Relu", image(n)), 1, 1, 0), "VALID") }},
		"pooling anything": {false, func(n net) tf.Output { return n.pool("MaxPool", n.pad(image(n), 1, 1, 0), "VALID") }},
		"averaging":        {false, func(n net) tf.Output { return n.pool("AvgPool", n.pad(n.op("Relu", image(n)), 1, 1, 0), "VALID") }},
	}.check(t, "fold padding")
}

func TestADepthwiseConvolutionMayHaveItsOwnPadding(t *testing.T) {
	cases{"": {false, func(n net) tf.Output {
		attrs := tf.Attrs{"strides": []int{1, 1, 1, 1}, "padding": "EXPLICIT", "explicit_paddings": []int{0, 0, 2, 0, 2, 0, 0, 0}}
		return n.op("Relu", n.op("BiasAdd", n.Op("DepthwiseConv2dNative", attrs, n.input(-1, 8, 8, 3), n.weight(3, 3, 3, 1)), n.weight(3)))
	}}}.check(t, "fold padding")
}
