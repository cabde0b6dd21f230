package tensor_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
)

func TestReshapeAndSliceShareElements(t *testing.T) {
	words, shape := []string{"a", "b", "c", "d", "e", "f"}, tensor.Shape{-1, 2}
	matrix := sure(tensor.Vector(words).Reshape(shape))
	rows := sure(matrix.Slice(1, 3))
	words[2] = "C"
	assert.Equal(t, `string[2,2] [["C" "d"] ["e" "f"]]`, rows.String())
	assert.Equal(t, "string[0,2] []", sure(matrix.Slice(3, 3)).String())
	assert.Equal(t, tensor.Shape{-1, 2}, shape)

	variants := tensor.Vector([]tensor.VariantData{{TypeName: "a"}, {TypeName: "b"}})
	assert.Equal(t, tensor.VariantData{TypeName: "b"}, sure(sure(sure(variants.Slice(1, 2)).Reshape(nil)).Nested()))
}

func TestReshapeAndSliceSayWhatDoesNotFit(t *testing.T) {
	six := tensor.Vector(make([]int8, 6))
	for want, shape := range map[string]tensor.Shape{
		"has 6 elements, not 5": {5},
		"do not divide by 4":    {4, -1},
		"only one":              {-1, -1},
		"any size":              {0, -1},
		"negative":              {-2, -3},
	} {
		assert.ErrorContains(t, errorOf(six.Reshape(shape)), want)
	}
	for _, bounds := range [][2]int{{-1, 2}, {3, 2}, {0, 7}} {
		assert.ErrorContains(t, errorOf(six.Slice(bounds[0], bounds[1])), "out of range")
	}
	assert.ErrorContains(t, errorOf(tensor.Scalar(true).Slice(0, 0)), "scalar")
}

func TestHugeEmptyShapesCostNothing(t *testing.T) {
	for _, dt := range []tensor.DType{tensor.Float32, tensor.String, tensor.Variant} {
		wide, tall := sure(tensor.Zeros(dt, tensor.Shape{0, 1 << 40, 1 << 40})), sure(tensor.Zeros(dt, tensor.Shape{1 << 40, 0}))
		assert.Equal(t, tensor.Shape{2, 0, 1 << 40, 1 << 40}, sure(tensor.Stack(wide, wide)).Shape())
		assert.Equal(t, tensor.Shape{1 << 41, 0}, sure(tensor.Concat(tall, tall)).Shape())
		assert.Equal(t, tensor.Shape{5, 0}, sure(tall.Slice(5, 10)).Shape())
		assert.True(t, tensor.Equal(wide, sure(wide.Slice(0, 0))))
		assert.True(t, tensor.Equal(wide, sure(sure(tall.Clone()).Reshape(wide.Shape()))))
		assert.ErrorContains(t, errorOf(wide.Reshape(tensor.Shape{-1, 1 << 40, 1 << 40})), "overflows")
		tallest := sure(tensor.Zeros(dt, tensor.Shape{1 << 62, 0}))
		assert.ErrorContains(t, errorOf(tensor.Concat(tallest, tallest, tallest, tallest)), "overflows")
		assert.ErrorContains(t, errorOf(tensor.Stack(tallest, tallest)), "overflows")
	}
}

func TestStackAndConcatJoinAlongTheFirstAxis(t *testing.T) {
	a, b := sure(tensor.Of([][]int{{1, 2}})), sure(tensor.Of([][]int{{3, 4}, {5, 6}}))
	assert.Equal(t, "int64[3,2] [[1 2] [3 4] [5 6]]", sure(tensor.Concat(a, sure(a.Slice(0, 0)), misalignedCopy(b))).String())
	assert.Equal(t, `string[2] ["a" "b"]`, sure(tensor.Stack(tensor.Scalar("a"), tensor.Scalar("b"))).String())

	assert.ErrorContains(t, errorOf(tensor.Stack()), "no tensors")
	assert.ErrorContains(t, errorOf(tensor.Stack(a, b)), "tensor 1 has shape [2,2]")
	assert.ErrorContains(t, errorOf(tensor.Concat(a, tensor.Vector([]int64{1}))), "only the first axis")
	assert.ErrorContains(t, errorOf(tensor.Concat(a, tensor.Scalar(int64(1)))), "tensor 1 is a scalar")
	assert.ErrorContains(t, errorOf(tensor.Concat(a, tensor.Scalar("x"))), "tensor 1 holds string")
	assert.ErrorContains(t, errorOf(tensor.Stack(sure(tensor.Zeros(tensor.Bool, slices.Repeat(tensor.Shape{1}, 254))))), "limit is 254")
}

func holding(tensors ...*tensor.Tensor) *tensor.Tensor {
	return tensor.Scalar(tensor.VariantData{TypeName: "box", Tensors: tensors})
}

func TestACloneOfAVariantOutlivesWhatItHeld(t *testing.T) {
	inner, releases := foreignBytes()
	metadata := []byte{1}
	clone := sure(tensor.Scalar(tensor.VariantData{Metadata: metadata, Tensors: []*tensor.Tensor{holding(inner)}}).Clone())
	metadata[0] = 2
	require.NoError(t, inner.Close())
	assert.EqualValues(t, 1, releases.Load())
	want := tensor.VariantData{Metadata: []byte{1}, Tensors: []*tensor.Tensor{holding(tensor.Vector([]uint8{1, 2, 3, 4}))}}
	assert.True(t, tensor.Equal(tensor.Scalar(want), clone))
	assert.ErrorIs(t, errorOf(holding(inner).Clone()), tensor.ErrClosed)
}

func TestCloneAndEqualEndOnCyclesAndSharedParts(t *testing.T) {
	parts := make([]*tensor.Tensor, 2)
	cycle := holding(parts...)
	parts[0], parts[1] = cycle, cycle
	assert.ErrorContains(t, errorOf(cycle.Clone()), "contain themselves")
	assert.False(t, tensor.Equal(cycle, cycle))

	doubling := tensor.Scalar(true)
	for range 100 {
		doubling = holding(doubling, sure(doubling.Share()))
	}
	assert.True(t, tensor.Equal(doubling, sure(doubling.Clone())))
}

func TestEqualComparesDTypeShapeAndBits(t *testing.T) {
	distinct := []*tensor.Tensor{
		tensor.Scalar(0.0), tensor.Scalar(math.Copysign(0, -1)), tensor.Scalar(math.NaN()),
		tensor.Scalar(int64(0)), tensor.Vector([]int64{0}), tensor.Vector([]int64{}), sure(tensor.Of([][]int64{})),
		tensor.Vector([]string{"ab", "c"}), tensor.Vector([]string{"a", "bc"}),
		tensor.Scalar(tensor.I4(1)), tensor.Scalar(tensor.I4(2)),
		tensor.Scalar(tensor.VariantData{}), tensor.Scalar(tensor.VariantData{Metadata: []byte{0}}),
		holding(), holding(tensor.Scalar(true)), holding(tensor.Scalar(false)),
	}
	for i, a := range distinct {
		for j, b := range distinct {
			assert.Equal(t, i == j, tensor.Equal(a, sure(b.Clone())), "%s and %s", a, b)
		}
	}
	assert.True(t, tensor.Equal(tensor.Scalar(tensor.I4(-1)), tensor.Scalar(tensor.I4(15))))
}

func BenchmarkStack(b *testing.B) {
	rows := make([]*tensor.Tensor, 32)
	for i := range rows {
		rows[i] = tensor.Vector(slices.Repeat([]float32{1}, 224*224*3))
	}
	for b.Loop() {
		sure(tensor.Stack(rows...))
	}
}
