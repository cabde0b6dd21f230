package rows

import (
	"encoding/csv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func write(t *testing.T, l Layout, kept [][]string, outputs tf.Tensors) string {
	t.Helper()
	var text strings.Builder
	w, err := NewWriter(&text, l)
	require.NoError(t, err)
	require.NoError(t, w.Write(kept, outputs))
	return text.String()
}

func TestEachOutputFillsItsCells(t *testing.T) {
	l := Layout{Keep: []string{"id"}, KeptFrom: JSONLines, Outputs: []tf.Spec{
		spec("one", tensor.Float32, -1, 1), spec("pair", tensor.Int64, -1, 2), spec("any", tensor.Int32, -1, -1), spec("raw", tensor.String, -1),
	}}
	kept := [][]string{{`"a\u00e9"`}, {""}}
	outputs := tf.Tensors{
		"one": of(t, [][]float32{{-0.1}, {2}}), "pair": of(t, [][]int64{{1<<53 + 1, -2}, {3, 4}}),
		"any": of(t, [][]int32{{1, 2}, {3, 4}}), "raw": of(t, []string{"\xff", "b"}),
	}
	assert.Equal(t, `id,one,pair[0],pair[1],any,raw
aé,-0.1,9007199254740993,-2,"[1,2]","{""b64"":""/w==""}"
"",2.0,3,4,"[3,4]",b
`, write(t, l, kept, outputs))

	l.Format = JSONLines
	assert.Equal(t, `{"id":"a\u00e9","one":[-0.1],"pair":[9007199254740993,-2],"any":[1,2],"raw":{"b64":"/w=="}}
{"id":null,"one":[2.0],"pair":[3,4],"any":[3,4],"raw":"b"}
`, write(t, l, kept, outputs))
}

func TestTextIsNoFormulaInASpreadsheet(t *testing.T) {
	for text, want := range map[string]string{
		"=1+1": "'=1+1", "+A1": "'+A1", "-2+3": "'-2+3", "@SUM(1)": "'@SUM(1)", "\t=1": "'\t=1", " =\"a\",b": "' =\"a\",b",
		"-2.5": "-2.5", "a=b": "a=b",
	} {
		l := Layout{Keep: []string{text}, Outputs: []tf.Spec{spec("y", tensor.String, -1)}}
		got, err := csv.NewReader(strings.NewReader(write(t, l, [][]string{{text}}, tf.Tensors{"y": of(t, []string{text})}))).ReadAll()
		require.NoError(t, err)
		assert.Equal(t, [][]string{{want, "y"}, {want, want}}, got)
	}
}
