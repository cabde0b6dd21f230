package batch_test

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/batch"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/tfexample"
	"github.com/tensorbridge/tensorbridge/tensormap"
	"github.com/tensorbridge/tensorbridge/tf"
	"github.com/tensorbridge/tensorbridge/variant"
)

func TestEveryDTypeIsJoinedPaddedAndCut(t *testing.T) {
	m := load(t, "dtypes")
	for _, info := range m.Signatures() {
		dt := info.Inputs[0].DType
		numbered := func(first int, shape ...int64) tf.Tensors {
			filled := must(tensor.Zeros(dt, shape))
			if dt == tensor.String {
				for i, texts := 0, must(tensor.Values[string](filled)); i < len(texts); i++ {
					texts[i] = strings.Repeat("ab", first+i)
				}
				return tf.Tensors{"x": filled}
			}
			require.NoError(t, tensor.ViewBytes(filled, func(data []byte) error {
				for i := range data {
					if data[i] = byte(first + i); dt == tensor.Bool {
						data[i] %= 2
					}
				}
				return nil
			}))
			return tf.Tensors{"x": filled}
		}
		c := exactly(4)
		c.Pad, c.Trim = tf.Tensors{"x": numbered(9)["x"]}, map[string]string{"y": "x"}
		b := watch(t, must(m.Signature(info.Key)), c)
		inputs := []tf.Tensors{numbered(1, 1, 3, 4), numbered(20, 2, 4, 3), numbered(50, 1, 4, 4)}
		for i, r := range together(t, b, inputs...) {
			gives(t, r, "y", inputs[i]["x"])
		}
		runs := b.runs()
		require.Len(t, runs, 1, info.Key)
		assert.InDelta(t, 12.0/64, runs[0].Padding, 1e-9)
	}
}

func TestNothingIsPaddedUnlessItIsNamed(t *testing.T) {
	b := watch(t, signature(t, "batching", "mean"), exactly(2))
	ids := func(row ...int32) tf.Tensors { return tf.Tensors{"ids": of([][]int32{row})} }
	for i, r := range together(t, b, ids(2, 4), ids(3, 4, 5), ids(4, 6), ids(5, 6, 7)) {
		gives(t, r, "y", []int32{int32(3 + i)})
	}
	assert.Equal(t, []int{2, 2}, b.sizes())
}

func tokens(n int) tf.Tensors {
	return tf.Tensors{"ids": of([][]int32{slices.Repeat([]int32{2}, n)}), "mask": of([][]int32{slices.Repeat([]int32{1}, n)})}
}

func padded(c batch.Config) batch.Config {
	c.Pad = tf.Tensors{"ids": tensor.Scalar[int32](7), "mask": tensor.Scalar[int32](0)}
	c.Trim = map[string]string{"each": "ids"}
	return c
}

func TestSimilarLengthsAreJoinedAndTheOldestGoesFirst(t *testing.T) {
	b := watch(t, signature(t, "batching", "masked"), padded(exactly(2)))
	release := batch.Occupy(b.Batcher, time.Hour)
	lengths := []int{50, 4, 5, 10, 48, 9}
	var calls []<-chan result
	for _, n := range lengths {
		calls = append(calls, b.enqueue(t.Context(), t, tokens(n))...)
	}
	release()
	for i, r := range collect(calls) {
		gives(t, r, "total", []int32{int32(2 * lengths[i])})
		gives(t, r, "each", [][]int32{slices.Repeat([]int32{20}, lengths[i])})
	}
	var padding []float64
	for _, run := range b.runs() {
		padding = append(padding, run.Padding)
	}
	assert.ElementsMatch(t, []float64{2.0 / 100, 1.0 / 10, 1.0 / 20}, padding)
}

func TestARareLengthIsNotPassedOver(t *testing.T) {
	s := must(load(t, "batching", tf.WithMaxCalls(1, 100)).Signature("masked"))
	b := watch(t, s, padded(exactly(3)))
	release := batch.Occupy(b.Batcher, time.Hour)
	calls := b.enqueue(t.Context(), t, tokens(1000), tokens(3), tokens(3), tokens(3), tokens(3))
	release()
	gives(t, collect(calls)[0], "total", []int32{2000})
	runs := b.runs()
	assert.Equal(t, 2, runs[0].Calls, "more would be mostly padding")
	assert.InDelta(t, 0.5, runs[0].Padding, 0.01)
}

