package tfexample_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/tfexample"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// everyKind holds the values that scripts/make_example_testdata.py serializes.
func everyKind() tfexample.Features {
	return tfexample.Features{
		"age":       -3,
		"blob":      []byte("\x00\xff"),
		"flag":      true,
		"ids":       []int64{0, 300, math.MinInt64, math.MaxInt64},
		"long":      strings.Repeat("x", 200),
		"matrix":    [][]float32{{1, 2}, {3, 4}},
		"no_floats": []float32{},
		"no_texts":  [][]byte{},
		"score":     0.1,
		"words":     []string{"a", "", "用户"},
	}
}

func TestBytesAreThoseThatTensorFlowSerializes(t *testing.T) {
	assert.Equal(t, must(os.ReadFile("testdata/every_kind.bin")), must(tfexample.Marshal(everyKind())))
}

func TestEveryWayToWriteAValueGivesTheSameList(t *testing.T) {
	for _, same := range [][]any{
		{int64(1), 1, true, uint8(1), uint64(1), []int{1}, [][]int32{{1}}, []any{1}, tensor.Scalar(uint8(1)), tensor.Vector([]int64{1})},
		{float32(1), 1.0, []float64{1}, tensor.F16(0x3c00), tensor.Scalar(tensor.BF16(0x3f80))},
		{"1", []byte("1"), json.RawMessage("1"), json.Number("1"), [][]byte{{'1'}}, []any{[]byte("1")}, []any{"1"}, tensor.Scalar("1")},
	} {
		for _, value := range same {
			assert.Equal(t, must(tfexample.Marshal(tfexample.Features{"x": same[0]})), must(tfexample.Marshal(tfexample.Features{"x": value})), "%T", value)
		}
	}
}

func TestABatchHoldsEachExampleWhateverItsNames(t *testing.T) {
	examples := []tfexample.Features{{"a": 1, "b": "x"}, {"a": 2, "b": "y"}, {"a": 3, "c": 1.5}, nil, everyKind()}
	got := must(tensor.Values[string](must(tfexample.Batch(examples...))))
	require.Len(t, got, len(examples))
	for i, example := range examples {
		assert.Equal(t, string(must(tfexample.Marshal(example))), got[i])
	}
}

func TestWhatAnExampleCannotHoldIsNamed(t *testing.T) {
	cycle := []any{nil}
	cycle[0] = cycle
	for want, value := range map[string]any{
		"cannot hold nil":        nil,
		"nil tensor":             (*tensor.Tensor)(nil),
		"cannot hold complex128": 1i,
		"cannot hold struct":     struct{}{},
		"more than an int64":     []uint64{1 << 63},
		"uneven":                 [][]int{{1}, {}},
		"contains itself":        cycle,
		"smaller than 2 GiB":     slices.Repeat([]string{strings.Repeat("x", 1<<20)}, 2048),
	} {
		_, err := tfexample.Batch(nil, tfexample.Features{"x": value})
		assert.ErrorContains(t, err, `example 1: feature "x": `)
		assert.ErrorContains(t, err, want)
	}
	_, err := tfexample.Marshal(tfexample.Features{"\xff": 1})
	assert.ErrorContains(t, err, "not UTF-8")
}

func BenchmarkBatch(b *testing.B) {
	example := tfexample.Features{"embedding": make([]float32, 64)}
	for i := range 10 {
		example[fmt.Sprint("i", i)], example[fmt.Sprint("f", i)], example[fmt.Sprint("s", i)] = 1000*i, 0.5, "category"
	}
	examples := slices.Repeat([]tfexample.Features{example}, 256)
	for b.Loop() {
		must(tfexample.Batch(examples...))
	}
}
