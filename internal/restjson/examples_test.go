package restjson

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The bytes follow example.proto and feature.proto.
func TestEachFeatureTakesItsTypeFromItsText(t *testing.T) {
	for value, want := range map[string]string{
		`2.0`:                    "\x0a\x0f\x0a\x0d\x0a\x01f\x12\x08\x12\x06\x0a\x04\x00\x00\x00\x40",
		`[2, true]`:              "\x0a\x0d\x0a\x0b\x0a\x01f\x12\x06\x1a\x04\x0a\x02\x02\x01",
		`["a", {"b64": "/w=="}]`: "\x0a\x0f\x0a\x0d\x0a\x01f\x12\x08\x0a\x06\x0a\x01a\x0a\x01\xff",
		`[]`:                     "\x0a\x07\x0a\x05\x0a\x01f\x12\x00",
	} {
		got, err := ParseExamples([]byte(`{"context": {"f": ` + value + `}, "id": 1, "examples": [{}, {"f": ` + value + `}], "signature_name": "s"}`))
		require.NoError(t, err)
		assert.Equal(t, &Examples{Signature: "s", List: [][]byte{{0x0a, 0}, []byte(want)}, Context: []byte(want)}, got)
	}
}

func TestBadExamplesAreRefusedWithTheirCause(t *testing.T) {
	for text, want := range map[string]string{
		`{"examples": []}`:                            `no "examples"`,
		`{"examples": {}}`:                            "a list of examples",
		`{"examples": [1]}`:                           "an object of features",
		`{"examples": [{"f": null}]}`:                 `feature "f"`,
		`{"examples": [{"f": [[1]]}]}`:                `found "["`,
		`{"examples": [{"f": [1, 2.5]}]}`:             "a float needs a point",
		`{"examples": [{"f": 9223372036854775808}]}`:  "int64",
		`{"examples": [{}], "examples": [{}]}`:        "twice",
		`{"examples": [{}], "signature_name": false}`: "must be a string",
	} {
		_, err := ParseExamples([]byte(text))
		assert.ErrorContains(t, err, want, text)
	}
}

func TestResultsHaveTensorFlowServingsForms(t *testing.T) {
	got, err := AppendResults(nil, tensors{"outputs": of(t, []float32{3, float32(math.NaN())})})
	require.NoError(t, err)
	assert.Equal(t, `{"results":[3.0,NaN]}`, string(got))
	got, err = AppendResults(nil, tensors{"classes": of(t, [][]string{{"a", ""}}), "scores": of(t, [][]float32{{0.5, 1}})})
	require.NoError(t, err)
	assert.Equal(t, `{"results":[[["a",0.5],["",1.0]]]}`, string(got))
	_, err = AppendResults(nil, tensors{"scores": of(t, [][]float32{{1}})})
	assert.ErrorContains(t, err, "one shape")
}
