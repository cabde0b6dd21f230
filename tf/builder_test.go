package tf_test

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func builtGraph(t testing.TB, b *tf.Builder) *tf.Graph {
	t.Helper()
	g, err := b.Build()
	require.NoError(t, err)
	return g
}

func sessionOn(t testing.TB, g *tf.Graph, opts ...tf.Option) *tf.Session {
	t.Helper()
	s, err := tf.NewSession(g, opts...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func fetchAs[T tensor.Element](t testing.TB, s *tf.Session, feeds tf.Tensors, name string) []T {
	t.Helper()
	out, err := s.Run(context.Background(), feeds, []string{name})
	require.NoError(t, err)
	return values[T](t, out[name])
}

func runTargets(t testing.TB, s *tf.Session, targets ...string) {
	t.Helper()
	_, err := s.Run(context.Background(), nil, nil, targets...)
	require.NoError(t, err)
}

func TestBuilderAppliesNamesScopesDevicesAndDependencies(t *testing.T) {
	b := tf.NewBuilder()
	x := b.Placeholder("x", tensor.Float32, tensor.Shape{-1, 3})
	layer := b.Scope("model").Scope("layer")
	first, second := layer.Op("Neg", nil, x), layer.Op("Neg", nil, x)
	top := layer.Device("/cpu:1").After(second).Named("top").Op("TopKV2", tf.Attrs{"sorted": true}, first, 2)
	require.Equal(t, []string{"model/layer/Neg:0", "model/layer/Neg_1:0"}, []string{first.Name(), second.Name()})
	indices := top.Nth(1)
	require.Equal(t, tf.Spec{Name: "model/layer/top:1", DType: tensor.Int32, Shape: tensor.Shape{-1, 2}}, indices.Spec())

	g := builtGraph(t, b)
	op, err := g.Operation("model/layer/top")
	require.NoError(t, err)
	require.Equal(t, "/cpu:1", op.Device)
	require.Equal(t, []string{"model/layer/Neg_1"}, op.ControlInputs)
	in, err := tensor.Of([][]float32{{3, 1, 2}})
	require.NoError(t, err)
	require.Equal(t, []int32{1, 2}, fetchAs[int32](t, sessionOn(t, g, tf.WithCPUDevices(2)), tf.Tensors{"x": in}, indices.Name()))
}

func TestBuilderGivesGoNumbersTheDTypeThatTheOpNeeds(t *testing.T) {
	b := tf.NewBuilder()
	x := b.Const([]float32{1, 2})
	scaled := b.Op("Mul", nil, 0.5, x)
	joined := b.Op("ConcatV2", nil, []any{scaled, []int{7}}, 0)
	large := b.Op("Range", nil, 1<<40, 1<<40+2, 1)
	s := sessionOn(t, builtGraph(t, b))
	require.Equal(t, []float32{0.5, 1, 7}, fetchAs[float32](t, s, nil, joined.Name()))
	require.Equal(t, []int64{1 << 40, 1<<40 + 1}, fetchAs[int64](t, s, nil, large.Name()))
}

func TestBuilderAttributesReadBackAsTheyWereGiven(t *testing.T) {
	given := tf.Attrs{
		"_s": "text", "_i": int64(-3), "_f": float32(0.25), "_b": true, "_t": tensor.Uint8, "_shape": tensor.Shape{-1, 2},
		"_ss": []string{"a", ""}, "_is": []int64{1, 2}, "_fs": []float32{1.5}, "_bs": []bool{true, false},
		"_ts": []tensor.DType{tensor.String}, "_shapes": []tensor.Shape{nil, {}, {4}},
	}
	b := tf.NewBuilder()
	b.Named("op").Op("NoOp", given)
	b.Named("squeeze").Op("Squeeze", tf.Attrs{"squeeze_dims": []int{}}, []float32{1})
	g := builtGraph(t, b)
	for name, want := range given {
		require.Equal(t, want, attrOf(t, g, "op", name))
	}
	require.IsType(t, []int64{}, attrOf(t, g, "squeeze", "squeeze_dims"))
}

func TestBuilderReportsBadInputAndNeverPanics(t *testing.T) {
	other := tf.NewBuilder()
	foreign := other.Const(float32(1))
	builtGraph(t, other)
	closed := foreignRamp(t, 4, func() {})
	require.NoError(t, closed.Close())
	crashing := tensor.Scalar(tensor.VariantData{TypeName: "tensorflow::TensorList"})
	type loop []loop

	for want, mistake := range map[string]func(b *tf.Builder, x tf.Output){
		`did you mean "MatMul"`:   func(b *tf.Builder, x tf.Output) { b.Op("Matmul", nil, x, x) },
		"no such op":              func(b *tf.Builder, x tf.Output) { b.Op("Neg\x00", nil, x) },
		`want 2: "x", "y"`:        func(b *tf.Builder, x tf.Output) { b.Op("Mul", nil, x) },
		"another builder":         func(b *tf.Builder, x tf.Output) { b.Op("Mul", nil, x, foreign) },
		"After: ":                 func(b *tf.Builder, _ tf.Output) { b.After(foreign).Op("NoOp", nil) },
		"zero value":              func(b *tf.Builder, _ tf.Output) { b.Op("AddN", nil, []tf.Output{{}}) },
		"has no outputs":          func(b *tf.Builder, _ tf.Output) { b.Op("Neg", nil, b.Op("NoOp", nil)) },
		"no output 1":             func(b *tf.Builder, x tf.Output) { b.Op("Neg", nil, x.Nth(1)) },
		"no output -1":            func(_ *tf.Builder, x tf.Output) { x.Nth(-1) },
		"not a variable":          func(_ *tf.Builder, x tf.Output) { x.Handle() },
		"want a list":             func(b *tf.Builder, x tf.Output) { b.Op("AddN", nil, x) },
		"want one tensor":         func(b *tf.Builder, x tf.Output) { b.Op("Neg", nil, []tf.Output{x}) },
		"InvalidArgument":         func(b *tf.Builder, _ tf.Output) { b.Op("AddN", nil, []tf.Output{}) },
		"rank 2":                  func(b *tf.Builder, x tf.Output) { b.Op("MatMul", nil, x, x) },
		"float64 does not fit":    func(b *tf.Builder, x tf.Output) { b.Op("TopKV2", tf.Attrs{"Tk": tensor.Int32}, x, 1.5) },
		"int does not fit uint64": func(b *tf.Builder, _ tf.Output) { b.Op("Mul", nil, b.Const(uint64(1)), -1) },
		"string does not fit":     func(b *tf.Builder, x tf.Output) { b.Op("Mul", nil, x, "2") },
		`input "x"`:               func(b *tf.Builder, _ tf.Output) { b.Op("Neg", nil, nil) },
		"is nil":                  func(b *tf.Builder, _ tf.Output) { b.Const((*tensor.Tensor)(nil)) },
		"after Close":             func(b *tf.Builder, _ tf.Output) { b.Const(closed) },
		"variant: check":          func(b *tf.Builder, _ tf.Output) { b.Const(crashing) },
		"but the dtype is": func(b *tf.Builder, _ tf.Output) {
			b.Op("Const", tf.Attrs{"value": tensor.Scalar(1.0), "dtype": tensor.Int32})
		},
		`no attribute "axes"`:  func(b *tf.Builder, x tf.Output) { b.Op("Pack", tf.Attrs{"axes": 0}, []tf.Output{x}) },
		"got string":           func(b *tf.Builder, x tf.Output) { b.Op("Pack", tf.Attrs{"axis": "0"}, []tf.Output{x}) },
		"got <nil>":            func(b *tf.Builder, x tf.Output) { b.Op("Pack", tf.Attrs{"axis": nil}, []tf.Output{x}) },
		"want a slice":         func(b *tf.Builder, x tf.Output) { b.Op("Squeeze", tf.Attrs{"squeeze_dims": 0}, x) },
		"element 0":            func(b *tf.Builder, _ tf.Output) { b.Op("NoOp", tf.Attrs{"_a": loop{nil}}) },
		"no dtype(999)":        func(b *tf.Builder, _ tf.Output) { b.Placeholder("p", 999, nil) },
		"not a size":           func(b *tf.Builder, _ tf.Output) { b.Placeholder("p", tensor.Bool, tensor.Shape{-2}) },
		"more elements":        func(b *tf.Builder, _ tf.Output) { b.Placeholder("p", tensor.Bool, tensor.Shape{math.MaxInt64, 2}) },
		"over 254":             func(b *tf.Builder, _ tf.Output) { b.Placeholder("p", tensor.Bool, make(tensor.Shape, 300)) },
		`"x" is taken`:         func(b *tf.Builder, _ tf.Output) { b.Variable("x", 1) },
		"cannot name":          func(b *tf.Builder, _ tf.Output) { b.Scope("a b").Const(1) },
		"not a device":         func(b *tf.Builder, _ tf.Output) { b.Device("gpu").Const(1) },
		"may not be set first": func(b *tf.Builder, _ tf.Output) { b.Variable("copy", b.Variable("v", 1)) },
		`no function "f"`: func(b *tf.Builder, x tf.Output) {
			b.Op("StatelessWhile", tf.Attrs{"cond": "f", "body": "f"}, []tf.Output{x})
		},
		"int64, which has no": func(b *tf.Builder, x tf.Output) { b.Gradients(b.Const(1), x) },
		"unreachable":         func(b *tf.Builder, x tf.Output) { b.Op("Neg", nil, b.Gradients(b.Const(1.0), x)[0]) },
		"no gradient flows":   func(b *tf.Builder, x tf.Output) { b.Gradients(b.Op("StopGradient", nil, x), x) },
		"No gradient defined": func(b *tf.Builder, x tf.Output) { b.Gradients(b.Op("TopKV2", nil, x, 1), x) },
		"wrong rank":          func(b *tf.Builder, x tf.Output) { b.Op("SplitV", tf.Attrs{"num_split": 1}, x, 4, 0) },
		"can crash":           func(b *tf.Builder, x tf.Output) { b.Op("XlaSparseGradientsStack", nil, x) },
		"an Exit op":          func(b *tf.Builder, x tf.Output) { b.Gradients(b.Op("Neg", nil, b.Op("Exit", nil, x)), x) },
		"function's boundary": func(b *tf.Builder, x tf.Output) {
			b.Function("f", func(*tf.Builder) (_, _ []tf.Output) { return nil, []tf.Output{x} })
		},
	} {
		b := tf.NewBuilder()
		mistake(b, b.Placeholder("x", tensor.Float32, tensor.Shape{4}))
		_, err := b.Build()
		require.ErrorContains(t, err, want)
		require.Equal(t, 1, strings.Count(err.Error(), "builder_test.go:"), "%v", err)
	}
}

func TestBuilderCollectsIndependentErrorsOnce(t *testing.T) {
	b := tf.NewBuilder()
	b.Op("Neg", nil, b.Op("Neg", nil, b.Op("First", nil)))
	b.Op("Second", nil)
	_, err := b.Build()
	require.Len(t, strings.Split(err.Error(), "\n"), 2)
	require.ErrorContains(t, err, "First")
	require.ErrorContains(t, err, "Second")
}

func TestFinishedAndZeroBuildersOnlyFail(t *testing.T) {
	b := tf.NewBuilder()
	x := b.Const(1.0)
	builtGraph(t, b)
	for _, unusable := range []*tf.Builder{b, {}, nil} {
		require.Empty(t, unusable.Scope("s").Op("Neg", nil, x).Nth(0).Name())
		require.Len(t, unusable.Gradients(x, x), 1)
		_, err := unusable.Build()
		require.Error(t, err)
	}
	require.Equal(t, "Const:0", x.Name())
}

func TestDroppedBuilderIsFreed(t *testing.T) {
	before := nothingNative(t).Objects
	tf.NewBuilder().Const(1)
	collectUntil(t, func() bool { return tf.ReadStats().Objects <= before })
}

func TestVariableIsReadAfterItsDependencies(t *testing.T) {
	b := tf.NewBuilder()
	count := b.Variable("count", 10)
	initialize := b.InitVariables()
	next := b.After(b.Op("AssignAddVariableOp", nil, count, 1)).Op("Identity", nil, count)
	s := sessionOn(t, builtGraph(t, b))
	runTargets(t, s, initialize.Name())
	for want := range int64(20) {
		require.Equal(t, []int64{11 + want}, fetchAs[int64](t, s, nil, next.Name()))
	}
	require.Equal(t, []int64{30}, fetchAs[int64](t, s, nil, count.Name()))
}

func TestGradientsFollowCalculus(t *testing.T) {
	b := tf.NewBuilder()
	x, w := b.Const([]float64{1, 2}), b.Variable("w", 3.0)
	// The second factor reads the variable anew: y = w*w*x.
	y := b.After(b.Op("NoOp", nil)).Op("Mul", nil, w, b.Op("Mul", nil, w, x))
	gradients := b.Gradients(y, w, x, w)
	second := b.Gradients(gradients[0], w)[0]

	parts, weights := make([]tf.Output, 20), make([]float64, 20)
	for i := range parts {
		parts[i], weights[i] = b.Variable(fmt.Sprint("part", i), 1.0), float64(i)
	}
	ordered := b.Op("Pack", nil, b.Gradients(b.Op("Mul", nil, b.Op("Pack", nil, parts), weights), parts...))
	initialize := b.InitVariables()

	s := sessionOn(t, builtGraph(t, b))
	runTargets(t, s, initialize.Name())
	require.Equal(t, []float64{18}, fetchAs[float64](t, s, nil, gradients[0].Name()))
	require.Equal(t, []float64{9, 9}, fetchAs[float64](t, s, nil, gradients[1].Name()))
	require.Equal(t, []float64{18}, fetchAs[float64](t, s, nil, gradients[2].Name()))
	require.Equal(t, []float64{6}, fetchAs[float64](t, s, nil, second.Name()))
	require.Equal(t, weights, fetchAs[float64](t, s, nil, ordered.Name()))
}

// builtLoop adds a loop that counts from 0 up to limit.
func builtLoop(b *tf.Builder, limit tf.Output) tf.Output {
	state := func(f *tf.Builder) (i, n tf.Output) {
		return f.Placeholder("i", tensor.Int64, tensor.Shape{}), f.Placeholder("n", tensor.Int64, tensor.Shape{})
	}
	cond := b.Function("below", func(f *tf.Builder) (args, results []tf.Output) {
		i, n := state(f)
		return []tf.Output{i, n}, []tf.Output{f.Op("Less", nil, i, n)}
	})
	body := b.Function("next", func(f *tf.Builder) (args, results []tf.Output) {
		i, n := state(f)
		return []tf.Output{i, n}, []tf.Output{f.Op("AddV2", nil, i, 1), n}
	})
	return b.Op("While", tf.Attrs{"cond": cond, "body": body, "_lower_using_switch_merge": true}, []any{0, limit})
}

func TestBuilderFunctionsDriveALoop(t *testing.T) {
	b := tf.NewBuilder()
	count := builtLoop(b, b.Placeholder("n", tensor.Int64, tensor.Shape{}))
	s := sessionOn(t, builtGraph(t, b))
	require.Equal(t, []int64{7}, fetchAs[int64](t, s, tf.Tensors{"n": tensor.Scalar[int64](7)}, count.Name()))
}

func TestABatchNormalizationKeepsAScaleThatIsGivenInPlace(t *testing.T) {
	m, err := tf.Compile(func(b *tf.Builder) map[string]tf.Output {
		x := b.Placeholder("x", tensor.Float32, tensor.Shape{-1, 1, 1, 1})
		norm := b.Op("FusedBatchNormV3", tf.Attrs{"is_training": false, "epsilon": 1.0}, x, []float32{6}, []float32{0.5}, []float32{1}, []float32{3})
		return map[string]tf.Output{"y": b.Op("Neg", nil, norm)}
	})
	require.NoError(t, err)
	defer m.Close()
	x, err := tensor.FromSlice([]float32{5}, tensor.Shape{1, 1, 1, 1})
	require.NoError(t, err)
	require.InDeltaSlice(t, []float32{-(6*(5-1)/2 + 0.5)}, values[float32](t, call(t, signature(t, m, ""), tf.Tensors{"x": x})["y"]), 1e-5)
}
