package tf_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func TestLimitsApplyToAVariantResultAsAWhole(t *testing.T) {
	// Each element is one variant, one key and 1,000 floats.
	one, err := tensor.Stack(encodedMap(t, "a", make([]float32, 1000)))
	require.NoError(t, err)
	repeated := func(n int) tf.Tensors { return tf.Tensors{"x": one, "picks": tensor.Vector(make([]int32, n))} }
	keep := signature(t, load(t, "unusual"), "repeat", tf.KeepOutputs())
	for _, limits := range []tensor.Limits{{MaxElements: 3 * 1002}, {MaxElements: 4*1002 - 1}, {MaxBytes: 15000}} {
		repeat := signature(t, load(t, "unusual", tf.WithLimits(limits)), "repeat")
		assert.Equal(t, tensor.Shape{3}, call(t, repeat, repeated(3))["y"].Shape())
		_, err := repeat.Call(t.Context(), repeated(4))
		assert.ErrorIs(t, err, tensor.ErrLimit, "%+v", limits)
		_, err = tf.ToHost(closeLater(t, call(t, keep, repeated(4))["y"]), tf.WithLimits(limits))
		assert.ErrorIs(t, err, tensor.ErrLimit, "%+v", limits)
	}
}
