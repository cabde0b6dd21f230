package tf_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
	"github.com/tensorbridge/tensorbridge/tf"
	"github.com/tensorbridge/tensorbridge/variant"
)

func encodedMap(t *testing.T, key string, value []float32) *tensor.Tensor {
	t.Helper()
	m := tensormap.New()
	require.NoError(t, m.Set(key, tensor.Vector(value)))
	encoded, err := variant.Encode(m)
	require.NoError(t, err)
	return encoded
}

func floatsInMap(t *testing.T, encoded *tensor.Tensor, key string) []float32 {
	t.Helper()
	m := tensormap.New()
	require.NoError(t, variant.Decode(encoded, m))
	value, ok := m.Get(key)
	require.True(t, ok)
	return values[float32](t, value)
}

func toHost(t *testing.T, from *tensor.Tensor) *tensor.Tensor {
	t.Helper()
	copied, err := tf.ToHost(from)
	require.NoError(t, err)
	return copied
}

func closeLater(t *testing.T, x *tensor.Tensor) *tensor.Tensor {
	t.Cleanup(func() { require.NoError(t, x.Close()) })
	return x
}

func TestKeptMapFeedsAnotherModelAfterItsOwnIsClosed(t *testing.T) {
	first := load(t, "maps")
	data := []float32{1, 2}
	out := call(t, signature(t, first, "", tf.KeepOutputs("map")), tf.Tensors{"m": encodedMap(t, "a", data), "key": tensor.Scalar("a")})
	kept := closeLater(t, out["map"])
	require.NoError(t, first.Close())
	clear(data)
	_, err := tensor.Values[tensor.VariantData](kept)
	require.ErrorIs(t, err, tensor.ErrOpaque)

	out = call(t, signature(t, load(t, "maps"), ""), tf.Tensors{"m": kept, "key": tensor.Scalar("doubled")})
	assert.Equal(t, []float32{2, 4}, values[float32](t, out["value"]))
	assert.Equal(t, []float32{4, 8}, floatsInMap(t, out["map"], "doubled"))
	assert.Equal(t, []float32{2, 4}, floatsInMap(t, toHost(t, kept), "doubled"))
}

func TestKeptOutputDoesNotPointAtItsInput(t *testing.T) {
	x, data := ramp(t, 1024)
	want := slices.Clone(data)
	kept := call(t, signature(t, load(t, "stateful"), "identity", tf.KeepOutputs()), tf.Tensors{"x": x})["y"]
	clear(data)
	assert.Equal(t, tensor.Shape{1024}, kept.Shape())
	assert.Equal(t, want, values[float32](t, toHost(t, kept)))
	require.NoError(t, kept.Close())
	_, err := tf.ToHost(kept)
	assert.ErrorIs(t, err, tf.ErrClosed)
}

func TestForgottenKeptOutputIsFreed(t *testing.T) {
	s := signature(t, load(t, "affine"), "", tf.KeepOutputs())
	before := settledStats()
	x, _ := ramp(t, 1024)
	out := call(t, s, tf.Tensors{"x": x})
	awaitStats(t, tf.Stats{Objects: before.Objects + 1, Bytes: before.Bytes + 4096})
	require.Len(t, out, 1)
	collectUntil(t, func() bool { return tf.ReadStats() == before })
}

func TestDatasetCanOnlyStayInTensorFlow(t *testing.T) {
	first := load(t, "unusual")
	in := tf.Tensors{"x": tensor.Vector([]float32{1, 2, 4})}
	_, err := signature(t, first, "make_dataset").Call(t.Context(), in)
	require.ErrorContains(t, err, "tf.KeepOutputs")

	dataset := closeLater(t, call(t, signature(t, first, "make_dataset", tf.KeepOutputs()), in)["dataset"])
	require.NoError(t, first.Close())
	out := call(t, signature(t, load(t, "unusual"), "sum_dataset"), tf.Tensors{"dataset": dataset})
	assert.Equal(t, []float32{7}, values[float32](t, out["y"]))
}

