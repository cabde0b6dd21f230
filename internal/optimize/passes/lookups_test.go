package passes_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// lookups gives column k of its input a table of 5+k rows.
func lookups(count int32) func(net) tf.Output {
	return func(n net) tf.Output {
		ids, parts := n.Placeholder("x", tensor.Int32, tensor.Shape{-1, int64(count)}), []tf.Output{}
		for k := range count {
			column := n.Op("StridedSlice", tf.Attrs{"begin_mask": 1, "end_mask": 1, "shrink_axis_mask": 2}, ids, []int32{0, k}, []int32{0, k + 1}, []int32{1, 1})
			parts = append(parts, n.op("GatherV2", n.weight(int64(5+k), 3), column, int32(0)))
		}
		return n.op("ConcatV2", parts, int32(1))
	}
}

func TestManyLookupsAreJoined(t *testing.T) {
	cases{"five": {true, lookups(5)}, "two": {false, lookups(2)}}.check(t, "join lookups")
}

func TestAnIdPastItsOwnTableIsStillAnError(t *testing.T) {
	m := compile(t, 1, lookups(4))
	require.Contains(t, optimized(t, m).Passes, "join lookups")
	for _, ids := range [][]int32{{5, 0, 0, 0}, {0, -1, 0, 0}, {0, 0, 0, 8}, {0, 0, math.MaxInt32, 0}} {
		x, err := tensor.Of([][]int32{ids})
		require.NoError(t, err)
		_, err = m.Call(t.Context(), tf.Tensors{"x": x})
		assert.ErrorContains(t, err, "is not in [0, ", ids)
	}
}
