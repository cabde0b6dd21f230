package tf_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func TestModelsGivePythonsAnswersWhereverTheyRun(t *testing.T) {
	for name, shape := range map[string][]int64{
		"affine": {4}, "mlp": {8, 64}, "lstm": {2, 20, 8}, "pool": {2, 224, 224, 3}, "towers": {1000},
	} {
		t.Run(name, func(t *testing.T) {
			m := load(t, name)
			x, _ := ramp(t, shape...)
			for range 5 { // the first calls try both the pool and this thread
				out, err := m.Call(t.Context(), tf.Tensors{"x": x})
				require.NoError(t, err)
				require.Len(t, out, 1)
				for _, y := range out {
					assert.InDeltaSlice(t, pythonAnswer(t, name), values[float32](t, y), 1e-5)
				}
			}
		})
	}
}

func TestIndexedInputsFollowTheSignaturesOrder(t *testing.T) {
	s := signature(t, load(t, "wide"), "")
	var in []*tensor.Tensor
	for _, spec := range s.Inputs() {
		var i int
		_, err := fmt.Sscanf(spec.Name, "f%d", &i)
		require.NoError(t, err)
		in = append(in, tensor.Vector([]float32{float32(i)}))
	}
	out := make([]*tensor.Tensor, 1)
	require.NoError(t, s.CallIndexed(t.Context(), in, out))
	assert.InDeltaSlice(t, pythonAnswer(t, "wide"), values[float32](t, out[0]), 1e-2)
	assert.ErrorContains(t, s.CallIndexed(t.Context(), in[1:], out), "got 99 inputs")
}

func TestAssetsAndTablesWork(t *testing.T) {
	m := load(t, "text")
	words := tensor.Vector([]string{"", "go", "张量", "a string that is too long to be stored inline"})
	for key, answer := range map[string]string{"serving_default": "hash", "lookup": "lookup"} {
		out := call(t, signature(t, m, key), tf.Tensors{"x": words})
		assert.InDeltaSlice(t, pythonAnswer(t, answer), values[int64](t, out["y"]), 0)
	}
}

func TestHalfPlusTwoSample(t *testing.T) {
	dir := filepath.Join("..", "..", "shared", "samples", "half_plus_two")
	if _, err := os.Stat(dir); err != nil {
		t.Skip("TensorFlow's half_plus_two model is not beside the checkout")
	}
	m, err := tf.LoadSavedModel(dir)
	require.NoError(t, err)
	defer func() { require.NoError(t, m.Close()) }()
	x, err := tensor.Of([][]float32{{1}, {2}, {5}})
	require.NoError(t, err)
	out, err := m.Call(t.Context(), tf.Tensors{"x": x})
	require.NoError(t, err)
	assert.Equal(t, []float32{2.5, 3, 4.5}, values[float32](t, out["y"]))
}

func TestSignaturesAreListedInOrder(t *testing.T) {
	infos := load(t, "stateful").Signatures()
	var keys []string
	for _, info := range infos {
		keys = append(keys, info.Key)
	}
	assert.Equal(t, []string{"count", "get", "get_string", "identity", "put", "put_string"}, keys)
	assert.Equal(t, []tf.Spec{{Name: "n", DType: tensor.Int64, Shape: tensor.Shape{}}}, infos[0].Inputs)
	assert.Equal(t, []tf.Spec{{Name: "y", DType: tensor.Float32, Shape: tensor.Shape{-1}}}, infos[3].Outputs)
}

func TestUnknownSignatureListsTheKeys(t *testing.T) {
	m := load(t, "stateful")
	_, err := m.Signature("cuont")
	requireInputError(t, err, "cuont", `"count", "get"`)
	_, err = m.Call(t.Context(), nil)
	requireInputError(t, err, "serving_default", `"count", "get"`)
}

func TestTheOnlyGraphAndSignatureNeedNoNames(t *testing.T) {
	out, err := load(t, "untagged").Call(t.Context(), tf.Tensors{"x": tensor.Scalar[float32](2)})
	require.NoError(t, err)
	assert.Equal(t, []float32{-2}, values[float32](t, out["y"]))
}

func TestTagsPickAmongGraphs(t *testing.T) {
	_, err := tf.LoadSavedModel(modelDir("two_graphs"))
	require.ErrorContains(t, err, `[["train"] ["gpu" "serve"]]`)
	assert.ErrorContains(t, err, "tf.WithTags")
	assert.Len(t, load(t, "two_graphs", tf.WithTags("serve", "gpu")).Signatures(), 1)
}

func TestInputWithDefaultMayBeLeftOut(t *testing.T) {
	s := signature(t, load(t, "defaults"), "")
	two := tensor.Scalar[float32](2)
	assert.Equal(t, []float32{6}, values[float32](t, call(t, s, tf.Tensors{"x": two})["y"]))
	assert.Equal(t, []float32{4}, values[float32](t, call(t, s, tf.Tensors{"x": two, "gain": two})["y"]))
}

func TestCompositeTensorsGoByTheirParts(t *testing.T) {
	m := load(t, "unusual")
	indices, err := tensor.Of([][]int64{{0, 1}, {1, 0}})
	require.NoError(t, err)
	out := call(t, signature(t, m, "sparse"), tf.Tensors{
		"x.indices": indices, "x.values": tensor.Vector([]float32{3, 4}), "x.dense_shape": tensor.Vector([]int64{2, 2}),
	})
	assert.Equal(t, []float32{0, 3, 4, 0}, values[float32](t, out["dense"]))
	assert.Equal(t, []float32{6, 8}, values[float32](t, out["y.values"]))
	assert.Equal(t, []int64{0, 1, 1, 0}, values[int64](t, out["y.indices"]))

	out = call(t, signature(t, m, "ragged"), tf.Tensors{ // [[[1], [2]], [[3, 4]]]
		"x.row_splits":        tensor.Vector([]int64{0, 2, 3}),
		"x.values.row_splits": tensor.Vector([]int64{0, 1, 2, 4}),
		"x.values.values":     tensor.Vector([]float32{1, 2, 3, 4}),
	})
	assert.Equal(t, []float32{3, 7}, values[float32](t, out["sums"]))
}

func TestForgottenModelIsFreed(t *testing.T) {
	before := nothingNative(t)
	m, err := tf.LoadSavedModel(modelDir("affine"))
	require.NoError(t, err)
	require.Greater(t, tf.ReadStats().Objects, before.Objects)
	runtime.KeepAlive(m)
	collectUntil(t, func() bool { return tf.ReadStats() == before })
}

func TestBadOptionsAreErrors(t *testing.T) {
	load(t, "affine") // fixes the intra-op pool
	for want, option := range map[string]tf.Option{
		"WithIntraOpThreads(0)":  tf.WithIntraOpThreads(0),
		"WithInterOpThreads(-1)": tf.WithInterOpThreads(-1),
		"too late":               tf.WithIntraOpThreads(1023),
		"WithGPUMemory(2)":       tf.WithGPUMemory(2, false),
		"WithMaxCalls(0, 0)":     tf.WithMaxCalls(0, 0),
		"ConfigProto":            tf.WithConfig([]byte{0xff}),
		"missing_ops.so":         tf.WithOpLibraries("missing_ops.so"),
	} {
		_, err := tf.LoadSavedModel(modelDir("affine"), option)
		assert.ErrorContains(t, err, want)
	}
}
