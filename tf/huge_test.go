//go:build !race

package tf_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// Serializing these at once crashes TensorFlow.
func TestVariantsThatReachTwoGiBTogetherComeBack(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs over 2 GiB")
	}
	one, err := tensor.Stack(encodedMap(t, "a", make([]float32, 4<<20)))
	require.NoError(t, err)
	out := call(t, signature(t, load(t, "unusual"), "repeat"), tf.Tensors{"x": one, "picks": tensor.Vector(make([]int32, 129))})
	elements := values[tensor.VariantData](t, out["y"])
	require.Len(t, elements, 129)
	assert.Equal(t, 16<<20, elements[128].Tensors[1].NumBytes())
}
