package passes_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/internal/model"
	"github.com/tensorbridge/tensorbridge/internal/optimize"
	"github.com/tensorbridge/tensorbridge/tf"
)

func TestOpsThatMoveNothingAreDropped(t *testing.T) {
	transposed := func(second ...int32) func(net) tf.Output {
		return func(n net) tf.Output {
			return n.op("Transpose", n.op("Transpose", n.input(-1, 2, 3), []int32{1, 2, 0}), second)
		}
	}
	cases{
		"transposes that cancel": {true, transposed(2, 0, 1)},
		"transposes that join":   {true, transposed(1, 2, 0)},
		"a reshape to its shape": {true, func(n net) tf.Output { x := n.input(-1, -1); return n.op("Reshape", n.op("Abs", x), n.op("Shape", x)) }},
		"a reshape that swaps": {false, func(n net) tf.Output {
			x := n.input(-1, -1)
			return n.op("Reshape", x, n.op("ReverseV2", n.op("Shape", x), []int32{0}))
		}},
	}.check(t, "simplify shapes")
}

// transformers cuts attention's heads with a -1 for the length.
func TestAWrittenModelKeepsTheLengthOfAnEmptyBatch(t *testing.T) {
	m := compile(t, 1, func(n net) tf.Output {
		x := n.input(-1, -1, 8)
		batch := n.Op("Unpack", tf.Attrs{"num": 3}, n.op("Shape", x))
		heads := n.op("Reshape", n.dense(x, 8), n.op("Pack", []tf.Output{batch, n.Const(int32(-1)), n.Const(int32(2)), n.Const(int32(4))}))
		return n.op("ConcatV2", []tf.Output{heads, n.op("Reshape", x, n.op("Pack", []tf.Output{batch, batch.Nth(1), n.Const(int32(2)), n.Const(int32(4))}))}, int32(2))
	})
	reports, err := (*model.Model)(m).WriteOptimized(t.Context(), filepath.Join(t.TempDir(), "model"), optimize.Settings{IgnoreTimes: true})
	require.NoError(t, err)
	assert.Empty(t, reports[0].Dropped)
	assert.Contains(t, reports[0].Passes, "flatten products")
}