func TestLockCannotBeCopiedOut(t *testing.T) {
	_, err := signature(t, load(t, "unusual"), "lock").Call(t.Context(), nil)
	assert.ErrorContains(t, err, "cannot serialize")
}

func TestVariantsOfAnyShapeComeBack(t *testing.T) {
	repeat := signature(t, load(t, "unusual"), "repeat")
	a, b := encodedMap(t, "a", []float32{1}), encodedMap(t, "b", []float32{2})
	both, err := tensor.Stack(a, b)
	require.NoError(t, err)
	want, err := tensor.Stack(b, a, b)
	require.NoError(t, err)
	assert.True(t, tensor.Equal(want, call(t, repeat, tf.Tensors{"x": both, "picks": tensor.Vector([]int32{1, 0, 1})})["y"]))
	assert.Equal(t, tensor.Shape{0}, call(t, repeat, tf.Tensors{"x": both, "picks": tensor.Vector([]int32{})})["y"].Shape())
}

func TestResourceOutputIsAClearError(t *testing.T) {
	m := load(t, "unusual")
	_, err := m.Signature("resource")
	requireInputError(t, err, "handle", "resource handle", "tf.OnlyOutputs")
	assert.Equal(t, []int32{0}, values[int32](t, call(t, signature(t, m, "resource", tf.OnlyOutputs("size")), nil)["size"]))
}

func TestTensorsAndMapsMoveBetweenDevices(t *testing.T) {
	devices, err := tf.OpenDevices(tf.WithCPUDevices(2), tf.WithGPUs())
	require.NoError(t, err)
	require.Len(t, devices.List(), 2)
	move := func(x *tensor.Tensor, to, full string) *tensor.Tensor {
		moved, err := devices.Copy(x, to)
		require.NoError(t, err)
		assert.Equal(t, full, tf.DeviceOf(moved))
		return closeLater(t, moved)
	}
	x, data := ramp(t, 1024)
	want := slices.Clone(data)
	text := tensor.Vector([]string{"short", "a string that is too long to be stored inline"})
	var moved []*tensor.Tensor
	for _, value := range []*tensor.Tensor{x, text, encodedMap(t, "a", data)} {
		moved = append(moved, move(move(value, "CPU:1", "/device:CPU:1"), "/cpu:0", "/device:CPU:0"))
	}
	_, err = devices.Copy(x, "GPU:0")
	requireInputError(t, err, "/device:GPU:0", `"/device:CPU:0", "/device:CPU:1"`)
	require.NoError(t, devices.Close())
	_, err = devices.Copy(x, "CPU:0")
	require.ErrorIs(t, err, tf.ErrClosed)
	clear(data)

	assert.Equal(t, want, values[float32](t, toHost(t, moved[0])))
	assert.True(t, tensor.Equal(text, toHost(t, moved[1])))
	assert.Equal(t, want, floatsInMap(t, toHost(t, moved[2]), "a"))
	out := call(t, signature(t, load(t, "maps"), ""), tf.Tensors{"m": moved[2], "key": tensor.Scalar("a")})
	assert.Equal(t, want, values[float32](t, out["value"]))
}

func TestDeviceCopyThatFailsPartWayLeaksNothing(t *testing.T) {
	devices, err := tf.OpenDevices(tf.WithCPUDevices(2))
	require.NoError(t, err)
	defer func() { require.NoError(t, devices.Close()) }()
	before := settledStats()
	big, _ := ramp(t, 1024)
	_, err = devices.Copy(tensor.Scalar(tensor.VariantData{TypeName: "tensorflow::TensorMap", Tensors: []*tensor.Tensor{
		tensor.Scalar("good"), big, tensor.Scalar("bad"), tensor.Scalar(tensor.VariantData{TypeName: "unregistered"}),
	}}), "CPU:1")
	require.Error(t, err)
	awaitStats(t, before)
}
