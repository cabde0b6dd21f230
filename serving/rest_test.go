package serving_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/batch"
	"github.com/tensorbridge/tensorbridge/serving"
)

func labelled(name string) serving.Model {
	m := testModel(name)
	m.Labels = map[string]int64{"stable": 1}
	return m
}

func TestRESTAnswersInTFServingsForms(t *testing.T) {
	odd := testModel("affine")
	odd.Name = "a/b:c d"
	for _, config := range []serving.Config{{}, {Batching: &batch.Config{AllowedSizes: []int{4}}}} {
		f := start(t, config, labelled("protocols"), odd)
		for _, c := range [][3]string{
			{"protocols:predict", `{"instances": [1.0, 2.0, 5.0]}`, `{"predictions": [2.5, 3.0, 4.5]}`},
			{"protocols/versions/001:predict", `{"instances": [{"x": [1]}, {"x": [2]}]}`, `{"predictions": [[2.5], [3.0]]}`},
			{"protocols/labels/stable:predict", `{"inputs": [[1], [2]]}`, `{"outputs": [[2.5], [3.0]]}`},
			{"protocols:predict?id=7", `{"id": 7, "inputs": {"x": [[1]], "unused": "a"}}`, `{"outputs": [[2.5]]}`},
			{"a%2Fb%3Ac%20d:predict", "\ufeff" + `{"inputs": [2]}`, `{"outputs": [3.0]}`},
			{"protocols:predict", `{"instances": [{"words": {"b64": "/w=="}, "flags": true}], "signature_name": "mixed"}`,
				`{"predictions": [{"flipped": false, "lengths": 1, "words_bytes": {"b64": "/w=="}}]}`},
			{"protocols:predict", `{"signature_name": "count", "inputs": {}}`, `{"outputs": 1}`},
			{"protocols:regress", `{"signature_name": "regress", "examples": [{"x": 2.0}, {"x": [4.0], "shift": 10}]}`, `{"results": [3.0, 14.0]}`},
			{"protocols:classify", `{"signature_name": "classify", "context": {"x": 2.0, "word": "a"}, "examples": [{}, {"word": "b"}]}`,
				`{"results": [[["a", 3.0], ["low", -3.0]], [["b", 3.0], ["low", -3.0]]]}`},
			{"protocols/labels/stable", "",
				`{"model_version_status": [{"version": "1", "state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}]}`},
		} {
			status, answer := f.ask(c[0], c[1])
			assert.Equal(t, http.StatusOK, status, c)
			assert.JSONEq(t, c[2], answer, c)
		}
	}
}

func TestEachMistakeOverRESTHasItsStatusAndMessage(t *testing.T) {
	f := start(t, serving.Config{}, testModel("protocols"), testModel("mlp"), testModel("maps"))
	const good = `{"instances": [1]}`
	for _, c := range []struct {
		status           int
		path, body, want string
	}{
		{404, "none:predict", good, "Servable not found for request: Latest(none)"},
		{404, "protocols/versions/9:predict", good, "Servable not found for request: Specific(protocols, 9)"},
		{404, "..%2Fmlp/metadata", "", "Servable not found"},
		{404, "%ff", "", "Could not find any versions of model"},
		{404, "protocols/versions/9", "", "Could not find version 9 of model protocols"},
		{404, "/index.html", "", "/v1/models"},
		{400, "/v1/models", "", "Missing model name"},
		{400, "/v1/other", "", "Malformed request: GET /v1/other"},
		{400, "protocols:predict", "", "Malformed request"},
		{400, "protocols/metadata", good, "Malformed request"},
		{400, "protocols:train", good, "Malformed request"},
		{400, "protocols/versions/1/labels/a:predict", good, "Malformed request"},
		{400, "protocols/versions/18446744073709551615:predict", good, "Failed to convert version"},
		{400, "protocols/labels/none:predict", good, "Unrecognized servable version label: none"},
		{400, "protocols:predict", " ", "JSON Parse error: The document is empty"},
		{400, "protocols:predict", "instances = [1]", "JSON Parse error: Invalid value"},
		{400, "protocols:predict", `{"signature_name": 1}`, "'signature_name' key must be a string value."},
		{400, "protocols:predict", `{"instances": ["x"]}`, "not of expected type: float"},
		{400, "protocols:predict", `{"instances": [{"x": 1, "z": 1}]}`, `unknown input "z"`},
		{400, "protocols:predict", `{"inputs": {}}`, `input "x" is missing`},
		{400, "protocols:predict", `{"signature_name": "` + strings.Repeat("n", 5000) + `", "inputs": 1}`, "not found in signature def"},
		{400, "protocols:predict", `{"inputs": ` + strings.Repeat("[", 1<<20), "nested more than"},
		{400, "protocols:predict", `{"signature_name": "split", "instances": ["a b c"]}`, `send "inputs"`},
		{400, "mlp:predict", good, "want float32[-1,64]"},
		{400, "maps:predict", `{"inputs": {"m": 1}}`, "no form for this dtype"},
		{400, "protocols:regress", `{"signature_name": "regress", "examples": [{"x": 2}]}`, "Data types don't match"},
		{400, "protocols:regress", `{"examples": [{}]}`, "No regression inputs found"},
		{400, "protocols:classify", `{"signature_name": "regress", "examples": [{}]}`, "No classification outputs found"},
		{400, "protocols:classify", `{"signature_name": "none", "examples": [{}]}`, "No signature was found with the name: none"},
	} {
		status, answer := f.ask(c.path, c.body)
		var failure struct{ Error string }
		require.NoError(t, json.Unmarshal([]byte(answer), &failure), answer)
		assert.Equal(t, c.status, status, answer)
		assert.Contains(t, failure.Error, c.want)
		assert.Less(t, len(answer), 2000)
	}
	for series := range f.metrics() {
		assert.NotRegexp(t, `none|\.\.|train|index`, series, "a request's text is in a label")
	}
}

