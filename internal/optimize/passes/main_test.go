package passes_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/internal/model"
	"github.com/tensorbridge/tensorbridge/internal/optimize"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// net builds a graph with seeded random weights.
type net struct {
	*tf.Builder
	*rand.Rand
}

func (n net) op(opType string, inputs ...any) tf.Output { return n.Op(opType, nil, inputs...) }

func (n net) input(shape ...int64) tf.Output { return n.Placeholder("x", tensor.Float32, shape) }

func (n net) uniform(low, high float32, shape ...int64) *tensor.Tensor {
	t, values, _ := tensor.Make[float32](shape)
	for i := range values {
		values[i] = low + (high-low)*n.Float32()
	}
	return t
}

func (n net) between(low, high float32, shape ...int64) tf.Output {
	return n.Variable("", n.uniform(low, high, shape...))
}

func (n net) weight(shape ...int64) tf.Output { return n.between(-0.5, 0.5, shape...) }

func width(x tf.Output) int64 { return x.Spec().Shape[len(x.Spec().Shape)-1] }

func (n net) dense(x tf.Output, units int64) tf.Output {
	product := "MatMul"
	if len(x.Spec().Shape) > 2 {
		product = "BatchMatMulV2"
	}
	return n.op("BiasAdd", n.op(product, x, n.weight(width(x), units)), n.weight(units))
}

func (n net) conv(x tf.Output, window, stride, filters int64, padding string) tf.Output {
	return n.Op("Conv2D", tf.Attrs{"strides": []int64{1, stride, stride, 1}, "padding": padding}, x, n.weight(window, window, width(x), filters))
}

func (n net) depthwise(x tf.Output, stride, multiplier int64, padding string) tf.Output {
	return n.Op("DepthwiseConv2dNative", tf.Attrs{"strides": []int64{1, stride, stride, 1}, "padding": padding}, x, n.weight(3, 3, width(x), multiplier))
}

func (n net) pool(opType string, x tf.Output, padding string) tf.Output {
	return n.Op(opType, tf.Attrs{"ksize": []int{1, 3, 3, 1}, "strides": []int{1, 2, 2, 1}, "padding": padding}, x)
}

func (n net) pad(x tf.Output, before, after int32, value float32) tf.Output {
	return n.op("PadV2", x, [][]int32{{0, 0}, {before, after}, {before, after}, {0, 0}}, value)
}

// batchNorm is as Keras 3 writes it. Some of its scales are negative.
func (n net) batchNorm(x tf.Output) tf.Output {
	c := width(x)
	factor := n.op("Mul", n.op("Rsqrt", n.op("AddV2", n.between(0.5, 2, c), float32(1e-3))), n.between(-1, 2, c))
	return n.op("AddV2", n.op("Mul", x, factor), n.op("Sub", n.weight(c), n.op("Mul", n.weight(c), factor)))
}

func (n net) fusedBatchNorm(x tf.Output) tf.Output {
	c := width(x)
	return n.Op("FusedBatchNormV3", tf.Attrs{"is_training": false, "epsilon": 1e-3}, x, n.between(-1, 2, c), n.weight(c), n.weight(c), n.between(0.5, 2, c))
}

func (n net) layerNorm(x tf.Output, axis int32, epsilon float32) tf.Output {
	mean := func(v tf.Output) tf.Output { return n.Op("Mean", tf.Attrs{"keep_dims": true}, v, []int32{axis}) }
	centre := mean(x)
	factor := n.op("Mul", n.op("Rsqrt", n.op("AddV2", mean(n.op("SquaredDifference", x, n.op("StopGradient", centre))), epsilon)), n.weight(width(x)))
	return n.op("AddV2", n.op("Mul", x, factor), n.op("Sub", n.weight(width(x)), n.op("Mul", centre, factor)))
}

func (n net) gelu(x tf.Output, half float32) tf.Output {
	return n.op("Mul", n.op("Mul", x, half), n.op("AddV2", n.op("Erf", n.op("RealDiv", x, float32(math.Sqrt2))), float32(1)))
}

