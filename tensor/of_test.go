package tensor_test

import (
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
)

func TestOfFindsTheDTypeAndShape(t *testing.T) {
	type row []float32
	var decoded any
	require.NoError(t, json.Unmarshal([]byte("[[1,2.5],[3,4]]"), &decoded))
	for want, value := range map[string]any{
		"int64[] 7":                     7,
		"uint64[1] [7]":                 []uint{7},
		`string[] "a"`:                  "a",
		"int64[2] [1 2]":                []time.Duration{1, 2},
		"float16[1] [1]":                []tensor.F16{0x3c00},
		"uint8[1,2] [[97 98]]":          [][]byte{[]byte("ab")},
		"float32[2,1] [[1] [2]]":        []row{{1}, {2}},
		"int8[2,2] [[1 2] [3 4]]":       [2][2]int8{{1, 2}, {3, 4}},
		"int8[2,1,2] [[[1 2]] [[3 4]]]": [2][][2]int8{{{1, 2}}, {{3, 4}}},
		"int16[2,1,1] [[[1]] [[2]]]":    [][1][]int16{{{1}}, {{2}}},
		`string[2,1] [["a"] ["b"]]`:     [][]string{{"a"}, {"b"}},
		"float64[2,2] [[1 2.5] [3 4]]":  decoded,
		"int64[3,1] [[1] [2] [3]]":      []any{[]int{1}, [1]int64{2}, []any{3}},
		"bool[0,0] []":                  [][]bool(nil),
		"bool[0,3] []":                  [][3]bool{},
		"bool[2,0] []":                  [][]bool{{}, nil},
	} {
		assert.Equal(t, want, sure(tensor.Of(value)).String())
	}
}

func TestOfSaysWhatIsWrongAndWhere(t *testing.T) {
	type endless []endless
	cycle := []any{nil}
	cycle[0] = cycle
	laterCycle := []any{[]any{1}, cycle}
	wide := slices.Repeat([][]int8{make([]int8, 1<<16)}, 1<<16)
	for _, c := range []struct {
		value any
		want  string
	}{
		{nil, "cannot hold nil"},
		{map[string]int{}, "cannot hold map[string]int"},
		{[]*tensor.Tensor{nil}, "cannot hold *tensor.Tensor"},
		{[]any{}, "no dtype"},
		{[]any{1, nil}, "[1] is nil"},
		{[]any{1, 2.5}, "[1] is float64, but the first value is int64"},
		{[]any{[]int{1}, 2}, "[1] is int, not a list"},
		{[]any{[]int32{1}, []float32{2}}, "[1][0] is float32"},
		{[]any{[][2]int{{1, 2}}, [][1]int{{1}}}, "[1][0] has length 1, not 2"},
		{[][][]int{{{1}, {2}}, {{3}, {4, 5}}}, "[1][1] has length 2, not 1"},
		{[][]int{{}, {1}}, "uneven"},
		{cycle, "contains itself"},
		{endless{}, "contains itself"},
		{laterCycle, "[1][0] is []interface {}"},
		{slices.Repeat([][][]int8{wide}, 1<<16), "too large"},
		{slices.Repeat([][][]int8{make([][]int8, 1<<16)}, 1<<16), "empty rows"},
	} {
		assert.ErrorContains(t, errorOf(tensor.Of(c.value)), c.want)
	}
}

func TestOfAndNestedCopy(t *testing.T) {
	rows := [][]int32{{1, 2}, {3, 4}}
	x := sure(tensor.Of(rows))
	rows[0][0] = 9
	back := sure(x.Nested()).([][]int32)
	back[0] = append(back[0], 9)
	back[1][1] = 9
	assert.Equal(t, [][]int32{{1, 2, 9}, {3, 9}}, back)
	assert.Equal(t, "int32[2,2] [[1 2] [3 4]]", x.String())
}

func TestARowPutIntoNestedSlicesIsKeptAlive(t *testing.T) {
	nested := sure(sure(tensor.Zeros(tensor.String, tensor.Shape{2, 2, 1})).Nested()).([][][]string)
	nested[0] = append(nested[0], []string{strings.Repeat("a", 3)})
	nested[1][1] = []string{strings.Repeat("b", 3)}
	runtime.GC()
	assert.Equal(t, [][][]string{{{""}, {""}, {"aaa"}}, {{""}, {"bbb"}}}, nested)
}

func TestNestedSpellsOutEmptyTensorsWithinReason(t *testing.T) {
	nested := func(shape ...int64) (any, error) { return sure(tensor.Zeros(tensor.Int8, shape)).Nested() }
	assert.Equal(t, []int8{}, sure(nested(0)))
	assert.Equal(t, [][][]int8{{}, {}}, sure(nested(2, 0, 5)))
	assert.Equal(t, [][][]int8{}, sure(nested(0, 1<<40, 1<<40)))
	assert.ErrorContains(t, errorOf(nested(1<<40, 0)), "empty rows")
}

func TestPrintingIsShortAndSafe(t *testing.T) {
	counting := make([]int32, 1000)
	for i := range counting {
		counting[i] = int32(i)
	}
	for want, x := range map[string]*tensor.Tensor{
		"int32[1000] [0 1 2 ... 997 998 999]":                                  tensor.Vector(counting),
		"int32[2,500] [[0 1 2 ... 497 498 499] [500 501 502 ... 997 998 999]]": sure(tensor.FromSlice(counting, tensor.Shape{2, 500})),
		`string[] "\x1b[2J\n\xff\u009b\u202eé"`:                                tensor.Scalar("\x1b[2J\n\xff\u009b\u202eé"),
		`string[] "` + strings.Repeat("x", 64) + `"...(1000B)`:                 tensor.Scalar(strings.Repeat("x", 1000)),
		`variant[] <"a\r" metadata=1B tensors=1>`:                              tensor.Scalar(tensor.VariantData{TypeName: "a\r", Metadata: []byte{1}, Tensors: []*tensor.Tensor{nil}}),
		"int4[2] [-1 -1]":          tensor.Vector([]tensor.I4{-1, 15}),
		"complex64[] (0.1+2i)":     misalignedCopy(tensor.Scalar(complex64(0.1 + 2i))),
		"bool[1099511627776,0] []": sure(tensor.Zeros(tensor.Bool, tensor.Shape{1 << 40, 0})),
	} {
		assert.Equal(t, want, fmt.Sprint(x))
	}
	assert.Less(t, len(sure(tensor.Zeros(tensor.Int8, slices.Repeat(tensor.Shape{2}, 20))).String()), 2000)
}

func BenchmarkNested(b *testing.B) {
	for _, shape := range []tensor.Shape{{1, 4}, {1, 224, 224, 3}, {1000, 1000}} {
		x := sure(tensor.Zeros(tensor.Float32, shape))
		nested := sure(x.Nested())
		b.Run("Of/"+shape.String(), func(b *testing.B) {
			for b.Loop() {
				sure(tensor.Of(nested))
			}
		})
		b.Run("Nested/"+shape.String(), func(b *testing.B) {
			for b.Loop() {
				sure(x.Nested())
			}
		})
	}
}
