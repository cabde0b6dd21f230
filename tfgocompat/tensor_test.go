package tfgocompat_test

import (
	"fmt"
	"math"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	old "github.com/galeone/tensorflow/tensorflow/go"
	"github.com/galeone/tensorflow/tensorflow/go/op"
	tg "github.com/galeone/tfgo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tfgocompat"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func valueOf(t *old.Tensor) any {
	defer runtime.KeepAlive(t)
	return t.Value()
}

// runOp applies one op in a session of tfgo's.
func runOp(t *old.Tensor, build func(*op.Scope, old.Output) old.Output) *old.Tensor {
	root := tg.NewRoot()
	x := op.Placeholder(root, t.DataType())
	defer runtime.KeepAlive(t)
	return tg.Exec(root, []old.Output{build(root, x)}, map[old.Output]*old.Tensor{x: t}, nil)[0]
}

func bitcast(t *old.Tensor, dtype old.DataType) *old.Tensor {
	return runOp(t, func(s *op.Scope, x old.Output) old.Output { return op.Bitcast(s, x, dtype) })
}

func TestEveryGoValueOfTfgosCrossesBothWays(t *testing.T) {
	for _, value := range []any{
		float32(1.5), [][]float32{{1, 2, 3}, {4, 5, 6}}, []float32{}, []float64{math.Pi, -1},
		[]int8{-128, 1}, []int16{-300, 1}, []int32{math.MinInt32, 1}, [][][]int64{{{math.MaxInt64}, {-1}}},
		[]uint8{255, 0}, []uint16{65535, 0}, uint32(math.MaxUint32), [][]uint32{{1, 2}, {2, 2}},
		uint64(math.MaxUint64), []uint64{math.MaxUint64, 0, 0}, []uint64{},
		true, []bool{true, false}, []complex64{1 + 2i}, []complex128{3 - 4i, 0},
		"", "one", []string{}, []string{"", ""}, [][]string{{"\x00\xff", strings.Repeat("long ", 100)}, {"张量", ""}},
		slices.Repeat([][]string{{"\x00\xff", "", strings.Repeat("long ", 100)}}, 50), []string{strings.Repeat("x", 1<<16)},
	} {
		t.Run(fmt.Sprintf("%T", value), func(t *testing.T) {
			from, err := tfgocompat.FromTensor(must(old.NewTensor(value)))
			require.NoError(t, err)
			assert.Equal(t, value, must(from.Nested()))

			to, err := tfgocompat.ToTensor(must(tensor.Of(value)))
			require.NoError(t, err)
			assert.Equal(t, value, valueOf(to))
		})
	}
}

// tfgo gets these dtypes only from a graph, so Bitcast makes and reads them.
func TestDTypesWithoutAGoTypeInTfgoKeepTheirBits(t *testing.T) {
	for _, c := range []struct {
		dtype      old.DataType
		bits, want any
	}{
		{old.Half, []uint16{0x3c00, 0x7e01}, []tensor.F16{0x3c00, 0x7e01}},
		{old.Half, uint16(0x7d01), tensor.F16(0x7d01)},
		{old.Bfloat16, []uint16{0x3f80, 0x8000}, []tensor.BF16{0x3f80, 0x8000}},
		{old.Qint8, []int8{-128, 5}, []tensor.QI8{-128, 5}},
		{old.Qint8, int8(-7), tensor.QI8(-7)},
		{old.Quint8, []uint8{255, 5}, []tensor.QU8{255, 5}},
		{old.Qint16, []int16{-300, 5}, []tensor.QI16{-300, 5}},
		{old.Quint16, []uint16{65535, 5}, []tensor.QU16{65535, 5}},
		{old.Qint32, []int32{-70000, 5}, []tensor.QI32{-70000, 5}},
	} {
		t.Run(fmt.Sprintf("%T", c.want), func(t *testing.T) {
			bits := must(old.NewTensor(c.bits))
			from, err := tfgocompat.FromTensor(bitcast(bits, c.dtype))
			require.NoError(t, err)
			assert.Equal(t, c.want, must(from.Nested()))

			to, err := tfgocompat.ToTensor(must(tensor.Of(c.want)))
			require.NoError(t, err)
			assert.Equal(t, c.dtype, to.DataType())
			assert.Equal(t, c.bits, valueOf(bitcast(to, bits.DataType())))
		})
	}
}

func TestDimensionsAfterAZeroSurvive(t *testing.T) {
	for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float16, tensor.Uint32, tensor.String} {
		to, err := tfgocompat.ToTensor(must(tensor.Zeros(dtype, tensor.Shape{2, 0, 3})))
		require.NoError(t, err)
		shape := runOp(to, func(s *op.Scope, x old.Output) old.Output { return op.Shape(s, x) })
		assert.Equal(t, []int32{2, 0, 3}, valueOf(shape), dtype)
		assert.Equal(t, tensor.Shape{2, 0, 3}, must(tfgocompat.FromTensor(to)).Shape(), dtype)
	}
}

