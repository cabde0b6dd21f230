package batch_test

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/batch"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// hasStopped requires that the runs so far end with batching stopped for a reason.
func (w *watched) hasStopped(t *testing.T, reason string) {
	t.Helper()
	runs := w.runs()
	why := runs[len(runs)-1].Stopped
	require.ErrorIs(t, why, batch.ErrUnbatchable)
	assert.ErrorContains(t, why, reason)
}

func TestRowsThatAffectEachOtherStopBatchingAndGetTheirOwnAnswers(t *testing.T) {
	var log bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))

	b := watch(t, signature(t, "batching", "centered"), exactly(4))
	for range 20 { // equal calls hide it, and so must not count as proof
		gives(t, together(t, b, x[float32](1, 3), x[float32](1, 3))[0], "y", []float32{-1, 1})
	}
	require.NoError(t, b.runs()[19].Stopped)
	results := together(t, b, x[float32](1, 3), x[float32](10, 20))
	gives(t, results[0], "y", []float32{-1, 1})
	gives(t, results[1], "y", []float32{-5, 5})
	gives(t, call(t, b, x[float32](2, 6)), "y", []float32{-2, 2}) // it no longer waits for others
	b.hasStopped(t, "depends on other rows")
	assert.Equal(t, 1, strings.Count(log.String(), "depends on other rows"))
}

func TestFillingUpAndRunningInPartsAreChecked(t *testing.T) {
	s := signature(t, "batching", "centered")
	for _, c := range []batch.Config{{AllowedSizes: []int{4}}, {MaxSize: 2}} {
		b := watch(t, s, c)
		for range 10 {
			gives(t, call(t, b, x[float32](5, 5, 5)), "y", []float32{0, 0, 0})
		}
		gives(t, call(t, b, x[float32](1, 2, 6)), "y", []float32{-2, -1, 3})
		b.hasStopped(t, "depends on other rows")
	}
}

func TestPaddingThatChangesAnswersIsCaughtHoweverLateItStarts(t *testing.T) {
	c := exactly(2)
	c.Pad = tf.Tensors{"ids": tensor.Scalar[int32](0)}
	b := watch(t, signature(t, "batching", "mean"), c)
	ids := func(row ...int32) tf.Tensors { return tf.Tensors{"ids": of([][]int32{row})} }
	for range 10 {
		gives(t, together(t, b, ids(6, 6), ids(7, 9))[1], "y", []int32{8})
	}
	gives(t, together(t, b, ids(6, 6), ids(7, 8, 9))[0], "y", []int32{6})
	b.hasStopped(t, "depends on the padding")
}

func TestAPaddedOutputThatTrimLacksIsNamed(t *testing.T) {
	c := padded(exactly(2))
	c.Trim = nil
	b := watch(t, signature(t, "batching", "masked"), c)
	gives(t, together(t, b, tokens(2), tokens(3))[0], "each", [][]int32{{20, 20}})
	b.hasStopped(t, `"each" is int32[1,3] in a padded batch, and int32[1,2] alone; name it in Trim`)
}

func TestTrimmingAnOutputWithoutThatDimensionStopsBatching(t *testing.T) {
	c := padded(exactly(2))
	c.Trim["total"] = "ids"
	b := watch(t, signature(t, "batching", "masked"), c)
	gives(t, together(t, b, tokens(2), tokens(3))[0], "total", []int32{4})
	b.hasStopped(t, "Trim cannot cut it")
}

func TestAnOutputsRowsAreCheckedInEveryRun(t *testing.T) {
	b := watch(t, signature(t, "batching", "flattened"), exactly(2))
	for range 10 {
		gives(t, together(t, b, x[float32](1), x[float32](2))[1], "y", []float32{2})
	}
	pair := tf.Tensors{"x": of([][]float32{{1, 2}})}
	gives(t, together(t, b, pair, pair)[1], "y", []float32{1, 2})
	b.hasStopped(t, `output "y" is float32[4] for 2 rows`)
}

func TestAnOutputAsLongAsTheLongestRowIsCaughtHoweverLateItStarts(t *testing.T) {
	b := watch(t, signature(t, "batching", "words"), exactly(2))
	for range 10 {
		gives(t, together(t, b, x("a b"), x("c d"))[0], "y", [][]string{{"a", "b"}})
	}
	gives(t, together(t, b, x("a b"), x("c d e"))[0], "y", [][]string{{"a", "b"}})
	b.hasStopped(t, `output "y" is string[2,3], and was [2,2] for rows of the same shape`)
}

func TestACallThatOnlyWorksInABatchGetsItsOwnError(t *testing.T) {
	b := watch(t, signature(t, "batching", "second"), exactly(2))
	for _, r := range together(t, b, x[float32](1), x[float32](2)) {
		assert.ErrorContains(t, r.err, "out of bounds")
	}
	b.hasStopped(t, "fails alone")
}

func TestRandomOutputsStopBatching(t *testing.T) {
	b := watch(t, signature(t, "batching", "noisy"), exactly(8))
	for _, r := range together(t, b, x[float32](1, 2, 3, 4), x[float32](5, 6, 7, 8)) {
		assert.NoError(t, r.err)
	}
	b.hasStopped(t, "on chance")
}

func TestALaterBatchIsCheckedToo(t *testing.T) {
	b := watch(t, signature(t, "batching", "centered"), exactly(4))
	for range 63 { // their means are equal
		together(t, b, x[float32](-1, 1), x[float32](-2, 2))
	}
	require.NoError(t, b.runs()[62].Stopped)
	gives(t, together(t, b, x[float32](1, 3), x[float32](10, 20))[0], "y", []float32{-1, 1})
	b.hasStopped(t, "depends on other rows")
}
