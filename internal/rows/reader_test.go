package rows

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func spec(name string, dt tensor.DType, shape ...int64) tf.Spec {
	return tf.Spec{Name: name, DType: dt, Shape: shape}
}

func inputs(specs ...tf.Spec) Options { return Options{Inputs: specs, BatchSize: 8} }

var people = inputs(spec("name", tensor.String, -1), spec("age", tensor.Int64, -1), spec("pay", tensor.Float32, -1, 1), spec("member", tensor.Bool, -1))

func readAll(text string, o Options) (batches []*Batch, err error) {
	r, err := NewReader(strings.NewReader(text), o)
	if err != nil {
		return nil, err
	}
	for {
		batch, err := r.Next()
		if errors.Is(err, io.EOF) {
			return batches, nil
		}
		if err != nil {
			return batches, err
		}
		batches = append(batches, batch)
	}
}

func of(t *testing.T, value any) *tensor.Tensor {
	t.Helper()
	made, err := tensor.Of(value)
	require.NoError(t, err)
	return made
}

// assertBatches compares each batch's input x.
func assertBatches(t *testing.T, text string, o Options, want ...any) {
	t.Helper()
	batches, err := readAll(text, o)
	require.NoError(t, err, text)
	require.Len(t, batches, len(want), text)
	for i, batch := range batches {
		if want[i] == nil {
			assert.NotContains(t, batch.Inputs, "x")
			continue
		}
		assert.True(t, tensor.Equal(of(t, want[i]), batch.Inputs["x"]), "%q gave %v", text, batch.Inputs["x"])
	}
}

func TestATableReadsTheSameHoweverItIsSaved(t *testing.T) {
	const clean = "name,age,pay,member\nZoë,9007199254740993,0.5,true\n\"Bob, Jr\",7,-1200,false\n"
	utf16 := "\xff\xfe"
	for _, r := range clean {
		utf16 += string([]byte{byte(r), 0})
	}
	for _, text := range []string{
		clean, "\ufeff" + clean, utf16, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"),
		"\n" + strings.ReplaceAll(clean, "\n", "\n  \n,,,\n"),
		"sep=;\nmember;pay;note;age;name;\nTRUE;.5;;9007199254740993;Zoë;\nFalse;−1.2E+03;a,b,c;007;Bob, Jr;",
		"Name \tAGE\tnote\tPay\tMember\n Zoë \t9007199254740993.0\t\t+0.50\t1\nBob, Jr\t7\t\t-1200.\t0\n",
		"\"name\", \"age\", \"pay\", \"member\"\n\"Zoë\", \"9007199254740993\", 5e-1, true\n\"Bob, Jr\", 7, -1200, false\n",
		`{"name": "Zo\u00eb", "age": 9007199254740993, "pay": 0.5, "member": true, "other": {"a": [NaN]}}` + "\r\n\r\n" +
			`{"member": false, "pay": -1200, "age": "7", "name": "Bob, Jr"}`,
	} {
		batches, err := readAll(text, people)
		require.NoError(t, err, text)
		require.Len(t, batches, 1, text)
		for name, want := range map[string]any{
			"name": []string{"Zoë", "Bob, Jr"}, "age": []int64{1<<53 + 1, 7}, "pay": [][]float32{{0.5}, {-1200}}, "member": []bool{true, false},
		} {
			assert.True(t, tensor.Equal(of(t, want), batches[0].Inputs[name]), "%q gave %v", text, batches[0].Inputs[name])
		}
	}
}

func TestABadRowGivesItsLineAfterTheRowsBeforeIt(t *testing.T) {
	const csv, lines = "name,age,pay,member\n\"two\nlines\",1,1,1\n\n", `{"name":"a","age":1,"pay":1,"member":true}` + "\n\n\n\n"
	for text, want := range map[string]string{
		csv + "a,1.5,1,1":                           `line 5, column "age": "1.5" is not a whole number`,
		csv + "a,,1,1":                              `line 5, column "age": the cell is empty`,
		csv + "a,1,1e39,1":                          `line 5, column "pay": "1e39" is out of range`,
		csv + "a,1,\"1,200\",1":                     `line 5, column "pay": "1,200": a comma`,
		csv + "a,1,1 200,1":                         `line 5, column "pay": "1 200" is not a plain number`,
		csv + "a,1,-,1":                             `line 5, column "pay": "-" is not a plain number`,
		csv + "a,1,e5,1":                            `line 5, column "pay": "e5" is not a plain number`,
		csv + "a,1,1,yes":                           `line 5, column "member": "yes" is not true`,
		csv + "Zo\xeb,1,1,1":                        `line 5, column "name": the text is not UTF-8`,
		csv + "a,1,1,200,1":                         "line 5 has 5 cells, and the header has 4",
		csv + "a,1":                                 "line 5 has 2 cells",
		csv + "\"a,1,1,1\nb,1,1,1\n":                "line 5: extraneous or missing",
		lines + `{"name":"a","age":1,"pay":1}`:      `line 5, column "member": this row lacks that key`,
		lines + `{"name":null}`:                     `line 5, column "name": want a string`,
		lines + `{"name":"a","name":"b"}`:           `line 5: the key "name" is given twice`,
		lines + `{"name":"a"} {"name":"b"}`:         "line 5: want nothing more",
		lines + `{"name":"a","age":1,"pay":1,"memb`: "line 5: this string is not closed",
	} {
		batches, err := readAll(text, people)
		assert.ErrorContains(t, err, want)
		assert.Len(t, batches, 1, text)
	}
}