func TestCopiesOutliveAndIgnoreTheirSources(t *testing.T) {
	numbers, texts := []float32{1, 2}, []string{strings.Repeat("a", 100)}
	source := tensor.Vector(numbers)
	toNumbers, toTexts := must(tfgocompat.ToTensor(source)), must(tfgocompat.ToTensor(tensor.Vector(texts)))
	numbers[0], texts[0] = 9, "changed"
	runtime.GC()
	runtime.GC()
	assert.Equal(t, []float32{1, 2}, valueOf(toNumbers))
	assert.Equal(t, []string{strings.Repeat("a", 100)}, valueOf(toTexts))

	from := must(tfgocompat.FromTensor(toNumbers))
	toNumbers.Shape()[0] = 7
	assert.Equal(t, tensor.Shape{2}, source.Shape())
	assert.Equal(t, tensor.Shape{2}, from.Shape())
	_, err := tfgocompat.FromTensor(toNumbers)
	assert.ErrorContains(t, err, "it holds 8 bytes")
}

func TestTensorFlowCanReplaceConvertedStringsInPlace(t *testing.T) {
	long := strings.Repeat("long ", 100)
	for _, n := range []int{3, 100} {
		want := slices.Repeat([]string{long}, n)
		texts := must(tfgocompat.ToTensor(tensor.Vector(want)))
		replaced := runOp(texts, func(s *op.Scope, x old.Output) old.Output {
			return op.InplaceUpdate(s, x, op.Const(s.SubScope("i"), []int32{0, 1}), op.Const(s.SubScope("v"), []string{"a", "b"}))
		})
		want[0], want[1] = "a", "b"
		assert.Equal(t, want, must(tensor.Values[string](must(tfgocompat.FromTensor(replaced)))))
	}
}

func TestTfgoCanReshapeAConvertedTensor(t *testing.T) {
	for _, dtype := range []tensor.DType{tensor.Int32, tensor.Uint32} {
		source := must(tensor.Cast(tensor.Vector(slices.Repeat([]int32{1, 2, 3}, 10_000)), dtype))
		to := must(tfgocompat.ToTensor(source))
		require.NoError(t, to.Reshape([]int64{2, 15_000}))
		runtime.GC()
		runtime.GC()
		assert.True(t, tensor.Equal(must(source.Reshape(tensor.Shape{2, 15_000})), must(tfgocompat.FromTensor(to))), dtype)
	}
}

func TestDroppedCopiesAreFreedThoughGoSeesLittleGarbage(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	for _, dtype := range []tensor.DType{tensor.Float32, tensor.Uint32} {
		source := must(tensor.Zeros(dtype, tensor.Shape{1 << 20}))
		var freed atomic.Bool
		runtime.AddCleanup(must(tfgocompat.ToTensor(source)), freed.Store, true)
		for i := 0; i < 200 && !freed.Load(); i++ {
			must(tfgocompat.ToTensor(source))
			time.Sleep(time.Millisecond)
		}
		assert.Eventually(t, freed.Load, 10*time.Second, time.Millisecond, dtype)
	}
}

func TestWhatCannotCrossIsAnError(t *testing.T) {
	root := tg.NewRoot()
	made := tg.Exec(root, []old.Output{op.EmptyTensorMap(root), op.VarHandleOp(root, old.Float, old.ScalarShape())}, nil, nil)
	for want, source := range map[string]*old.Tensor{
		"no variant dtype": made[0], "no resource dtype": made[1], "nil": nil, "not made by tfgo": {},
	} {
		got, err := tfgocompat.FromTensor(source)
		assert.ErrorContains(t, err, want)
		assert.Nil(t, got)
	}
	for want, source := range map[string]*tensor.Tensor{
		"no variant dtype": tensor.Scalar(tensor.VariantData{}), "no int4 dtype": tensor.Scalar(tensor.I4(1)),
		"nil": nil, "not made by package tensor": {},
	} {
		got, err := tfgocompat.ToTensor(source)
		assert.ErrorContains(t, err, want)
		assert.Nil(t, got)
	}
	for _, dtype := range []tensor.DType{tensor.Float32, tensor.Uint32} {
		closed := must(tensor.FromBuffer(dtype, nil, make([]byte, 4), func() {}))
		require.NoError(t, closed.Close())
		_, err := tfgocompat.ToTensor(closed)
		assert.ErrorIs(t, err, tensor.ErrClosed)
	}
}
