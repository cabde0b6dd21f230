package tensor_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/variant"
)

func TestStackedVariantsOutliveForeignMemoryInsideThem(t *testing.T) {
	foreign, err := tensor.FromBuffer(tensor.Uint8, tensor.Shape{1}, []byte{7}, func() {})
	require.NoError(t, err)
	encoded, err := variant.Encode(&variant.Raw{TypeName: "mine", Tensors: []*tensor.Tensor{foreign}})
	require.NoError(t, err)
	stacked, err := tensor.Stack(encoded)
	require.NoError(t, err)
	require.NoError(t, encoded.Close())
	require.NoError(t, foreign.Close())
	elements, err := tensor.Values[tensor.VariantData](stacked)
	require.NoError(t, err)
	assert.True(t, tensor.Equal(tensor.Vector([]uint8{7}), elements[0].Tensors[0]))
}

func TestLargeConcatKeepsItsOrder(t *testing.T) {
	whole := make([]int32, 1<<20)
	for i := range whole {
		whole[i] = int32(i)
	}
	var parts []*tensor.Tensor
	for from, size := 0, 1; from < len(whole); from, size = from+size, size*3 {
		parts = append(parts, tensor.Vector(whole[from:min(from+size, len(whole))]))
	}
	joined, err := tensor.Concat(parts...)
	require.NoError(t, err)
	assert.True(t, tensor.Equal(tensor.Vector(whole), joined))
}
