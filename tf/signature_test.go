package tf_test

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func requireInputError(t *testing.T, err error, name string, mentions ...string) {
	t.Helper()
	var bad *tf.InputError
	require.ErrorAs(t, err, &bad)
	assert.Equal(t, name, bad.Name)
	for _, text := range mentions {
		assert.ErrorContains(t, err, text)
	}
}

func TestBadInputsAreNamed(t *testing.T) {
	s := signature(t, load(t, "mlp"), "")
	good, _ := ramp(t, 1, 64)
	narrow, _ := ramp(t, 1, 63)
	ints, err := tensor.Zeros(tensor.Int32, tensor.Shape{1, 64})
	require.NoError(t, err)
	closed, _ := ramp(t, 1, 64)
	require.NoError(t, closed.Close())
	for _, c := range []struct {
		in         tf.Tensors
		name, says string
	}{
		{nil, "x", `input "x" is missing, want float32[-1,64]; the inputs are "x"`},
		{tf.Tensors{"X": good}, "X", `unknown input "X"; the inputs are "x"`},
		{tf.Tensors{"x": good, "z": good}, "z", `unknown input "z"`},
		{tf.Tensors{"x": nil}, "x", `input "x" is nil, want float32[-1,64]`},
		{tf.Tensors{"x": new(tensor.Tensor)}, "x", "nil tensor"},
		{tf.Tensors{"x": narrow}, "x", `is float32[1,63], want float32[-1,64]`},
		{tf.Tensors{"x": tensor.Scalar[float32](1)}, "x", `is float32[], want`},
		{tf.Tensors{"x": ints}, "x", `is int32[1,64], want`},
		{tf.Tensors{"x": closed}, "x", "use after Close"},
	} {
		_, err := s.Call(t.Context(), c.in)
		requireInputError(t, err, c.name, c.says)
	}
}

func TestBoolThatIsNeitherZeroNorOneIsRefused(t *testing.T) {
	x, err := tensor.FromBuffer(tensor.Bool, tensor.Shape{2}, []byte{1, 255}, nil)
	require.NoError(t, err)
	_, err = signature(t, load(t, "dtypes"), "bool").Call(t.Context(), tf.Tensors{"x": x})
	requireInputError(t, err, "x", "neither 0 nor 1")
}

func TestTensorFlowsErrorsKeepTheirCode(t *testing.T) {
	s := signature(t, load(t, "unusual"), "checked")
	_, err := s.Call(t.Context(), tf.Tensors{"x": tensor.Vector([]float32{float32(math.NaN())})})
	var status *tf.StatusError
	require.ErrorAs(t, err, &status)
	assert.Equal(t, tf.InvalidArgument, status.Code)
	assert.Contains(t, status.Message, "NaN")
}

func TestEveryDTypeAndShapeSurvivesACall(t *testing.T) {
	m := load(t, "dtypes")
	for _, info := range m.Signatures() {
		dt := info.Inputs[0].DType
		require.Equal(t, info.Key, dt.String(), "the keys are Python's names")
		for _, shape := range []tensor.Shape{{}, {0}, {2, 0, 3}, {3, 2}, {2, 3}, {2, 3}, {1}, {50}, {50}, {2}, {2000}, {1, 1, 1, 2, 1, 1, 1, 3}} {
			x, err := tensor.Zeros(dt, shape)
			require.NoError(t, err)
			if dt != tensor.String {
				require.NoError(t, tensor.ViewBytes(x, func(b []byte) error {
					for i := range b {
						b[i] = byte(i % 3 % 2)
					}
					return nil
				}))
			}
			y := call(t, signature(t, m, info.Key), tf.Tensors{"x": x})["y"]
			assert.True(t, tensor.Equal(x, y), "%s%s came back as %s", dt, shape, y)
		}
	}
}

func TestStringsOfAnyLengthAndBytesSurvive(t *testing.T) {
	var texts []string
	var lengths []int32
	for _, n := range []int{0, 1, 21, 22, 23, 24, 63, 64, 65, 5000, 3 << 20} {
		texts, lengths = append(texts, strings.Repeat("\x00\xffz", n)[:n]), append(lengths, int32(n))
	}
	out := call(t, signature(t, load(t, "unusual"), "strings"), tf.Tensors{"x": tensor.Vector(texts)})
	assert.Equal(t, lengths, values[int32](t, out["length"]))
	assert.True(t, slices.Equal(texts, values[string](t, out["same"])))

	out = call(t, signature(t, load(t, "text"), "reverse"), tf.Tensors{"x": tensor.Vector(texts[:10])})
	slices.Reverse(texts[:10])
	assert.Equal(t, texts[:10], values[string](t, out["y"]))
}

