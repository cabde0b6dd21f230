package restjson

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

type tensors = map[string]*tensor.Tensor

func decode(text string, specs []tf.Spec) (tensors, error) {
	req, err := Read(strings.NewReader(text), 1<<30)
	if err != nil {
		return nil, err
	}
	return req.Tensors(specs)
}

func only(dt tensor.DType) []tf.Spec { return []tf.Spec{{Name: "x", DType: dt}} }

func decodeX(value string, dt tensor.DType) (*tensor.Tensor, error) {
	in, err := decode(`{"inputs":{"x":`+value+`}}`, only(dt))
	return in["x"], err
}

func of(t testing.TB, value any) *tensor.Tensor {
	t.Helper()
	made, err := tensor.Of(value)
	require.NoError(t, err)
	return made
}

func assertSame(t *testing.T, want any, got *tensor.Tensor, context string) {
	t.Helper()
	require.NotNil(t, got, context)
	assert.True(t, tensor.Equal(of(t, want), got), "%s: want %v, got %v", context, want, got)
}

func TestValuesAreReadExactly(t *testing.T) {
	for text, want := range map[string]any{
		`[9007199254740993, -9223372036854775808, 9223372036854775807]`:  []int64{1<<53 + 1, math.MinInt64, math.MaxInt64},
		`["9007199254740993", 9007199254740993.0, 12E+2, 1500e-2, -0.0]`: []int64{1<<53 + 1, 1<<53 + 1, 1200, 15, 0},
		`18446744073709551615`:               uint64(math.MaxUint64),
		`[[-128], [127]]`:                    [][]int8{{-128}, {127}},
		`[0, 65535, -0]`:                     []uint16{0, 65535, 0},
		`[true, false]`:                      []bool{true, false},
		`[0.1, 5e-324, 3]`:                   []float64{0.1, 5e-324, 3},
		`[Infinity, -Infinity, "-Infinity"]`: []float64{math.Inf(1), math.Inf(-1), math.Inf(-1)},
		// Just over halfway between two float32s: going through float64 would round down.
		`1.00000005960464477539062501`:                        math.Float32frombits(0x3f800001),
		`[1.0, -2, 65504]`:                                    []tensor.F16{0x3c00, 0xc000, 0x7bff},
		`[1.0, -2, Infinity]`:                                 []tensor.BF16{0x3f80, 0xc000, 0x7f80},
		`["", "a\"]\n", "张\u91cf", "\ud83d\ude00", "\uFFFD"]`: []string{"", "a\"]\n", "张量", "😀", "\ufffd"},
		`[{"b64": "AP8="}, { "b64" : "AP8" }, {"b64": "-_8"}, {"b64": "+\/8="}]`: []string{"\x00\xff", "\x00\xff", "\xfb\xff", "\xfb\xff"},
	} {
		got, err := decodeX(text, of(t, want).DType())
		require.NoError(t, err, text)
		assertSame(t, want, got, text)
	}
}

func TestBadValuesAreRefusedWithTheirCause(t *testing.T) {
	for _, c := range []struct {
		dt         tensor.DType
		text, want string
	}{
		{tensor.Int64, `9223372036854775808`, "out of range"},
		{tensor.Int64, `1e99999999999999999999`, "out of range"},
		{tensor.Int8, `-129`, "out of range"},
		{tensor.Uint8, `256`, "out of range"},
		{tensor.Uint64, `-1`, "out of range"},
		{tensor.Int32, `1.0000000000000000001`, "not a whole number"},
		{tensor.Int32, `NaN`, "not a JSON number"},
		{tensor.Float32, `1e39`, "out of range"},
		{tensor.Float16, `[1, 70000]`, "element 1, 70000, does not fit in float16"},
		{tensor.Float32, `[1,000.5]`, `"000.5" is not a JSON number`},
		{tensor.Float32, `["1,5"]`, `"1,5" is not a JSON number`},
		{tensor.Float32, "[1,\n null]", `input "x": line 2, column 2: "null" is not a JSON number, so it is not of expected type: float32`},
		{tensor.Float32, `[1.]`, "not a JSON number"},
		{tensor.Float32, `[-]`, "not a JSON number"},
		{tensor.Float32, `[1 2]`, "want a comma or ]"},
		{tensor.Float32, `[1,,2]`, `found ","`},
		{tensor.Float32, `[1,2,]`, "trailing comma"},
		{tensor.Float32, `[[1,2],[3]]`, "length 1, and earlier ones 2"},
		{tensor.Float32, `[[1],2]`, "want a list"},
		{tensor.Float32, `[[],2]`, "want a list"},
		{tensor.Float32, `[1,[2]]`, "uneven rows"},
		{tensor.Float32, `[[],[[1]]]`, "uneven rows"},
		{tensor.Float32, strings.Repeat("[", 1<<20), "nested more than 256 deep"},
		{tensor.Float32, strings.Repeat("[", 255) + "1" + strings.Repeat("]", 255), "254"},
		{tensor.Bool, `1`, "neither true nor false"},
		{tensor.String, `[7]`, "want a string"},
		{tensor.String, `['a']`, "straight double quotes"},
		{tensor.String, `"\ud83d"`, "surrogate"},
		{tensor.String, `"C:\data"`, "escape"},
		{tensor.String, "\"caf\xe9\"", "not UTF-8"},
		{tensor.String, `{"b64": "!"}`, "illegal base64"},
		{tensor.String, `{"base64": ""}`, `the key "base64"`},
		{tensor.String, `{}`, "exactly one"},
		{tensor.Complex64, `1`, "no form for this dtype: complex64"},
	} {
		_, err := decodeX(c.text, c.dt)
		assert.ErrorContains(t, err, c.want, "%.50s", c.text)
	}
}