func TestPaddingDoesNotMendInputsThatDisagree(t *testing.T) {
	b := watch(t, signature(t, "batching", "masked"), padded(exactly(2)))
	bad := tf.Tensors{"ids": tokens(4)["ids"], "mask": tokens(3)["mask"]}
	results := together(t, b, bad, tokens(4), tokens(5), bad)
	assert.ErrorContains(t, results[0].err, "[1,3]")
	assert.ErrorContains(t, results[3].err, "[1,3]")
	gives(t, results[1], "total", []int32{8})
	gives(t, call(t, b, tokens(0)), "total", []int32{0})
}

func TestAnInputWithNoBatchDimensionGroupsTheCallsThatAgreeOnIt(t *testing.T) {
	b := watch(t, signature(t, "batching_more", "tempered"), exactly(2))
	at := func(value, temperature float32) tf.Tensors {
		return tf.Tensors{"x": of([]float32{value}), "temperature": tensor.Scalar(temperature)}
	}
	const byDefault = 2
	for i, r := range together(t, b, at(4, 4), x[float32](2*byDefault), at(12, 4), at(4*byDefault, byDefault)) {
		gives(t, r, "y", []float32{float32(i + 1)})
	}
	assert.Equal(t, []int{2, 2}, b.sizes())
}

func TestRunsHaveOnlyTheAllowedSizes(t *testing.T) {
	b := watch(t, signature(t, "batching", "square"), batch.Config{AllowedSizes: []int{8, 2}})
	for rows, filled := range map[int]int{1: 2, 2: 2, 3: 8, 8: 8, 9: 10, 19: 24, 800: 800} {
		ids, want := make([]int32, rows), make([]float32, rows)
		for i := range ids {
			ids[i], want[i] = int32(i+1), float32((i+1)*(i+1))
		}
		gives(t, call(t, b, x(ids...)), "y", want)
		run := b.runs()[0]
		assert.Equal(t, rows, run.Rows)
		assert.InDelta(t, float64(filled-rows)/float64(filled), run.Padding, 1e-9)
	}
}

func TestNoRunExceedsMaxSizeEvenToCheckAnother(t *testing.T) {
	s, in := signature(t, "batching", "few"), x[float32](1, 2, 3, 4, 5, 6, 7, 8, 9)
	require.Error(t, call(t, s, in).err)
	for _, size := range []int{1, 4} {
		b := watch(t, s, batch.Config{MaxSize: size})
		gives(t, call(t, b, in), "y", []float32{3, 6, 9, 12, 15, 18, 21, 24, 27})
		assert.NoError(t, b.runs()[0].Stopped)
	}
}

func TestACallThatFailsInAPartIsNotRunWhole(t *testing.T) {
	b := watch(t, signature(t, "batching", "square"), batch.Config{MaxSize: 4})
	err := call(t, b, x[int32](0, 1, 2, 3, 4, 5, 1000)).err
	assert.ErrorContains(t, err, "rows 4 to 6: ")
	assert.ErrorContains(t, err, "indices[2] = 1000")
	assert.Len(t, b.runs(), 1)
}

func TestExamplesAndStringsAreBatched(t *testing.T) {
	b := watch(t, signature(t, "batching", "examples"), exactly(3))
	example := func(age int64, name string) tf.Tensors {
		return tf.Tensors{"x": must(tfexample.Batch(tfexample.Features{"age": age, "name": name}))}
	}
	long := strings.Repeat("张", 100)
	results := together(t, b, example(1, "a"), example(2, long), example(3, ""))
	for i, name := range []string{"a", long, ""} {
		gives(t, results[i], "next", []int64{int64(i + 2)})
		gives(t, results[i], "greeting", []string{"hello " + name})
	}
	assert.Equal(t, []int{3}, b.sizes())

	results = together(t, b, example(1, "a"), x("not an example"), example(3, "c"))
	assert.ErrorContains(t, results[1].err, "not an example")
	gives(t, results[2], "greeting", []string{"hello c"})
}

func mapOf(t *testing.T, value float32) tf.Tensors {
	entries := map[string]*tensor.Tensor{}
	for i := range 20 { // TensorFlow gives them back in any order
		entries[fmt.Sprint("key", i)] = of([]float32{value, float32(i)})
	}
	encoded, err := variant.EncodeAll([]variant.Value{must(tensormap.FromMap(entries))}, tensor.Shape{1})
	require.NoError(t, err)
	return tf.Tensors{"x": encoded}
}

