package classes

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
)

func of(t *testing.T, value any) *tensor.Tensor {
	t.Helper()
	made, err := tensor.Of(value)
	require.NoError(t, err)
	return made
}

func TestSoftmaxSurvivesLargeLogits(t *testing.T) {
	got, err := Softmax(of(t, [][]float64{{1000, 1000 + math.Log(3)}, {math.Inf(-1), -1000}}))
	require.NoError(t, err)
	values, err := tensor.Values[float64](got)
	require.NoError(t, err)
	assert.InDeltaSlice(t, []float64{0.25, 0.75, 0, 1}, values, 1e-12)
}

func TestTopPutsTheEarlierOfEqualsFirstAndNaNLast(t *testing.T) {
	best, err := Top(of(t, [][]float64{{1, 5, 2, 5}, {math.NaN(), -3, -1, -2}}), 3, []string{"a", "b", "c", "d"})
	require.NoError(t, err)
	assert.True(t, tensor.Equal(of(t, [][]int64{{1, 3, 2}, {2, 3, 1}}), best.Classes), best.Classes)
	assert.True(t, tensor.Equal(of(t, [][]float64{{5, 5, 2}, {-1, -2, -3}}), best.Scores), best.Scores)
	assert.True(t, tensor.Equal(of(t, [][]string{{"b", "d", "c"}, {"c", "d", "b"}}), best.Labels), best.Labels)
}

func TestWhatIsNoListOfClassesIsRefused(t *testing.T) {
	_, err := Softmax(of(t, [][]float32{{0.3}, {0.9}}))
	assert.ErrorContains(t, err, "two or more classes")
	_, err = Top(of(t, [][][]float32{{{1, 2}, {3, 4}}}), 1, nil)
	assert.ErrorContains(t, err, "not [rows,classes]")
	_, err = Top(of(t, []float32{1, 2}), 1, []string{"a"})
	assert.ErrorContains(t, err, "2 classes, and there are 1 labels")
}

func TestLabelsReadTheSameHoweverTheyAreSaved(t *testing.T) {
	for _, text := range []string{
		"a\né", "\ufeffa \r\né \r\n\r\n  \r\n", "a\ré\r", "\xff\xfea\x00\n\x00\xe9\x00", "[\n  \"a\", \"é\"]",
		`{"1": "é", "0": "a"}`, `{"0": ["n01", "a"], "1": ["n02", "é"]}`, `{"layers": 3, "id2label": {"0": "a", "1": "é"}}`,
	} {
		labels, err := ParseLabels([]byte(text))
		require.NoError(t, err, text)
		assert.Equal(t, []string{"a", "é"}, labels, text)
	}
	for text, want := range map[string]string{" \n": "empty", "```\na\n```": "fence", "caf\xe9": "not UTF-8", `{"1": "a", "2": "b"}`: "class 0"} {
		_, err := ParseLabels([]byte(text))
		assert.ErrorContains(t, err, want)
	}
}