func TestFitRoundsToFloatsAndChangesNoInteger(t *testing.T) {
	for _, c := range [][2]any{
		{[]float64{0.1, math.Inf(1)}, []float32{0.1, float32(math.Inf(1))}},
		{[]int64{0, 255}, []uint8{0, 255}},
		{[]uint64{math.MaxInt64}, []int64{math.MaxInt64}},
		{[]float32{-3}, []int32{-3}},
	} {
		got, err := Fit(of(t, c[0]), of(t, c[1]).DType())
		require.NoError(t, err)
		assertSame(t, c[1], got, "")
	}
	for value, dt := range map[any]tensor.DType{
		1e39: tensor.Float32, 1.5: tensor.Int32, math.NaN(): tensor.Int32, 0x1p63: tensor.Int64,
		int64(-1): tensor.Uint64, int64(256): tensor.Uint8, uint64(1 << 63): tensor.Int64,
	} {
		_, err := Fit(of(t, value), dt)
		assert.ErrorContains(t, err, "does not fit", value)
	}
}

var pair = []tf.Spec{{Name: "n", DType: tensor.Int32}, {Name: "s", DType: tensor.String}}

func TestRowsAndColumnsGiveTheSameTensors(t *testing.T) {
	const columns = "{\n\"inputs\": {\"n\": [[1,2],[3,4]],\n\"s\": [\"é\",\"b\"]}}\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(columns)
	require.NoError(t, err)
	for _, text := range []string{
		columns, "\ufeff" + columns, strings.ReplaceAll(columns, "\n", "\r\n"), utf16,
		`{"instances": [{"n": [1,2], "s": "é"}, {"s": {"b64": "Yg=="}, "n": [3,4]}]}`,
	} {
		in, err := decode(text, pair)
		require.NoError(t, err, text)
		assertSame(t, [][]int32{{1, 2}, {3, 4}}, in["n"], text)
		assertSame(t, []string{"é", "b"}, in["s"], text)
	}
}

func TestAnOnlyInputNeedsNoName(t *testing.T) {
	for text, want := range map[string]any{
		`{"inputs": ["a"]}`:                     []string{"a"},
		`{"inputs": "a"}`:                       "a",
		`{"inputs": {"b64": "YQ=="}}`:           "a",
		`{"instances": [{"b64": "YQ=="}, "b"]}`: []string{"a", "b"},
	} {
		in, err := decode(text, only(tensor.String))
		require.NoError(t, err, text)
		assertSame(t, want, in["x"], text)
	}
}

func TestTheEnvelopeGivesSignatureAndForm(t *testing.T) {
	for text, want := range map[string]Form{`"inputs": {}`: Named, `"inputs": 1`: Unnamed, `"instances": [1]`: Instances} {
		req, err := Read(strings.NewReader("{"+text+`, "signature_name": "last"}`), 100)
		require.NoError(t, err)
		assert.Equal(t, want, req.Form)
		assert.Equal(t, "last", req.Signature)
	}
}

