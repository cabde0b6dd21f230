package restjson

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
)

func image[T any](size int, pixel func() T) [][][3]T {
	rows := make([][][3]T, size)
	for i := range rows {
		for range size {
			rows[i] = append(rows[i], [3]T{pixel(), pixel(), pixel()})
		}
	}
	return rows
}

func marshal(t testing.TB, value any, indent string) string {
	t.Helper()
	text, err := json.Marshal(value)
	if indent != "" {
		text, err = json.MarshalIndent(value, "", indent)
	}
	require.NoError(t, err)
	return string(text)
}

func TestLongListsAreReadAsEncodingJSONWroteThem(t *testing.T) {
	floats := image(50, rand.Float32)
	for _, want := range []any{
		floats, image(50, rand.Int64), image(80, func() int16 { return int16(rand.Int()) }), image(90, func() int8 { return int8(rand.Int()) }),
	} {
		for _, indent := range []string{"", "\t"} {
			list := marshal(t, want, indent)
			require.Greater(t, len(list), 2*pieceSize)
			for _, form := range []string{`{"inputs": %s}`, `{"instances": %s, "signature_name": ""}`, `{"inputs": {"x": %s }}`} {
				in, err := decode(fmt.Sprintf(form, list), only(of(t, want).DType()))
				require.NoError(t, err)
				assertSame(t, want, in["x"], form)
			}
		}
	}
	in, err := decode(fmt.Sprintf(`{"instances": [{"x": %s}, {"x": %[1]s}]}`, marshal(t, floats, "")), only(tensor.Float32))
	require.NoError(t, err)
	assertSame(t, [][][][3]float32{floats, floats}, in["x"], "two instances")
}

func TestFaultsInLongListsAreRefusedWithTheirCause(t *testing.T) {
	rows := strings.Repeat("[1,2],", 12000)
	for text, want := range map[string]string{
		"[" + rows + "[3]]":       "length 1, and earlier ones 2",
		"[" + rows + "3,4]":       "want a list",
		"[" + rows + "[[3],[4]]]": "uneven rows",
		"[" + rows + "[3,x]]":     `column 72015: "x" is not a JSON number`,
		"[" + rows + "[3 4]]":     "want a comma",
		"[" + rows + "]":          "trailing comma",
		"[" + rows + "[3,4]],[5]": "the end of the value",
		strings.Repeat("[", 1<<20) + strings.Repeat("]", 1<<20): "nested more than 254 deep",
	} {
		_, err := decode(`{"inputs":`+text+`}`, only(tensor.Float32))
		assert.ErrorContains(t, err, want)
	}
	_, err := decode(`{"instances": [{"x": 1}, {"x": [`+rows+`[3,4]]}]}`, only(tensor.Float32))
	assert.ErrorContains(t, err, "uneven rows")
}

// Spaces make any list long, and must change nothing else.
func FuzzLongListsAgreeWithShortOnes(f *testing.F) {
	for _, seed := range []string{`[1,2e3],[-0.5,4]]`, `]`, `[],[]]`, `1],[2]`, `[1],2]`, `NaN,"1"]`, `[[1],[2]],[[3]]]`} {
		f.Add(seed, uint8(3))
	}
	spaces := strings.Repeat(" ", 2*pieceSize)
	f.Fuzz(func(t *testing.T, rest string, at uint8) {
		cut := strings.LastIndexAny(rest[:min(int(at), len(rest))], "[,") + 1
		if strings.Contains(rest[:cut], `"`) {
			return
		}
		for _, form := range []string{`{"instances":[%s}`, `{"inputs":{"x":[%s}}`} {
			short, shortErr := decode(fmt.Sprintf(form, rest), only(tensor.Int16))
			long, longErr := decode(fmt.Sprintf(form, rest[:cut]+spaces+rest[cut:]), only(tensor.Int16))
			require.Equal(t, shortErr == nil, longErr == nil, "%v; %v", shortErr, longErr)
			require.True(t, shortErr != nil || tensor.Equal(short["x"], long["x"]))
		}
	})
}

func BenchmarkImage(b *testing.B) {
	for name, pixel := range map[string]func() float64{
		"fractions": func() float64 { return float64(rand.Float32()) }, // 17 digits, as Python's tolist gives
		"whole":     func() float64 { return float64(rand.IntN(256)) },
	} {
		data := []byte(`{"instances": [` + marshal(b, image(224, pixel), "") + `]}`)
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				req, err := Parse(data)
				require.NoError(b, err)
				_, err = req.Tensors(only(tensor.Float32))
				require.NoError(b, err)
			}
		})
	}
}