// attention takes [batch, length, 8], and has two heads.
func (n net) attention(x tf.Output) tf.Output {
	batch := n.Op("Unpack", tf.Attrs{"num": 3}, n.op("Shape", x))
	heads := func() tf.Output {
		cut := n.op("Reshape", n.dense(x, 8), n.op("Pack", []tf.Output{batch, batch.Nth(1), n.Const(int32(2)), n.Const(int32(4))}))
		return n.op("Transpose", cut, []int32{0, 2, 1, 3})
	}
	scores := n.op("RealDiv", n.Op("BatchMatMulV2", tf.Attrs{"adj_y": true}, heads(), heads()), float32(2))
	mixed := n.op("Transpose", n.op("BatchMatMulV2", n.op("Softmax", scores), heads()), []int32{0, 2, 1, 3})
	return n.op("Reshape", mixed, n.op("Pack", []tf.Output{batch, batch.Nth(1), n.Const(int32(8))}))
}

func compile(t *testing.T, seed uint64, build func(net) tf.Output) *tf.Model {
	t.Helper()
	m, err := tf.Compile(func(b *tf.Builder) map[string]tf.Output {
		return map[string]tf.Output{"y": build(net{b, rand.New(rand.NewPCG(seed, 1))})}
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, m.Close()) })
	return m
}

// unseen returns inputs that the optimizer did not check on.
func unseen(t *testing.T, s *tf.Signature, rows int64) tf.Tensors {
	t.Helper()
	in, n := tf.Tensors{}, net{Rand: rand.New(rand.NewPCG(7, uint64(rows)))}
	for _, spec := range s.Inputs() {
		shape := slices.Clone(spec.Shape)
		for axis := range shape {
			if shape[axis] < 0 {
				shape[axis] = []int64{rows, 11}[min(axis, 1)]
			}
		}
		values := n.uniform(-3, 3, shape...)
		if spec.DType != tensor.Float32 {
			values = n.uniform(0, 4.9, shape...)
		}
		var err error
		in[spec.Name], err = tensor.Cast(values, spec.DType)
		require.NoError(t, err)
	}
	return in
}

func requireNear(t *testing.T, want, got *tensor.Tensor) {
	t.Helper()
	require.Equal(t, want.Shape(), got.Shape())
	wanted, err := tensor.Values[float32](want)
	require.NoError(t, err)
	values, err := tensor.Values[float32](got)
	require.NoError(t, err)
	largest := 1e-3
	for _, v := range wanted {
		largest = max(largest, math.Abs(float64(v)))
	}
	require.InDeltaSlice(t, wanted, values, 5e-5*largest)
}

// optimized returns the report on a model, having compared it with what TensorFlow makes of the graph as it was.
func optimized(t *testing.T, m *tf.Model) tf.Optimization {
	t.Helper()
	saved, err := m.Signature("")
	require.NoError(t, err)
	require.NoError(t, (*model.Model)(m).Optimize(optimize.Settings{IgnoreTimes: true}))
	report := m.Optimizations()[0]
	require.True(t, report.Optimized, report.Reason)
	for _, rows := range []int64{0, 1, 2, 21} {
		in := unseen(t, saved, rows)
		want, wantErr := saved.Call(t.Context(), in)
		got, err := m.Call(t.Context(), in)
		if rows == 0 && wantErr != nil {
			continue
		}
		require.NoError(t, wantErr)
		require.NoError(t, err)
		requireNear(t, want["y"], got["y"])
	}
	return report
}

// cases says, for graphs that have a pattern or just miss it, whether a pass applies.
type cases map[string]struct {
	applies bool
	build   func(net) tf.Output
}

// check also requires that the optimizer's own comparison had nothing to catch.
func (c cases) check(t *testing.T, pass string) {
	for name, one := range c {
		t.Run(name, func(t *testing.T) {
			report := optimized(t, compile(t, 1, one.build))
			assert.Empty(t, report.Dropped)
			assert.Equal(t, one.applies, slices.Contains(report.Passes, pass), report.Passes)
		})
	}
}
