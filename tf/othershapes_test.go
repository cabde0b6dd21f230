package tf_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func zerosOfShape(t *testing.T, shape ...int64) *tensor.Tensor {
	t.Helper()
	zeros, err := tensor.Zeros(tensor.Float32, shape)
	require.NoError(t, err)
	return zeros
}

func TestAnotherShapePassesThroughElementwiseOpsOnlyWhenAllowed(t *testing.T) {
	m := load(t, "affine")
	matrix, err := tensor.Of([][]float32{{2, 4}, {6, 8}})
	require.NoError(t, err)
	y := call(t, signature(t, m, "", tf.AllowOtherShapes()), tf.Tensors{"x": matrix})["y"]
	assert.Equal(t, tensor.Shape{2, 2}, y.Shape())
	assert.Equal(t, []float32{3, 4, 5, 6}, values[float32](t, y))

	_, err = m.Call(t.Context(), tf.Tensors{"x": matrix})
	assert.ErrorContains(t, err, "want float32[-1]")
}

func TestAnotherShapeIsRefusedIfItReachesAnyOtherOp(t *testing.T) {
	for name, x := range map[string]*tensor.Tensor{"mlp": zerosOfShape(t, 64), "pool": zerosOfShape(t, 224, 224, 3)} {
		_, err := signature(t, load(t, name), "", tf.AllowOtherShapes()).Call(t.Context(), tf.Tensors{"x": x})
		assert.ErrorAs(t, err, new(*tf.InputError), name)
	}
}

func TestAnotherShapeIsRefusedIfBroadcastingCouldGrowIt(t *testing.T) {
	s := signature(t, load(t, "elementwise"), "", tf.AllowOtherShapes()) // (a + b) * [1, 2, 3], for [-1,3]
	ones := tensor.Vector([]float32{1, 1, 1})
	assert.Equal(t, []float32{2, 4, 6}, values[float32](t, call(t, s, tf.Tensors{"a": ones, "b": ones})["y"]))
	for why, in := range map[string]tf.Tensors{
		"by the other input": {"a": zerosOfShape(t, 5, 1, 3), "b": zerosOfShape(t, 5, 3)},
		"by the weights":     {"a": zerosOfShape(t, 5, 1), "b": zerosOfShape(t, 5, 1)},
		"when empty":         {"a": zerosOfShape(t, 0, 1<<40, 3), "b": ones},
		"at a high rank":     {"a": zerosOfShape(t, 1, 1, 1, 1, 1, 1, 1, 1, 3), "b": ones},
	} {
		_, err := s.Call(t.Context(), in)
		assert.ErrorAs(t, err, new(*tf.InputError), why)
	}
}

func TestOnlyTheOpsOfTheChosenOutputsCountAgainstAnotherShape(t *testing.T) {
	m := load(t, "elementwise")
	in := tf.Tensors{"x": tensor.Vector([]float32{1, 2, 5})}
	y := call(t, signature(t, m, "column", tf.AllowOtherShapes()), in)["y"]
	assert.Equal(t, []float32{2.5, 3, 4.5}, values[float32](t, y))
	_, err := signature(t, m, "summed", tf.AllowOtherShapes()).Call(t.Context(), in)
	assert.ErrorAs(t, err, new(*tf.InputError))
	y = call(t, signature(t, m, "summed", tf.AllowOtherShapes(), tf.OnlyOutputs("y")), in)["y"]
	assert.Equal(t, []float32{2.5, 3, 4.5}, values[float32](t, y))
}
