package main

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
	"github.com/tensorbridge/tensorbridge/variant"
)

func flatFile(t *testing.T, key string, value *tensor.Tensor) string {
	t.Helper()
	m := tensormap.New()
	require.NoError(t, m.Set(key, value))
	data, err := tensormap.AppendFlat(nil, m)
	require.NoError(t, err)
	return tempFile(t, "flat", data)
}

func TestInspectShowsEachKindOfFileAsATable(t *testing.T) {
	const affine = `
SIGNATURE        ROLE    NAME  DTYPE    SHAPE
serving_default  input   x     float32  [-1]
serving_default  output  y     float32  [-1]`
	for path, want := range map[string]string{
		models + "affine":                affine,
		models + "affine/saved_model.pb": affine,
		"testdata/graph.pb": `
NAME  OP           OUTPUTS        INPUTS
x     Placeholder  float32[-1,2]
w     Const        float32[2,1]
y     MatMul       float32[-1,1]  x:0 w:0`,
		"testdata/map.pb": `
KEY                DTYPE    SHAPE  VALUES
.                  variant  []     tensorflow::TensorMap, length 3
  "\x1b[2J\u009b"  string   []     "\x1b[2J\u009b"
  "a"              float32  [2]    [1 NaN]
  "inner"          variant  []     tensorflow::TensorMap, length 1
    int32[] 7      variant  []     tensorflow::TensorList, length 2
      #0                           unset
      #1           int32    []     5`,
		"testdata/float64.npy": `
KEY  DTYPE    SHAPE  VALUES
.    float64  [3]    [1 +Inf 3]`,
		flatFile(t, "ab", tensor.Vector([]int32{1, 2})): `
KEY   DTYPE  SHAPE  VALUES
"ab"  int32  [2]    [1 2]`,
	} {
		assert.Equal(t, want[1:]+"\n", succeed(t, "", "inspect", path))
	}
}

func TestAnEmptyTensorsJSONIsShortWhateverItsShape(t *testing.T) {
	for _, rows := range []int64{1 << 24, 1 << 40} {
		empty, err := tensor.Zeros(tensor.Float32, tensor.Shape{rows, 0})
		require.NoError(t, err)
		assert.Contains(t, succeed(t, "", "inspect", flatFile(t, "a", empty), "--json"), `,0],"values":[]}`)
	}
}

func TestASmallFileCannotAskForGigabytesOfJSON(t *testing.T) {
	// Each value alone is within the limit.
	deep, err := tensor.Zeros(tensor.Uint8, append(tensor.Shape{1 << 19}, slices.Repeat(tensor.Shape{1}, 200)...))
	require.NoError(t, err)
	m, err := tensormap.FromMap(map[string]*tensor.Tensor{"a": deep, "b": deep})
	require.NoError(t, err)
	encoded, err := variant.Encode(m)
	require.NoError(t, err)
	data, err := tensor.MarshalProto(encoded)
	require.NoError(t, err)

	r := invoke("", "inspect", tempFile(t, "map.pb", data), "--json")
	assert.Equal(t, exitBadInput, r.code)
	assert.Contains(t, r.stderr, "leave out --json")
}

func TestInspectShowsEachKindOfFileAsJSON(t *testing.T) {
	for path, want := range map[string]string{
		models + "affine": `{"format":"saved_model","signatures":[{"key":"serving_default",` +
			`"inputs":[{"name":"x","dtype":"float32","shape":[-1]}],"outputs":[{"name":"y","dtype":"float32","shape":[-1]}]}]}`,
		"testdata/graph.pb": `{"name":"y","type":"MatMul","inputs":["x:0","w:0"],"outputs":[{"name":"y:0","dtype":"float32","shape":[-1,1]}]}`,
		"testdata/ids.pb":   `{"format":"tensor_proto","tensor":{"dtype":"int64","shape":[3],"values":[9007199254740992,0,-7]}}`,
		"testdata/map.pb":   `"values":"a"},"value":{"dtype":"float32","shape":[2],"values":[1.0,"NaN"]}`,

		"testdata/expected.npz":                       `"values":"gray"},"value":{"dtype":"uint8","shape":[1,8,10]`,
		flatFile(t, "z", tensor.Scalar(complex64(1))): `"dtype":"complex64","shape":[],"values":{"tensor_proto":"`,
	} {
		got := succeed(t, "", "inspect", "--json", path)
		assert.Contains(t, got, want)
		assert.True(t, json.Valid([]byte(got)), got)
	}
}

func TestARenamedModelFileIsNotTakenForATensor(t *testing.T) {
	r := invoke("", "inspect", tempFile(t, "copy.pb", read(t, models+"affine/saved_model.pb")))
	assert.Equal(t, exitBadInput, r.code)
	assert.Contains(t, r.stderr, "must be named saved_model.pb")
}

func TestTagsPickTheGraph(t *testing.T) {
	assert.Contains(t, succeed(t, "", "inspect", models+"two_graphs", "--tags", "serve,gpu"), "input")
}

func TestTextFromAFileCannotControlTheTerminal(t *testing.T) {
	const hostile = "\x1b]0;title\a\u009b\x9b\r\n\t\x7f\u202e"
	unknown, err := variant.Encode(&variant.Raw{TypeName: strings.ToValidUTF8(hostile, "")})
	require.NoError(t, err)
	proto, err := tensor.MarshalProto(unknown)
	require.NoError(t, err)

	var shown string
	for _, path := range []string{"testdata/map.pb", flatFile(t, hostile, tensor.Scalar(true)), tempFile(t, "raw", proto)} {
		shown += succeed(t, "", "inspect", path) + succeed(t, "", "inspect", "--json", path)
	}
	shown += strings.ReplaceAll(invoke("", "inspect", hostile).stderr, "\t", "")
	for _, r := range shown {
		require.True(t, r == '\n' || unicode.IsGraphic(r), "%q in %q", r, shown)
	}
	assert.NotContains(t, strings.ReplaceAll(shown, "\u009b", ""), "\x9b")
}
