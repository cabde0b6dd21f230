package passes_test

import (
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/model"
	"github.com/tensorbridge/tensorbridge/internal/optimize"
	"github.com/tensorbridge/tensorbridge/internal/optimize/kernels"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// These tests call with inputs of a kind that the optimizer's own comparison never sees.

// requireAsSaved wants the answer of the graph as it was, or its error, for each value of the input x.
func requireAsSaved(t *testing.T, settings optimize.Settings, build func(net) tf.Output, inputs ...*tensor.Tensor) {
	t.Helper()
	m := compile(t, 1, build)
	saved, err := m.Signature("")
	require.NoError(t, err)
	settings.IgnoreTimes = true
	require.NoError(t, (*model.Model)(m).Optimize(settings))
	require.True(t, m.Optimizations()[0].Optimized, m.Optimizations()[0].Reason)
	assert.Empty(t, m.Optimizations()[0].Dropped)
	for _, x := range inputs {
		want, wantErr := saved.Call(t.Context(), tf.Tensors{"x": x})
		got, err := m.Call(t.Context(), tf.Tensors{"x": x})
		if wantErr != nil {
			assert.Error(t, err, "on %v, in place of %v", x.Shape(), wantErr)
			continue
		}
		require.NoError(t, err)
		requireNear(t, want["y"], got["y"])
	}
}

func filled(value float32, shape ...int64) *tensor.Tensor {
	t, values, _ := tensor.Make[float32](shape)
	for i := range values {
		values[i] = value
	}
	return t
}

func waves(shape ...int64) *tensor.Tensor {
	t, values, _ := tensor.Make[float32](shape)
	for i := range values {
		values[i] = float32(math.Sin(float64(i)))
	}
	return t
}

func sample(x *tensor.Tensor) optimize.Settings {
	return optimize.Settings{Samples: []tf.Tensors{{"x": x}}}
}

// Keras's Normalization divides a feature that never varied by 1e-7.
func TestAMeanIsTakenFromRawFeaturesExactly(t *testing.T) {
	x, err := tensor.Of([][]float32{{0.3, 7, 0.9}})
	require.NoError(t, err)
	requireAsSaved(t, optimize.Settings{}, func(n net) tf.Output {
		return n.dense(n.op("RealDiv", n.op("Sub", n.input(-1, 3), []float32{0.5, 7, 0.5}), []float32{1, 1e-7, 1}), 4)
	}, x)
	requireAsSaved(t, optimize.Settings{}, func(n net) tf.Output {
		norm := n.Op("FusedBatchNormV3", tf.Attrs{"is_training": false, "epsilon": 1e-3},
			n.input(-1, 2, 2, 2), []float32{1, 1}, []float32{0.3, 0.3}, []float32{101325, 101324}, []float32{2, 3})
		return n.conv(norm, 1, 1, 4, "VALID")
	}, filled(101326, 1, 2, 2, 2))
}

func TestUnstackingTheWrongNumberIsStillAnError(t *testing.T) {
	requireAsSaved(t, sample(waves(1, 2)), func(n net) tf.Output {
		x := n.input(-1, 2)
		kept := n.op("GatherV2", x, n.op("Reshape", n.op("Where", n.op("Less", n.op("Max", x, int32(0)), float32(5))), []int32{-1}), int32(1))
		parts := n.Op("Unpack", tf.Attrs{"num": 2, "axis": 1}, kept)
		return n.op("Abs", n.Op("Pack", tf.Attrs{"axis": 1}, []tf.Output{parts, parts.Nth(1)}))
	}, filled(6, 1, 2), waves(2, 2))
}

// Python's set_shape records a size that nothing checks, as people do after decoding an image.
func TestASizeThatTheModelOnlyClaimsIsNotTrusted(t *testing.T) {
	requireAsSaved(t, optimize.Settings{}, func(n net) tf.Output {
		side := n.op("Sub", int32(9), n.Op("Cast", tf.Attrs{"DstT": tensor.Int32}, n.op("Less", n.op("Max", n.input(1, 1), []int32{0, 1}), float32(5))))
		resize := n.Function("resize", func(f *tf.Builder) (args, results []tf.Output) {
			args = []tf.Output{f.Placeholder("image", tensor.Float32, tensor.Shape{1, 4, 4, 2}), f.Placeholder("size", tensor.Int32, tensor.Shape{2})}
			return args, []tf.Output{f.Op("ResizeBilinear", tf.Attrs{"_output_shapes": []tensor.Shape{{1, 8, 8, 2}}}, args[0], args[1])}
		})
		image := n.Op("PartitionedCall", tf.Attrs{"f": resize, "Tout": []tensor.DType{tensor.Float32}},
			[]tf.Output{n.op("Identity", n.weight(1, 4, 4, 2)), n.op("Pack", []tf.Output{side, side})})
		return n.Op("Conv2D", tf.Attrs{"strides": []int{1, 2, 2, 1}, "padding": "VALID"}, n.pad(image, 0, 1, 0), n.weight(3, 3, 2, 4))
	}, filled(0, 1, 1), filled(6, 1, 1))
}

var oneDNN = kernels.Others[0]

func TestKernelsTakeRowsThatWereAllFilteredOut(t *testing.T) {
	positive := func(n net, shape ...int64) tf.Output {
		x := n.input(shape...)
		sums := n.op("Sum", x, []int32{1, 2, 3}[:len(shape)-1])
		return n.op("GatherV2", x, n.op("Reshape", n.op("Where", n.op("Greater", sums, float32(0))), []int32{-1}), int32(0))
	}
	swish := func(n net, x tf.Output) tf.Output { return n.op("Mul", x, n.op("Sigmoid", x)) }
	for name, one := range map[string]struct {
		shape []int64
		build func(net, tf.Output) tf.Output
	}{
		"dense":      {[]int64{8}, func(n net, x tf.Output) tf.Output { return n.op("Relu", n.dense(x, 4)) }},
		"residual":   {[]int64{8}, func(n net, x tf.Output) tf.Output { return n.op("AddV2", n.dense(x, 8), x) }},
		"softmax":    {[]int64{8}, func(n net, x tf.Output) tf.Output { return n.op("Softmax", x) }},
		"swish":      {[]int64{8}, swish},
		"layer norm": {[]int64{8}, func(n net, x tf.Output) tf.Output { return n.layerNorm(x, 1, 1e-3) }},
		"attention":  {[]int64{3, 8}, net.attention},
		"conv":       {[]int64{5, 5, 2}, func(n net, x tf.Output) tf.Output { return n.conv(x, 3, 1, 4, "VALID") }},
		"depthwise":  {[]int64{5, 5, 2}, func(n net, x tf.Output) tf.Output { return n.depthwise(x, 1, 2, "VALID") }},
		"max pool":   {[]int64{5, 5, 2}, func(n net, x tf.Output) tf.Output { return n.pool("MaxPool", x, "VALID") }},
		"mean pool":  {[]int64{5, 5, 2}, func(n net, x tf.Output) tf.Output { return n.pool("AvgPool", x, "SAME") }},
	} {
		t.Run(name, func(t *testing.T) {
			settings := sample(filled(1, slices.Concat([]int64{1}, one.shape)...))
			settings.Kernel = oneDNN
			requireAsSaved(t, settings, func(n net) tf.Output { return one.build(n, positive(n, slices.Concat([]int64{-1}, one.shape)...)) },
				filled(-1, slices.Concat([]int64{2}, one.shape)...))
		})
	}
}

func TestKernelsTakeImagesSmallerThanTheirWindows(t *testing.T) {
	library, err := cbridge.Load()
	require.NoError(t, err)
	if library.MayUseOneDNN() {
		t.Skip("with oneDNN on, the graph as saved refuses these inputs")
	}
	for name, build := range map[string]func(net, tf.Output) tf.Output{
		"conv": func(n net, x tf.Output) tf.Output { return n.conv(n.conv(x, 3, 1, 4, "VALID"), 3, 2, 3, "SAME") },
		"padded": func(n net, x tf.Output) tf.Output {
			return n.conv(n.pad(n.conv(x, 3, 1, 4, "VALID"), 2, 2, 0), 3, 1, 3, "VALID")
		},
		"depthwise": func(n net, x tf.Output) tf.Output { return n.depthwise(x, 2, 2, "VALID") },
		"max pool":  func(n net, x tf.Output) tf.Output { return n.pool("MaxPool", x, "VALID") },
		"mean pool": func(n net, x tf.Output) tf.Output { return n.pool("AvgPool", x, "VALID") },
	} {
		t.Run(name, func(t *testing.T) {
			requireAsSaved(t, optimize.Settings{Kernel: oneDNN, Samples: []tf.Tensors{{"x": waves(1, 7, 7, 2)}}},
				func(n net) tf.Output { return build(n, n.input(-1, -1, -1, 2)) },
				waves(1, 3, 3, 2), waves(1, 1, 1, 2), waves(1, 2, 2, 2), waves(2, 2, 5, 2))
		})
	}
}

// A written model has no graph as saved to fall back on, so its own errors show.
func TestACheckComesBeforeAllOfAFunctionThatItGuards(t *testing.T) {
	m := compile(t, 1, func(n net) tf.Output {
		x, id := n.input(2), n.Placeholder("id", tensor.Int32, tensor.Shape{})
		pick := n.Function("pick", func(f *tf.Builder) (args, results []tf.Output) {
			args = []tf.Output{f.Placeholder("x", tensor.Float32, tensor.Shape{2}), f.Placeholder("id", tensor.Int32, tensor.Shape{})}
			return args, []tf.Output{f.Op("Mul", nil, args[0], f.Op("GatherV2", nil, []float32{4, 5}, args[1], int32(0)))}
		})
		late := n.op("Abs", id)
		for range 8 { // so that an unguarded lookup would fail first
			late = n.op("Minimum", n.op("Square", late), int32(9))
		}
		check := n.op("Assert", n.op("Less", late, int32(2)), []any{"no such id"})
		return n.After(check).Op("PartitionedCall", tf.Attrs{"f": pick, "Tout": []tensor.DType{tensor.Float32}}, []tf.Output{x, id})
	})
	dir := filepath.Join(t.TempDir(), "model")
	reports, err := (*model.Model)(m).WriteOptimized(t.Context(), dir, optimize.Settings{IgnoreTimes: true})
	require.NoError(t, err)
	require.True(t, reports[0].Optimized, reports[0].Reason)
	written, err := tf.LoadSavedModel(dir)
	require.NoError(t, err)
	defer written.Close()
	_, err = written.Call(t.Context(), tf.Tensors{"x": waves(2), "id": tensor.Scalar[int32](7)})
	assert.ErrorContains(t, err, "no such id")
}

func TestKernelsTakeASequenceWhoseTokensWereAllFilteredOut(t *testing.T) {
	requireAsSaved(t, optimize.Settings{Kernel: oneDNN, Samples: []tf.Tensors{{"x": filled(1, 1, 3, 8)}}}, func(n net) tf.Output {
		x := n.input(-1, -1, 8)
		kept := n.op("Reshape", n.op("Where", n.op("Greater", n.op("Max", x, []int32{0, 2}), float32(0))), []int32{-1})
		return n.op("Sum", n.layerNorm(n.attention(n.op("GatherV2", x, kept, int32(1))), 2, 1e-3), int32(1))
	}, filled(-1, 2, 3, 8), waves(2, 1, 8))
}

func TestKernelsTakeLargeAndTinyValues(t *testing.T) {
	var inputs []*tensor.Tensor
	for _, size := range []float32{1e-2, 30, 1e4, 1e15} {
		inputs = append(inputs, net{Rand: rand.New(rand.NewPCG(1, 1))}.uniform(-size, size, 3, 8))
	}
	for name, build := range map[string]func(net, tf.Output) tf.Output{
		"gelu":       func(n net, x tf.Output) tf.Output { return n.gelu(n.dense(x, 8), 0.5) },
		"swish":      func(n net, x tf.Output) tf.Output { return n.op("Mul", x, n.op("Sigmoid", x)) },
		"tanh":       func(n net, x tf.Output) tf.Output { return n.op("Tanh", n.dense(x, 8)) },
		"softmax":    func(n net, x tf.Output) tf.Output { return n.op("Softmax", x) },
		"layer norm": func(n net, x tf.Output) tf.Output { return n.layerNorm(x, 1, 1e-5) },
	} {
		t.Run(name, func(t *testing.T) {
			requireAsSaved(t, optimize.Settings{Kernel: oneDNN}, func(n net) tf.Output { return build(n, n.input(-1, 8)) }, inputs...)
		})
	}
}

// With oneDNN on, TensorFlow can abort on a max pool whose result is empty.
func TestNoInputIsMadeUpThatIsShorterThanAPoolsWindow(t *testing.T) {
	pooled := func(window int) func(net) tf.Output {
		return func(n net) tf.Output {
			text := n.op("ExpandDims", n.input(-1, -1, 2), int32(1))
			words := n.Op("Conv2D", tf.Attrs{"strides": []int{1, 1, 1, 1}, "padding": "VALID"}, text, n.weight(1, 5, 2, 4))
			return n.Op("MaxPool", tf.Attrs{"ksize": []int{1, 1, window, 1}, "strides": []int{1, 1, window, 1}, "padding": "VALID"}, words)
		}
	}
	requireAsSaved(t, optimize.Settings{}, func(n net) tf.Output {
		return n.pool("MaxPool", n.conv(n.input(-1, -1, -1, 1), 1, 100, 4, "VALID"), "VALID")
	}, waves(1, 201, 201, 1))
	requireAsSaved(t, sample(waves(1, 50, 2)), pooled(35), waves(2, 39, 2))

	m := compile(t, 1, pooled(35))
	require.NoError(t, (*model.Model)(m).Optimize(optimize.Settings{IgnoreTimes: true}))
	assert.Contains(t, m.Optimizations()[0].Reason, "smaller than a pool's window")
}
