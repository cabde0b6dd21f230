package tf_test

import (
	"bytes"
	"context"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	pprof "github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/internal/model"
	"github.com/tensorbridge/tensorbridge/internal/optimize"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// surelyOptimized is WithOptimization whose outcome does not depend on timing.
func surelyOptimized(t *testing.T, m *tf.Model) *tf.Model {
	t.Helper()
	require.NoError(t, (*model.Model)(m).Optimize(optimize.Settings{IgnoreTimes: true}))
	return m
}

func reportOn(m *tf.Model, key string) tf.Optimization {
	all := m.Optimizations()
	return all[slices.IndexFunc(all, func(o tf.Optimization) bool { return o.Signature == key })]
}

func ranOptimized(t *testing.T, s *tf.Signature, in tf.Tensors) bool {
	t.Helper()
	p, err := s.Profile(t.Context(), in)
	require.NoError(t, err)
	return slices.ContainsFunc(p.Nodes, func(e tf.ProfileEntry) bool { return strings.Contains(e.Node, "optimized_") })
}

func TestAnOptimizedModelGivesPythonsAnswerAndLeavesNothingBehind(t *testing.T) {
	before := nothingNative(t)
	x, _ := ramp(t, 1, 64)
	m, err := tf.LoadSavedModel(modelDir("mlp"), tf.WithOptimization(tf.Tensors{"x": x}, tf.Tensors{"other": x}))
	require.NoError(t, err)
	report := reportOn(m, "serving_default")
	assert.Equal(t, 1, report.Samples)
	assert.Equal(t, "[1,64]", report.Timings[0].Shapes)
	assert.Contains(t, report.String(), `"serving_default"`)
	for _, y := range call(t, signature(t, m, ""), tf.Tensors{"x": x}) {
		assert.InDeltaSlice(t, pythonAnswer(t, "mlp"), values[float32](t, y), 1e-5)
	}
	require.NoError(t, m.Close())
	awaitStats(t, before)
	assert.Nil(t, load(t, "affine").Optimizations())
}

func TestFixedVariablesCannotBeChanged(t *testing.T) {
	m := load(t, "mlp", tf.WithOptimization())
	name, prefix := m.Variables()[0].Name, filepath.Join(t.TempDir(), "checkpoint")
	value, err := m.Variable(t.Context(), name)
	require.NoError(t, err)
	assert.ErrorContains(t, m.SetVariable(t.Context(), name, value), "WithOptimization")
	assert.ErrorContains(t, m.Save(t.Context(), prefix), "WithOptimization")
	assert.ErrorContains(t, m.Restore(t.Context(), filepath.Join(modelDir("mlp"), "variables", "variables")), "WithOptimization")
	assert.NoError(t, m.Export(t.Context(), filepath.Join(t.TempDir(), "model")))
}

func TestVariablesThatASignatureWritesStayLive(t *testing.T) {
	m := surelyOptimized(t, load(t, "effects"))
	require.True(t, reportOn(m, "total").Optimized)
	assert.Contains(t, reportOn(m, "add").Reason, "effects")
	total := func() float32 {
		for _, y := range call(t, signature(t, m, "total"), nil) {
			return values[float32](t, y)[0]
		}
		return -1
	}
	assert.Zero(t, total(), "checking changed the state")
	require.NoError(t, m.SetVariable(t.Context(), m.Variables()[0].Name, tensor.Scalar[float32](5)))
	assert.InDelta(t, 5, total(), 0)
}

func TestOnlyTheVariablesThatAreWrittenAreLive(t *testing.T) {
	m, err := tf.Compile(func(b *tf.Builder) map[string]tf.Output {
		count, step := b.Variable("count", float32(0)), b.Variable("step", float32(2))
		added := b.Op("AssignAddVariableOp", nil, count, step)
		return map[string]tf.Output{"y": b.After(added).Op("Identity", nil, step)}
	}, tf.WithOptimization())
	require.NoError(t, err)
	defer m.Close()
	count, err := m.Variable(t.Context(), "count")
	require.NoError(t, err)
	assert.Equal(t, []float32{0}, values[float32](t, count))
	assert.NoError(t, m.SetVariable(t.Context(), "count", count))
	assert.ErrorContains(t, m.SetVariable(t.Context(), "step", count), "WithOptimization")
}

func TestOptimizedSignaturesKeepTheirTablesChecksAndDeadlines(t *testing.T) {
	words := tf.Tensors{signature(t, load(t, "text"), "lookup").Inputs()[0].Name: tensor.Vector([]string{"hello", "nothing"})}
	text := surelyOptimized(t, load(t, "text"))
	require.True(t, reportOn(text, "lookup").Optimized)
	assert.True(t, tensor.Equal(call(t, signature(t, load(t, "text"), "lookup"), words)["y"], call(t, signature(t, text, "lookup"), words)["y"]))

	batching := surelyOptimized(t, load(t, "batching"))
	require.True(t, reportOn(batching, "asserted").Optimized)
	_, err := signature(t, batching, "asserted").Call(t.Context(), tf.Tensors{"x": tensor.Vector([]float32{-1})})
	assert.ErrorContains(t, err, "assertion failed")
	assert.Contains(t, reportOn(batching, "noisy").Reason, "another answer each time")
	assert.Contains(t, reportOn(batching, "examples").Reason, "without a sample")

	require.True(t, reportOn(batching, "count").Optimized)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err = signature(t, batching, "count").Call(ctx, tf.Tensors{"n": tensor.Vector([]int64{math.MaxInt64})})
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestInputsThatAreNotFiniteRunAsSaved(t *testing.T) {
	s := signature(t, surelyOptimized(t, load(t, "mlp")), "", tf.IgnoreExtraInputs())
	x, data := ramp(t, 1, 64)
	assert.True(t, ranOptimized(t, s, tf.Tensors{"x": x}))
	for _, odd := range []float64{math.NaN(), math.Inf(-1)} {
		data[63] = float32(odd)
		assert.False(t, ranOptimized(t, s, tf.Tensors{"x": x}), odd)
	}
}

func TestOptimizationRefusesWhatItCannotDo(t *testing.T) {
	_, err := tf.LoadSavedModel(modelDir("affine"), tf.WithOptimization(tf.Tensors{"x": nil}))
	require.ErrorContains(t, err, `the sample for "x"`)
	_, err = tf.LoadSavedModel(modelDir("affine"), tf.WithOptimization(), tf.WithTarget("grpc://127.0.0.1:1"))
	assert.ErrorContains(t, err, "cannot go with WithTarget")
}

func TestAProfileCountsEachRunOfEachOp(t *testing.T) {
	p, err := signature(t, load(t, "batching"), "count").Profile(t.Context(), tf.Tensors{"n": tensor.Vector([]int64{7})})
	require.NoError(t, err)
	at := slices.IndexFunc(p.Ops, func(e tf.ProfileEntry) bool { return e.Op == "LoopCond" })
	assert.Equal(t, 8, p.Ops[at].Runs)
	assert.Contains(t, p.String(), p.Ops[0].Op)

	var file bytes.Buffer
	require.NoError(t, p.WritePprof(&file))
	parsed, err := pprof.Parse(&file)
	require.NoError(t, err)
	require.Len(t, parsed.Sample, len(p.Nodes))
	assert.Equal(t, int64(p.Nodes[0].Time), parsed.Sample[0].Value[1])
	assert.Equal(t, p.Nodes[0].Op, parsed.Sample[0].Location[0].Line[0].Function.Name)
}

func TestProfilingRunsASignatureWithEffectsOnce(t *testing.T) {
	m := load(t, "effects")
	add := signature(t, m, "add")
	_, err := add.Profile(t.Context(), tf.Tensors{add.Inputs()[0].Name: tensor.Scalar[float32](3)})
	require.NoError(t, err)
	total, err := m.Variable(t.Context(), m.Variables()[0].Name)
	require.NoError(t, err)
	assert.Equal(t, []float32{3}, values[float32](t, total))
}

func testOnlyPortableKernelsAreChosen(t *testing.T) {
	report := reportOn(surelyOptimized(t, load(t, "lstm")), "serving_default")
	require.True(t, report.Optimized, report.Reason)
	assert.NotContains(t, report.Passes, "rewrite recurrent loops")
	assert.Empty(t, report.Timings[0].Kernels)
}

func TestARerunAsSavedIsOneCallAndLeavesNothingBehind(t *testing.T) {
	before, observed := nothingNative(t), 0
	m, err := tf.Compile(func(b *tf.Builder) map[string]tf.Output {
		ids := b.Placeholder("x", tensor.Int32, tensor.Shape{-1})
		return map[string]tf.Output{"y": b.Named("lookup").Op("GatherV2", nil, b.Variable("table", []float32{4, 5}), ids, int32(0))}
	}, tf.WithMaxCalls(1, 0), tf.WithObserver(func(context.Context, tf.CallInfo) { observed++ }))
	require.NoError(t, err)
	s := signature(t, surelyOptimized(t, m), "")
	require.Zero(t, observed, "the observer saw a trial")

	good, bad, into := tf.Tensors{"x": tensor.Vector([]int32{1})}, tf.Tensors{"x": tensor.Vector([]int32{2})}, tensor.Vector([]float32{9})
	_, err = s.Call(t.Context(), bad)
	require.ErrorContains(t, err, "{{node lookup}}")
	require.ErrorContains(t, s.CallView(t.Context(), bad, func(tf.Tensors) error { return nil }), "{{node lookup}}")
	require.ErrorContains(t, s.CallInto(t.Context(), bad, tf.Tensors{"y": into}), "{{node lookup}}")
	assert.Equal(t, []float32{9}, values[float32](t, into))
	require.NoError(t, s.CallInto(t.Context(), good, tf.Tensors{"y": into}))
	assert.Equal(t, []float32{5}, values[float32](t, into))
	assert.Equal(t, 4, observed)
	assert.True(t, ranOptimized(t, s, good))

	require.NoError(t, m.Close())
	_, err = s.Profile(t.Context(), good)
	require.ErrorIs(t, err, tf.ErrClosed)
	awaitStats(t, before)
}

func TestAProfileEndsWithItsContextAndLeavesNothingBehind(t *testing.T) {
	before := nothingNative(t)
	m, err := tf.LoadSavedModel(modelDir("batching"))
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err = signature(t, m, "count").Profile(ctx, tf.Tensors{"n": tensor.Vector([]int64{math.MaxInt64})})
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.NoError(t, m.Close())
	awaitStats(t, before)
}

func TestAnInputWithManyFreeDimensionsIsNotMadeUp(t *testing.T) {
	m, err := tf.Compile(func(b *tf.Builder) map[string]tf.Output {
		return map[string]tf.Output{"y": b.Op("Neg", nil, b.Placeholder("x", tensor.Float32, slices.Repeat(tensor.Shape{-1}, 8)))}
	})
	require.NoError(t, err)
	defer m.Close()
	_, err = signature(t, m, "").Profile(t.Context(), nil)
	assert.ErrorContains(t, err, "too large to make up")
}

func TestAHolderOptimizesEachVersionAndLeavesNothingBehind(t *testing.T) {
	before := nothingNative(t)
	x, _ := ramp(t, 1, 64)
	h, err := tf.NewHolder(t.Context(), modelDir("mlp"), tf.HolderConfig{Options: []tf.Option{tf.WithOptimization(tf.Tensors{"x": x})}})
	require.NoError(t, err)
	require.NoError(t, h.Reload(t.Context(), modelDir("mlp")))
	require.NoError(t, h.Use(func(m *tf.Model, _ tf.Version) error {
		assert.Equal(t, 1, reportOn(m, "serving_default").Samples)
		for _, y := range call(t, signature(t, m, ""), tf.Tensors{"x": x}) {
			assert.InDeltaSlice(t, pythonAnswer(t, "mlp"), values[float32](t, y), 1e-5)
		}
		return nil
	}))
	require.NoError(t, h.Close())
	awaitStats(t, before)
}
