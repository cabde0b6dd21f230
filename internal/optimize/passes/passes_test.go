package passes_test

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/internal/optimize/passes"
	"github.com/tensorbridge/tensorbridge/tf"
)

func TestAPassThatChangesAnAnswerIsDropped(t *testing.T) {
	defer func(all []passes.Pass) { passes.All = all }(passes.All)
	passes.All = slices.Insert(slices.Clone(passes.All), 1, passes.Faulty())
	report := optimized(t, compile(t, 1, func(n net) tf.Output {
		return n.op("Relu", n.op("Mul", n.dense(n.input(-1, 8), 8), float32(100)))
	}))
	require.Len(t, report.Dropped, 1)
	assert.Regexp(t, `^faulty: .* output "y" differs`, report.Dropped[0])
	assert.Contains(t, report.Passes, "fold scales and shifts")
}

// randomStep adds a pattern, or a near miss, that keeps the rank. earlier has values of the same rank.
func (n net) randomStep(x tf.Output, earlier []tf.Output) tf.Output {
	shape, padding := x.Spec().Shape, []string{"SAME", "VALID"}[n.IntN(2)]
	steps := []func() tf.Output{
		func() tf.Output { return n.batchNorm(x) },
		func() tf.Output { return n.op([]string{"Mul", "AddV2", "Sub"}[n.IntN(3)], x, n.weight(width(x))) },
		func() tf.Output { return n.op("RealDiv", x, n.between(-3, -1, 1)) },
		func() tf.Output {
			return n.op([]string{"Relu", "Relu6", "Tanh", "Elu", "LeakyRelu", "Softmax"}[n.IntN(6)], x)
		},
		func() tf.Output { return n.op("Mul", x, n.op("Sigmoid", x)) },
		func() tf.Output { return n.gelu(x, []float32{0.5, 0.45}[n.IntN(2)]) },
		func() tf.Output { return n.layerNorm(x, int32(len(shape)-1), []float32{1e-3, 0.5}[n.IntN(2)]) },
		func() tf.Output { return n.dense(x, 8) },
		func() tf.Output { return n.op("Mul", n.dense(x, 8), n.dense(x, 8)) },
		func() tf.Output {
			if other := earlier[n.IntN(len(earlier))]; slices.Equal(other.Spec().Shape, shape) {
				return n.op("AddV2", x, other)
			}
			return x
		},
	}
	if len(shape) == 3 && width(x) == 8 {
		steps = append(steps, func() tf.Output { return n.op("AddV2", x, n.attention(x)) })
	}
	if len(shape) == 4 && shape[1] >= 3 {
		padded := func() tf.Output { return n.pad(x, n.Int32N(3), n.Int32N(3), []float32{0, 0, -1}[n.IntN(3)]) }
		steps = append(steps,
			func() tf.Output { return n.fusedBatchNorm(x) },
			func() tf.Output { return n.conv(x, 1+2*n.Int64N(2), 1, 8, padding) },
			func() tf.Output { return n.conv(padded(), 3, 1+n.Int64N(2), 8, padding) },
			func() tf.Output { return n.depthwise(padded(), 1+n.Int64N(2), 1, padding) },
			func() tf.Output { return n.pool([]string{"MaxPool", "AvgPool"}[n.IntN(2)], padded(), padding) })
	}
	return steps[n.IntN(len(steps))]()
}

var graphs = flag.Int("graphs", 24, "how many random graphs to test")

func TestRandomGraphsKeepTheirAnswers(t *testing.T) {
	for seed := range *graphs {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			report := optimized(t, compile(t, uint64(seed), func(n net) tf.Output {
				values := []tf.Output{n.input([][]int64{{-1, 8}, {-1, -1, 8}, {-1, 11, 11, 4}, {-1, 12, 12, 8}}[seed%4]...)}
				for range 3 + n.IntN(8) {
					values = append(values, n.randomStep(values[len(values)-1], values))
				}
				return values[len(values)-1]
			}))
			assert.Empty(t, report.Dropped)
		})
	}
}
