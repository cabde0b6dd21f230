package tf_test

import (
	"bytes"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/npy"
	"github.com/tensorbridge/tensorbridge/tf"
)

const oneDNNOn, oneDNNOff = "TF_ENABLE_ONEDNN_OPTS=1", "TF_ENABLE_ONEDNN_OPTS=0"

// runChannelsFirst runs an op that a CPU has only with oneDNN.
func runChannelsFirst(t *testing.T, op string) error {
	b := tf.NewBuilder()
	inputs := []any{b.Placeholder("x", tensor.Float32, nil)}
	attrs := tf.Attrs{"data_format": "NCHW", "strides": []int64{1, 1, 1, 1}, "padding": "VALID"}
	if strings.HasSuffix(op, "Pool") {
		attrs["ksize"] = []int64{1, 1, 2, 2}
	} else {
		filter, _ := ramp(t, 2, 2, 3, 1)
		inputs = append(inputs, filter)
	}
	b.Named("y").Op(op, attrs, inputs...)
	x, _ := ramp(t, 1, 3, 4, 4)
	_, err := sessionOn(t, builtGraph(t, b), tf.WithGPUs()).Run(t.Context(), tf.Tensors{"x": x}, []string{"y"})
	return err
}

var channelsFirstOps = []string{"Conv2D", "DepthwiseConv2dNative", "MaxPool", "AvgPool"}

func TestChannelsFirstErrorSaysHowToTurnOneDNNOn(t *testing.T) {
	if !inOwnProcess(t, oneDNNOff) {
		return
	}
	for _, op := range channelsFirstOps {
		assert.ErrorContains(t, runChannelsFirst(t, op), oneDNNOn, op)
	}
}

func TestOneDNNChangesNoAnswer(t *testing.T) {
	if !inOwnProcess(t, oneDNNOn) {
		return
	}
	for _, op := range channelsFirstOps {
		if runtime.GOARCH == "arm64" && op == "AvgPool" {
			continue // oneDNN does not take it over there
		}
		require.NoError(t, runChannelsFirst(t, op), "oneDNN is not on")
	}
	t.Run("imported", testImportedFusionCases)
	t.Run("layer normalization", testLayerNormKeepsItsEpsilon)
}

func testImportedFusionCases(t *testing.T) {
	graphDef, err := os.ReadFile("testdata/fusions/cases.pb")
	require.NoError(t, err)
	g, err := tf.ImportGraph(graphDef)
	require.NoError(t, err)
	archive, err := os.ReadFile("testdata/fusions/cases.npz")
	require.NoError(t, err)
	arrays, err := npy.ReadArchive(bytes.NewReader(archive), int64(len(archive)))
	require.NoError(t, err)
	require.NotEmpty(t, arrays)

	s := sessionOn(t, g)
	for input, x := range arrays {
		name, ok := strings.CutSuffix(input, "/x")
		if !ok {
			continue
		}
		for _, fetch := range []string{name + "/y", name + "/called"} {
			t.Run(fetch, func(t *testing.T) {
				out, err := s.Run(t.Context(), tf.Tensors{input: x}, []string{fetch})
				require.NoError(t, err)
				require.Equal(t, arrays[name+"/y"].Shape(), out[fetch].Shape())
				assert.InDeltaSlice(t, values[float32](t, arrays[name+"/y"]), values[float32](t, out[fetch]), 1e-4)
			})
		}
	}
}

func builtLayerNorm(t *testing.T) *tf.Graph {
	b, keep := tf.NewBuilder(), tf.Attrs{"keep_dims": true}
	x := b.Placeholder("x", tensor.Float32, tensor.Shape{-1, -1, 4})
	mean := b.Op("Mean", keep, x, []int32{2})
	variance := b.Op("Mean", keep, b.Op("Square", nil, b.Op("Sub", nil, x, mean)), []int32{2})
	scale := b.Op("Mul", nil, b.Op("Rsqrt", nil, b.Op("AddV2", nil, variance, 1e-6)), []float32{2, 2, 2, 2})
	shift := b.Op("Sub", nil, []float32{1, 1, 1, 1}, b.Op("Mul", nil, mean, scale))
	b.Named("y").Op("Identity", nil, b.Op("AddV2", nil, b.Op("Mul", nil, x, scale), shift))
	return builtGraph(t, b)
}

func testLayerNormKeepsItsEpsilon(t *testing.T) {
	x, err := tensor.Of([][][]float32{{{0, 0.01, 0.02, 0.03}}})
	require.NoError(t, err)
	in, want := tf.Tensors{"x": x}, []float32{1 - 2*1.3363, 1 - 2*0.4454, 1 + 2*0.4454, 1 + 2*1.3363}

	m, err := tf.LoadSavedModel("testdata/fusions/model")
	require.NoError(t, err)
	defer m.Close()
	assert.InDeltaSlice(t, want, values[float32](t, call(t, signature(t, m, ""), in)["y"]), 1e-3, "in a model")
	assert.InDeltaSlice(t, want, fetchAs[float32](t, sessionOn(t, builtLayerNorm(t)), in, "y"), 1e-3, "in a session")

	c := graphContext(t)
	member, first := joined(t, c, "g", builtLayerNorm(t)), tf.EngineOf(c)
	assert.InDeltaSlice(t, want, fetchAs[float32](t, member, in, "y"), 1e-3, "in a context")
	passThrough(t, c, 0, heavy)
	passThrough(t, c, 1, 0)
	require.NotSame(t, first, tf.EngineOf(c))
	assert.InDeltaSlice(t, want, fetchAs[float32](t, member, in, "y"), 1e-3, "after a move")
}

func TestAnImageSmallerThanAPoolsWindowDoesNotAbort(t *testing.T) {
	for _, op := range []string{"MaxPool", "AvgPool"} {
		pool := func(b *tf.Builder, x tf.Output) tf.Output {
			return b.Op(op, tf.Attrs{"ksize": []int{1, 3, 3, 1}, "strides": []int{1, 2, 2, 1}, "padding": "VALID"}, x)
		}
		image := func(b *tf.Builder) tf.Output { return b.Placeholder("x", tensor.Float32, tensor.Shape{-1, -1, -1, 1}) }
		m := compiled(t, func(b *tf.Builder) outputs {
			f := b.Function("pool", func(f *tf.Builder) (args, results []tf.Output) {
				x := image(f)
				return []tf.Output{x}, []tf.Output{pool(f, x)}
			})
			x := image(b)
			return outputs{"y": pool(b, x), "called": b.Op("PartitionedCall", tf.Attrs{"f": f, "Tout": []tensor.DType{tensor.Float32}}, []tf.Output{x})}
		})
		for _, name := range []string{"y", "called"} {
			s := signature(t, m, "", tf.OnlyOutputs(name))
			fitting, _ := ramp(t, 1, 3, 3, 1)
			assert.Equal(t, tensor.Shape{1, 1, 1, 1}, call(t, s, tf.Tensors{"x": fitting})[name].Shape())
			small, _ := ramp(t, 1, 1, 1, 1)
			if out, err := s.Call(t.Context(), tf.Tensors{"x": small}); err == nil { // as it is with oneDNN off
				assert.Zero(t, out[name].NumElements())
			} else {
				assert.ErrorContains(t, err, "smaller than its window")
			}
		}
	}
}