// The expected JSON is protobuf's, with every field, as TF Serving writes it.
func TestMetadataListsEachSignature(t *testing.T) {
	_, answer := start(t, serving.Config{}, testModel("protocols")).ask("protocols/metadata", "")
	var got struct {
		ModelSpec json.RawMessage `json:"model_spec"`
		Metadata  map[string]map[string]map[string]json.RawMessage
	}
	require.NoError(t, json.Unmarshal([]byte(answer), &got))
	assert.JSONEq(t, `{"name": "protocols", "signature_name": "", "version": "1"}`, string(got.ModelSpec))
	assert.JSONEq(t, `{"method_name": "tensorflow/serving/predict", "defaults": {},
		"inputs": {"x": {"dtype": "DT_FLOAT", "name": "x:0",
			"tensor_shape": {"dim": [{"size": "-1", "name": ""}, {"size": "1", "name": ""}], "unknown_rank": false}}},
		"outputs": {"y": {"dtype": "DT_FLOAT", "name": "y:0",
			"tensor_shape": {"dim": [{"size": "-1", "name": ""}, {"size": "1", "name": ""}], "unknown_rank": false}}}}`,
		string(got.Metadata["signature_def"]["signature_def"]["serving_default"]))
}

func TestMethodNamesAreCheckedOnlyWhenAsked(t *testing.T) {
	_, answer := start(t, serving.Config{CheckMethodNames: true}, testModel("protocols")).
		ask("protocols:classify", `{"signature_name": "regress", "examples": [{}]}`)
	assert.Contains(t, answer, "Was: tensorflow/serving/regress")
}

func gzipped(t *testing.T, text string) *bytes.Buffer {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, err := w.Write([]byte(text))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return &zipped
}

func TestAGzippedBodyIsReadUpToTheLimit(t *testing.T) {
	f := start(t, serving.Config{Limits: serving.Limits{RequestBytes: 10_000}}, testModel("affine"))
	for body, want := range map[*bytes.Buffer]int{
		gzipped(t, `{"inputs": [1]}`):                          http.StatusOK,
		gzipped(t, `{"inputs": [1]}`+strings.Repeat(" ", 1e6)): http.StatusRequestEntityTooLarge,
		bytes.NewBufferString(`{"inputs": [1]}`):               http.StatusBadRequest,
	} {
		req := f.request(t.Context(), http.MethodPost, "affine:predict", body)
		req.Header.Set("Content-Encoding", "gzip")
		status, answer := f.send(req)
		assert.Equal(t, want, status, answer)
	}
}

const endless = `{"signature_name": "endless_on_zero", "inputs": 0}`

func TestACallPastTheRESTTimeoutIsA504(t *testing.T) {
	status, _ := start(t, serving.Config{RESTTimeout: 20 * time.Millisecond}, loops(t)).ask("loops:predict", endless)
	assert.Equal(t, http.StatusGatewayTimeout, status)
}

// loops has a request to warm up with, which spares the second that zeros would spend in its endless loop.
func loops(t *testing.T) serving.Model {
	base := t.TempDir()
	addVersion(t, base, 1, "loops", map[string]string{warmUpFile: record(t, predictRequest(t, "", "tick", nil))})
	return serving.Model{Name: "loops", Dir: base}
}