func TestAHeaderThatDoesNotFitIsExplained(t *testing.T) {
	for text, want := range map[string]string{
		"Report\n\nx\n1":   `on line 1, must name the columns, and it has "Report"`,
		"x,x\n1,2":         `more than one column named "x"`,
		`[{"x": 1}]`:       "a JSON list",
		"{\n\"x\": 1\n}":   "one whole object on each line",
		"y\x00\n\x001\x00": "not UTF-8",
		" \n":              "empty",
	} {
		_, err := readAll(text, inputs(spec("x", tensor.Float32, -1)))
		assert.ErrorContains(t, err, want)
	}
}

func TestSeveralColumnsFeedOneInput(t *testing.T) {
	o := inputs(spec("x", tensor.Int32, -1, 2, 2))
	want := [][][]int32{{{1, 2}, {3, 4}}}
	assertBatches(t, "x[1],x[0],x[2],x[3]\n2,1,3,4", o, want)
	assertBatches(t, "X,x\n0,\"[[1, 2], [3, 4]]\"", o, want)
	o.Columns = map[string]string{"x": "d,a..c"}
	assertBatches(t, "a,b,c,id,d\n2,3,4,9,1", o, want)
	assertBatches(t, `{"a":2,"b":3,"c":4,"d":1}`, o, want)
}

func TestQuotedTextIsExact(t *testing.T) {
	assertBatches(t, "x\n\" a \"\n b \n\"\"\n[c]\n007\n", inputs(spec("x", tensor.String, -1)), []string{" a ", "b", "", "[c]", "007"})
}

func TestADecimalCommaIsReadOnlyWhenAsked(t *testing.T) {
	o := inputs(spec("x", tensor.Float64, -1))
	_, err := readAll("x;y\n1,25;a", o)
	require.ErrorIs(t, err, ErrDecimalComma)
	o.DecimalComma = true
	assertBatches(t, "x;y\n1,25;a\n-,5;b", o, []float64{1.25, -0.5})
	_, err = readAll("x;y\n1.250;a", o)
	assert.ErrorContains(t, err, "has a point")
}

func TestABatchEndsAtItsSizeOrWhereRowsChangeShape(t *testing.T) {
	o := inputs(spec("x", tensor.Int32, -1, -1))
	o.BatchSize = 2
	assertBatches(t, "x\n[1]\n[2]\n[3]\n\"[4,5]\"\n\"[6,7]\"", o, [][]int32{{1}, {2}}, [][]int32{{3}}, [][]int32{{4, 5}, {6, 7}})
	assertBatches(t, "x\n1\n2", inputs(spec("x", tensor.Int32)), int32(1), int32(2))
	assertBatches(t, "x\n1\n2", inputs(spec("x", tensor.Int32, 1, 1)), [][]int32{{1}}, [][]int32{{2}})
}

func TestLongRowsMakeSmallerBatchesByDefault(t *testing.T) {
	o := Options{Inputs: []tf.Spec{spec("x", tensor.Int32, -1, -1)}}
	for row, want := range map[string]int{`{"x":[1]}`: 1024, `{"x":[1` + strings.Repeat(" ", 1015) + `]}`: 256} {
		r, err := NewReader(strings.NewReader(strings.Repeat(row+"\n", 1100)), o)
		require.NoError(t, err)
		batch, err := r.Next()
		require.NoError(t, err)
		assert.Len(t, batch.Lines, want)
	}
}

func TestRowsMayLeaveAnInputToItsDefault(t *testing.T) {
	o := inputs(spec("x", tensor.Int32, -1), spec("y", tensor.Int32, -1))
	o.Inputs[0].Optional = true
	assertBatches(t, "y\n1", o, nil)
	assertBatches(t, `{"y":1}`+"\n"+`{"y":1,"x":2}`+"\n"+`{"y":1}`, o, nil, []int32{2}, nil)
}

// endless repeats its text without end.
type endless string

func (e endless) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(string(e), max(len(p)/len(e), 1))), nil
}

func TestOnlyABatchIsReadAtATime(t *testing.T) {
	r, err := NewReader(io.MultiReader(strings.NewReader("x\n"), endless("\n1")), inputs(spec("x", tensor.Int32, -1)))
	require.NoError(t, err)
	batch, err := r.Next()
	require.NoError(t, err)
	assert.Equal(t, []int{3, 4, 5, 6, 7, 8, 9, 10}, batch.Lines)
}

func TestARowThatNeverEndsHitsTheLimit(t *testing.T) {
	defer func(limit int) { maxRowBytes = limit }(maxRowBytes)
	maxRowBytes = 1 << 18
	for _, start := range []string{"x\na\n\"", `{"x": "a"}` + "\n\n"} {
		r, err := NewReader(io.MultiReader(strings.NewReader(start), endless("a")), inputs(spec("x", tensor.String, -1)))
		require.NoError(t, err)
		_, err = r.Next()
		require.NoError(t, err)
		_, err = r.Next()
		assert.ErrorContains(t, err, "line 3: this row is longer than")
	}
}
