package passes_test

import (
	"testing"

	"github.com/tensorbridge/tensorbridge/tf"
)

func TestLayerNormalisationIsFusedOnlyAlongTheLastAxis(t *testing.T) {
	cases{
		"a matrix":                {true, func(n net) tf.Output { return n.layerNorm(n.input(-1, 8), 1, 1e-12) }},
		"an image, large epsilon": {true, func(n net) tf.Output { return n.layerNorm(n.input(-1, 3, 3, 8), -1, 0.1) }},
		"another axis":            {false, func(n net) tf.Output { return n.layerNorm(n.input(-1, 8, 8), 1, 1e-5) }},
		"after a layer":           {true, func(n net) tf.Output { return n.layerNorm(n.dense(n.input(-1, -1, 8), 6), 2, 1e-5) }},
	}.check(t, "fuse layer normalisation")
}
