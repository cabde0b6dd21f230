package matrices_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/matrices"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestMemoryIsSharedWhereTheStrideAllows(t *testing.T) {
	data := []float64{1, 2, 3, 4, 5, 6}
	m := mat.NewDense(3, 2, data)
	for _, c := range []struct {
		got    *tensor.Tensor
		want   string
		shared bool
	}{
		{must(matrices.FromMatrix(m)), "float64[3,2] [[1 2] [3 4] [5 6]]", true},
		{must(matrices.FromMatrix(m.Slice(1, 3, 0, 2))), "float64[2,2] [[3 4] [5 6]]", true},
		{must(matrices.FromMatrix(m.Slice(1, 2, 1, 2))), "float64[1,1] [[4]]", true},
		{must(matrices.FromMatrix(m.Slice(0, 2, 1, 2))), "float64[2,1] [[2] [4]]", false},
		{must(matrices.FromMatrix(m.T())), "float64[2,3] [[1 3 5] [2 4 6]]", false},
		{must(matrices.FromMatrix(mat.NewSymDense(2, data[:4]))), "float64[2,2] [[1 2] [2 4]]", false},
		{must(matrices.FromMatrix(new(mat.Dense))), "float64[0,0] []", false},
		{must(matrices.FromMatrix(new(mat.SymDense))), "float64[0,0] []", false},
		{must(matrices.FromVector(m.RowView(1))), "float64[2] [3 4]", true},
		{must(matrices.FromVector(m.ColView(1))), "float64[3] [2 4 6]", false},
		{must(matrices.FromVector(new(mat.VecDense))), "float64[0] []", false},
	} {
		assert.Equal(t, c.want, c.got.String())
		assert.Equal(t, c.shared, c.got.SharesStorage(tensor.Vector(data)), c.want)
	}
}

func TestAMatrixSharesAFloat64TensorOnTheHeap(t *testing.T) {
	data := []float64{1, 2, 3, 4, 5, 6}
	must(matrices.ToDense(must(tensor.FromSlice(data, tensor.Shape{2, 3})))).Set(1, 0, -4)
	must(matrices.ToVecDense(tensor.Vector(data))).SetVec(0, -1)
	assert.Equal(t, []float64{-1, 2, 3, -4, 5, 6}, data)
}

func TestAMatrixOutlivesAPooledTensor(t *testing.T) {
	pool := tensor.NewPool(1 << 10)
	pooled := must(tensor.Allocate(pool, tensor.Float64, tensor.Shape{1, 1}))
	require.NoError(t, tensor.View(pooled, func(values []float64) error { values[0] = 7; return nil }))
	m := must(matrices.ToDense(pooled))
	require.NoError(t, pooled.Close())
	must(tensor.Allocate(pool, tensor.Float64, tensor.Shape{1, 1}))
	assert.Equal(t, 7.0, m.At(0, 0))
	_, err := matrices.ToDense(pooled)
	assert.ErrorIs(t, err, tensor.ErrClosed)
}

func TestWhatGonumCannotHoldIsAnError(t *testing.T) {
	for want, bad := range map[string]*tensor.Tensor{
		"nil":          nil,
		"rank 2":       tensor.Scalar(1.0),
		"empty shape":  must(tensor.Zeros(tensor.Float64, tensor.Shape{1 << 40, 0})),
		"imaginary":    must(tensor.Of([][]complex64{{1i}})),
		"only numbers": must(tensor.Of([][]string{{"1"}})),
	} {
		_, err := matrices.ToDense(bad)
		assert.ErrorContains(t, err, want)
	}
	_, err := matrices.FromMatrix((*mat.Dense)(nil))
	assert.ErrorContains(t, err, "nil")
	_, err = matrices.FromVector(nil)
	assert.ErrorContains(t, err, "nil")
}