func TestAnEmptyListTakesItsInnerDimensionsFromTheSignature(t *testing.T) {
	in, err := decode(`{"inputs": []}`, []tf.Spec{{Name: "x", DType: tensor.Float32, Shape: tensor.Shape{-1, 64, -1}}})
	require.NoError(t, err)
	assert.Equal(t, tensor.Shape{0, 64, 0}, in["x"].Shape())
}

func TestBadRequestsAreRefusedWithTheirCause(t *testing.T) {
	for text, want := range map[string]string{
		``:                                   "the text ends here",
		`{"inputs": {"n": [1`:                "want ], but the text ends here",
		`{"inputs": {"n": [1}}`:              `want ], found "}"`,
		`[1]`:                                `want {"inputs"`,
		`{}`:                                 "neither",
		"// note\n{}":                        "no comments",
		`{"n": 1}`:                           `unknown key "n"`,
		`{"inputs": {}, "instances": []}`:    "only one",
		`{"inputs": {}} {"inputs": {}}`:      "a second request",
		`{"inputs": {}} x`:                   "nothing after",
		`{"inputs": {"m": 1}}`:               `unknown input "m": the inputs are ["n" "s"]`,
		`{"inputs": {"n": 1, "n": 2}}`:       "given twice",
		`{"inputs": [1]}`:                    `an object with the inputs ["n" "s"]`,
		`{"instances": {}}`:                  "a list of instances",
		`{"instances": []}`:                  "is empty",
		`{"instances": [{"n": 1}, {}]}`:      "in some instances",
		`{"instances": [{}, {"n": 1}]}`:      "in some instances",
		`{"instances": [{}, {"n":1,"n":2}]}`: "in some instances",
		`{"instances": [{"n":[1]},{"n":2}]}`: "want a list",
	} {
		_, err := decode(text, pair)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestExtraKeysAndInputsArePassedOverOnlyWhenAsked(t *testing.T) {
	for _, text := range []string{`{"id": {"a": [1]}, "inputs": {"n": 7}}`, `{"inputs": {"m": [["]"]], "n": 7}}`} {
		req, err := Parse([]byte(text))
		require.NoError(t, err)
		_, err = req.Tensors(pair)
		assert.ErrorContains(t, err, "unknown")
		req.IgnoreExtra = true
		in, err := req.Tensors(pair)
		require.NoError(t, err)
		assertSame(t, int32(7), in["n"], text)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestReadingStopsAtTheLimit(t *testing.T) {
	_, err := Read(endless{}, 1<<20)
	assert.ErrorIs(t, err, ErrTooLarge)
	_, err = Read(strings.NewReader(`{"inputs":1}`), 12)
	assert.NoError(t, err)
}

// Whatever is accepted, apart from the format's own additions, encoding/json
// reads as the same numbers.
func FuzzNumbersAgreeWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{`[[1,2e3],[-0.5,4]]`, `[]`, `["1"]`, `[NaN]`, `1},"signature_name":"a`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		for _, dt := range []tensor.DType{tensor.String, tensor.Int16, tensor.Float16} {
			_, _ = decode(`{"instances":`+value+`}`, only(dt))
		}
		_, narrowErr := decodeX(value, tensor.Float32)
		got, err := decodeX(value, tensor.Float64)
		require.False(t, narrowErr == nil && err != nil, "only float32 accepts it")
		if err != nil || strings.ContainsAny(value, `"NI`) {
			return
		}
		text, err := AppendTensor(nil, got)
		require.NoError(t, err)
		assert.JSONEq(t, value, string(text))
	})
}

func BenchmarkFloats(b *testing.B) {
	values := make([]float32, 1<<20)
	for i := range values {
		values[i] = float32(rand.NormFloat64())
	}
	type envelope struct {
		Inputs map[string][]float32 `json:"inputs"`
	}
	request := envelope{map[string][]float32{"x": values}}
	data, err := json.Marshal(request)
	require.NoError(b, err)
	text := string(data)
	run := func(name string, fn func() error) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				require.NoError(b, fn())
			}
		})
	}
	run("read", func() error { _, err := decode(text, only(tensor.Float32)); return err })
	run("read-encoding-json", func() error { return json.Unmarshal(data, new(envelope)) })
	run("write", func() error { _, err := AppendResponse(nil, Named, tensors{"x": tensor.Vector(values)}); return err })
	run("write-encoding-json", func() error { _, err := json.Marshal(request); return err })
}