func TestDenormalsAreFlushedAsInPythonWhereverTheGraphRuns(t *testing.T) {
	s := signature(t, load(t, "unusual"), "scale")
	tiny := []float32{1e-30}
	for range 5 {
		out := call(t, s, tf.Tensors{"x": tensor.Vector(tiny)})
		assert.InDeltaSlice(t, pythonAnswer(t, "denormal"), values[float32](t, out["y"]), 0)
		assert.NotZero(t, tiny[0]*1e-10, "Go's own arithmetic keeps its denormals")
	}
}

func TestOutputThatIsAnInputComesBackAsACopy(t *testing.T) {
	x, data := ramp(t, 1000)
	want := slices.Clone(data)
	out := call(t, signature(t, load(t, "unusual"), "echo"), tf.Tensors{"x": x})
	clear(data)
	assert.Equal(t, want, values[float32](t, out["x"]))
}

func TestCallOptionsChooseOutputsAndIgnoreInputs(t *testing.T) {
	m := load(t, "unusual")
	x := tensor.Vector([]float32{1})
	out := call(t, signature(t, m, "echo", tf.OnlyOutputs("double"), tf.IgnoreExtraInputs(), tf.ForcePool()), tf.Tensors{"x": x, "z": nil})
	require.Len(t, out, 1)
	assert.Equal(t, []float32{2}, values[float32](t, out["double"]))

	_, err := m.Signature("echo", tf.OnlyOutputs("triple"))
	requireInputError(t, err, "triple", `the outputs are "double", "x"`)
	_, err = m.Signature("echo", tf.KeepOutputs("triple"))
	requireInputError(t, err, "triple")
}

func TestCallIntoFillsTheCallersTensorsOnlyOnSuccess(t *testing.T) {
	s := signature(t, load(t, "unusual"), "echo")
	in := tf.Tensors{"x": tensor.Vector([]float32{1, 2})}
	double := make([]float32, 2)
	out := tf.Tensors{"double": tensor.Vector(double), "x": tensor.Vector(make([]float32, 3))}
	requireInputError(t, s.CallInto(t.Context(), in, out), "x", "is float32[2], but the tensor for it is float32[3]")
	assert.Equal(t, []float32{0, 0}, double)

	delete(out, "x")
	require.NoError(t, s.CallInto(t.Context(), in, out))
	assert.Equal(t, []float32{2, 4}, double)
	assert.Equal(t, []float32{1, 2}, values[float32](t, out["x"]))

	requireInputError(t, s.CallInto(t.Context(), in, tf.Tensors{"z": in["x"]}), "z", "unknown output")
	requireInputError(t, s.CallInto(t.Context(), in, nil), "", "nil")
}

func TestAnInputCanReceiveAnOutput(t *testing.T) {
	x, data := ramp(t, 1000)
	want := slices.Clone(data)
	echoed := make([]float32, 1000)
	s := signature(t, load(t, "unusual"), "echo")
	require.NoError(t, s.CallInto(t.Context(), tf.Tensors{"x": x}, tf.Tensors{"double": x, "x": tensor.Vector(echoed)}))
	assert.Equal(t, want, echoed)
	assert.InDelta(t, 2*want[0], data[0], 0)
}

func TestViewedOutputsEndWithTheCallback(t *testing.T) {
	s := signature(t, load(t, "affine"), "")
	x, _ := ramp(t, 4)
	mine := errors.New("mine")
	var viewed, reshaped *tensor.Tensor
	var copied []float32
	err := s.CallView(t.Context(), tf.Tensors{"x": x}, func(out tf.Tensors) (err error) {
		viewed, copied = out["y"], values[float32](t, out["y"])
		reshaped, err = viewed.Reshape(tensor.Shape{2, 2})
		require.NoError(t, err)
		return mine
	})
	assert.Same(t, mine, err)
	assert.InDeltaSlice(t, pythonAnswer(t, "affine"), copied, 0)
	for _, stale := range []*tensor.Tensor{viewed, reshaped} {
		_, err = tensor.Values[float32](stale)
		assert.ErrorIs(t, err, tf.ErrClosed)
	}
}

func TestPanicInViewPropagatesAfterCleanUp(t *testing.T) {
	m := load(t, "affine")
	released := false
	x := foreignRamp(t, 1000, func() { released = true })
	before := settledStats()
	assert.PanicsWithValue(t, "boom", func() {
		_ = signature(t, m, "").CallView(t.Context(), tf.Tensors{"x": x}, func(tf.Tensors) error {
			require.NoError(t, x.Close())
			panic("boom")
		})
	})
	assert.True(t, released)
	awaitStats(t, before)
}

func TestModelCanBeClosedInsideAView(t *testing.T) {
	m := load(t, "affine")
	x, _ := ramp(t, 4)
	require.NoError(t, signature(t, m, "").CallView(t.Context(), tf.Tensors{"x": x}, func(out tf.Tensors) error {
		require.NoError(t, m.Close())
		assert.InDeltaSlice(t, pythonAnswer(t, "affine"), values[float32](t, out["y"]), 0)
		return nil
	}))
}
