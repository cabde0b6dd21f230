package passes_test

import (
	"testing"

	"github.com/tensorbridge/tensorbridge/tf"
)

func TestOnlyTheRowsThatAreKeptAreMultiplied(t *testing.T) {
	last := func(axis int) func(net) tf.Output {
		return func(n net) tf.Output {
			masks := tf.Attrs{"begin_mask": 7 ^ 1<<axis, "end_mask": 7 ^ 1<<axis, "shrink_axis_mask": 1 << axis}
			return n.Op("StridedSlice", masks, n.dense(n.input(-1, -1, 6), 4), []int32{-1, -1, -1}, []int32{0, 0, 0}, []int32{1, 1, 1})
		}
	}
	cases{"the last token": {true, last(1)}, "the last channel": {false, last(2)}}.check(t, "slice before products")
}