func TestVariantsAreBatched(t *testing.T) {
	b := watch(t, signature(t, "batching_v1", "variants"), exactly(3))
	for range 4 {
		for i, r := range together(t, b, mapOf(t, 0), mapOf(t, 1), mapOf(t, 2)) {
			require.NoError(t, r.err)
			decoded := tensormap.New()
			require.NoError(t, variant.Decode(must(r.out["y"].Reshape(nil)), decoded))
			value, _ := decoded.Get("key7")
			assert.Equal(t, []float32{float32(i), 7}, must(tensor.Values[float32](value)))
		}
		assert.Equal(t, []int{3}, b.sizes())
	}
	results := together(t, b, mapOf(t, 0), x(tensor.VariantData{TypeName: "tensorflow::TensorList"}), mapOf(t, 2))
	assert.NoError(t, results[0].err)
	assert.ErrorAs(t, results[1].err, new(*tf.InputError))
}

func TestNoResultKeepsAnothersRowsAlive(t *testing.T) {
	const long = 1000
	m := load(t, "dtypes")
	for key, in := range map[string]*tensor.Tensor{"uint8": of([][long]uint8{{1}}), "string": of([]string{strings.Repeat("a", long)})} {
		results := together(t, watch(t, must(m.Signature(key)), exactly(2)), tf.Tensors{"x": in}, tf.Tensors{"x": in})
		kept, dropped := results[0].out["y"], results[1].out["y"]
		assert.Equal(t, in.NumElements(), kept.Capacity())
		var memory weak.Pointer[byte]
		if key == "string" {
			memory = weak.Make(unsafe.StringData(must(tensor.Values[string](dropped))[0]))
		} else {
			memory = weak.Make(&must(tensor.Values[uint8](dropped))[0])
		}
		clear(results)
		require.Eventually(t, func() bool { runtime.GC(); return memory.Value() == nil }, patience, time.Millisecond)
		runtime.KeepAlive(kept)
	}
}

func TestAForeignInputIsReleasedOnceAfterItsCall(t *testing.T) {
	b := watch(t, signature(t, "batching", ""), exactly(2))
	var released atomic.Int32
	data := []float32{2}
	foreign := must(tensor.FromBuffer(tensor.Float32, tensor.Shape{1}, unsafe.Slice((*byte)(unsafe.Pointer(&data[0])), 4), func() {
		data[0] = -1
		released.Add(1)
	}))
	waiting := b.enqueue(t.Context(), t, tf.Tensors{"x": foreign})[0]
	require.NoError(t, foreign.Close())
	assert.Zero(t, released.Load())
	gives(t, call(t, b, x[float32](1)), "y", []float32{3})
	gives(t, <-waiting, "y", []float32{6})
	assert.EqualValues(t, 1, released.Load())
	assert.Equal(t, []int{2}, b.sizes())
}

func TestKeptOutputsStayInTensorFlow(t *testing.T) {
	b := watch(t, signature(t, "batching", "masked", tf.KeepOutputs("each")), padded(exactly(2)))
	for i, r := range together(t, b, tokens(2), tokens(3)) {
		gives(t, r, "total", []int32{int32(4 + 2*i)})
		assert.NotEmpty(t, tf.DeviceOf(r.out["each"]))
		assert.Equal(t, slices.Repeat([]int32{20}, 2+i), must(tensor.Values[int32](must(tf.ToHost(r.out["each"])))))
		require.NoError(t, r.out["each"].Close())
	}
	assert.Equal(t, []int{2}, b.sizes())
}

func TestAModelOfManyFeaturesGivesPythonsAnswers(t *testing.T) {
	var python struct {
		Inputs  map[string]json.RawMessage
		Outputs struct{ Score []float32 }
	}
	require.NoError(t, json.Unmarshal(must(os.ReadFile("../examples/server/testdata/ranking.json")), &python))
	s := signature(t, "ranking", "", tf.OnlyOutputs("score"))
	inputs := []tf.Tensors{{}, {}, {}}
	for _, spec := range s.Inputs() {
		column := must(tensor.Zeros(spec.DType, tensor.Shape{3}))
		values := reflect.New(reflect.TypeOf(must(column.Nested())))
		require.NoError(t, json.Unmarshal(python.Inputs[spec.Name], values.Interface()))
		for i, in := range inputs {
			in[spec.Name] = must(of(values.Elem().Interface()).Slice(i, i+1))
		}
	}
	b := watch(t, s, exactly(3))
	for i, r := range together(t, b, inputs...) {
		require.NoError(t, r.err)
		assert.InDeltaSlice(t, python.Outputs.Score[i:i+1], must(tensor.Values[float32](r.out["score"])), 1e-5)
	}
	assert.Equal(t, []int{3}, b.sizes())
}
