package tf_test

import (
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

type xOf[T any] struct {
	Ignored int
	X       T `tf:"x"`
}

type yOf[T any] struct {
	Y T `tf:"y"`
}

type scoreOf[T any] struct {
	Score T `tf:"output_0"`
}

func callBound[Out, In any](t *testing.T, s *tf.Signature, in In) (Out, error) {
	t.Helper()
	f, err := tf.Bind[In, Out](s)
	require.NoError(t, err)
	return f.Call(t.Context(), in)
}

func bindError[In, Out any](s *tf.Signature) error {
	_, err := tf.Bind[In, Out](s)
	return err
}

func TestEveryFormOfFieldGivesPythonsAnswer(t *testing.T) {
	s := signature(t, load(t, "mlp"), "")
	x, flat := ramp(t, 8, 64)
	want := pythonAnswer(t, "mlp")

	asFlat, err := callBound[scoreOf[[]float32]](t, s, xOf[[]float32]{X: flat})
	require.NoError(t, err)
	assert.InDeltaSlice(t, want, asFlat.Score, 1e-5)

	asNested, err := callBound[scoreOf[[][]float32]](t, s, xOf[[][]float32]{X: slices.Collect(slices.Chunk(flat, 64))})
	require.NoError(t, err)
	require.Len(t, asNested.Score, 8)
	assert.InDeltaSlice(t, want, slices.Concat(asNested.Score...), 1e-5)

	type embedding struct {
		Padding string
		xOf[*tensor.Tensor]
	}
	asTensor, err := callBound[scoreOf[*tensor.Tensor]](t, s, embedding{xOf: xOf[*tensor.Tensor]{X: x}})
	require.NoError(t, err)
	assert.InDeltaSlice(t, want, values[float32](t, asTensor.Score), 1e-5)

	asScalar, err := callBound[scoreOf[float32]](t, s, xOf[[][64]float32]{X: [][64]float32{[64]float32(flat)}})
	require.NoError(t, err)
	assert.InDelta(t, want[0], asScalar.Score, 1e-5)

	empty, err := callBound[scoreOf[[][]float32]](t, s, xOf[[][]float32]{})
	require.NoError(t, err)
	assert.Empty(t, empty.Score)
}

func TestStringScalarAndOptionalFields(t *testing.T) {
	text := load(t, "text")
	reversed, err := callBound[yOf[[]string]](t, signature(t, text, "reverse"), xOf[[]string]{X: []string{"a", "b"}})
	require.NoError(t, err)
	assert.Equal(t, []string{"b", "a"}, reversed.Y)

	id, err := callBound[yOf[int64]](t, signature(t, text, "lookup"), xOf[string]{X: "bridge"})
	require.NoError(t, err)
	assert.EqualValues(t, 2, id.Y)

	amplified, err := callBound[yOf[float32]](t, signature(t, load(t, "defaults"), ""), xOf[float32]{X: 2})
	require.NoError(t, err)
	assert.InDelta(t, 6, amplified.Y, 0)
}

func TestResultsOfNestedInputsSurviveOtherCalls(t *testing.T) {
	f, err := tf.Bind[xOf[[][]float32], yOf[*tensor.Tensor]](signature(t, load(t, "unusual"), "any_shape"))
	require.NoError(t, err)
	var callers sync.WaitGroup
	for caller := range 4 {
		callers.Go(func() {
			var inputs, results []*tensor.Tensor
			for i, rows := range []int{3, 2000, 1, 40, 0, 40} {
				x := slices.Repeat([][]float32{slices.Repeat([]float32{float32(10*caller + i)}, 200)}, rows)
				out, err := f.Call(t.Context(), xOf[[][]float32]{X: x})
				assert.NoError(t, err)
				input, _ := tensor.Of(x)
				inputs, results = append(inputs, input), append(results, out.Y)
			}
			for i, input := range inputs {
				assert.True(t, tensor.Equal(input, results[i]), "%s gave %s", input, results[i])
			}
		})
	}
	callers.Wait()
}

func TestValuesThatDoNotFitTheirFieldsAreErrors(t *testing.T) {
	s := signature(t, load(t, "mlp"), "")
	_, err := callBound[scoreOf[float32]](t, s, xOf[[]float32]{X: make([]float32, 65)})
	requireInputError(t, err, "x", "65 elements do not make a float32[-1,64]")
	_, err = callBound[scoreOf[float32]](t, s, xOf[[]float32]{X: make([]float32, 128)})
	requireInputError(t, err, "output_0", "float32[2,1] does not fit a float32")
	_, err = callBound[scoreOf[float32]](t, s, xOf[[][]float32]{X: [][]float32{make([]float32, 64), {1}}})
	requireInputError(t, err, "x", "of [][]float32: element [1] has length 1, not 64")
}

func TestBindRefusesStructsThatCannotWork(t *testing.T) {
	s := signature(t, load(t, "mlp"), "")
	type in = xOf[[]float32]
	type out = scoreOf[[]float32]
	type twice struct {
		A, B []float32 `tf:"x"`
	}
	type behindPointer struct{ *in }
	for want, err := range map[string]error{
		"is not a struct":                       bindError[*in, out](s),
		"no field tagged `tf:\"x\"`":            bindError[struct{}, out](s),
		"has no field with a tf tag":            bindError[in, struct{ Score []float32 }](s),
		`unknown output "y"`:                    bindError[in, yOf[[]float32]](s),
		"its elements are float64, not float32": bindError[xOf[[]float64], out](s),
		"it holds only one element":             bindError[xOf[float32], out](s),
		"it has 3 dimensions":                   bindError[xOf[[][][]float32], out](s),
		"not arrays":                            bindError[in, scoreOf[[][1]float32]](s),
		"both name":                             bindError[twice, out](s),
		"embedded pointer":                      bindError[behindPointer, out](s),
		"two dimensions":                        bindError[in, out](signature(t, load(t, "lstm"), "")),
	} {
		assert.ErrorContains(t, err, want)
	}
}

func TestOutputRowsOfANamedTypeAreRefusedBeforeAnyCall(t *testing.T) {
	type row []float32
	s := signature(t, load(t, "unusual"), "any_shape")
	requireInputError(t, bindError[xOf[[]row], yOf[[]row]](s), "y", "use [][]float32")
}
