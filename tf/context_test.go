package tf_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func countTo(n int64) tf.Tensors { return tf.Tensors{"n": tensor.Scalar(n)} }

func requireNothingAbandoned(t *testing.T) {
	t.Helper()
	require.Eventually(t, func() bool { return tf.ReadStats().AbandonedRuns == 0 }, patience, time.Millisecond)
}

// awaitCalls waits until a signature's model has n runs that loop or block.
func awaitCalls(t *testing.T, s *tf.Signature, n int64) {
	t.Helper()
	require.Eventually(t, func() bool { return tf.WaitingRuns(s) >= n }, patience, time.Millisecond)
}

func TestCallWithEndedContextNeverStarts(t *testing.T) {
	m := load(t, "stateful")
	ctx, cancel := context.WithCancelCause(t.Context())
	why := errors.New("the client left")
	cancel(why)
	x, _ := ramp(t, 1024)
	_, err := signature(t, m, "put").Call(ctx, tf.Tensors{"x": x})
	require.ErrorIs(t, err, context.Canceled)
	require.ErrorIs(t, err, why)
	assert.Equal(t, make([]float32, 1024), values[float32](t, call(t, signature(t, m, "get"), nil)["y"]))
}

func TestDeadlineStopsALoopAfterQuickCalls(t *testing.T) {
	count := signature(t, load(t, "stateful"), "count")
	for range 100 {
		call(t, count, countTo(3))
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	result := []int64{-1}
	y, err := tensor.FromSlice(result, nil)
	require.NoError(t, err)
	require.ErrorIs(t, count.CallInto(ctx, countTo(math.MaxInt64), tf.Tensors{"y": y}), context.DeadlineExceeded)
	requireNothingAbandoned(t)
	assert.EqualValues(t, -1, result[0])
	assert.Equal(t, []int64{5}, values[int64](t, call(t, count, countTo(5))["y"]))
}

func TestCancellationReallyStopsLoopsAndSparesOtherCalls(t *testing.T) {
	count := signature(t, load(t, "stateful"), "count")
	call(t, count, countTo(1))
	var callers sync.WaitGroup
	for caller := range 24 {
		callers.Go(func() {
			for i := range 20 {
				// Some are cancelled just as they finish, which must not trip a later run.
				n := []int64{math.MaxInt64, 1, 100}[(caller+i)%3]
				ctx, cancel := context.WithCancel(t.Context())
				time.AfterFunc(time.Duration(i*20)*time.Microsecond, cancel)
				if _, err := count.Call(ctx, countTo(n)); err != nil {
					assert.ErrorIs(t, err, context.Canceled)
				}
				if out, err := count.Call(t.Context(), countTo(7)); assert.NoError(t, err) {
					assert.True(t, tensor.Equal(tensor.Scalar[int64](7), out["y"]))
				}
			}
		})
	}
	callers.Wait()
	requireNothingAbandoned(t)
}

func TestCancellationStopsLoopsThatFillEveryThread(t *testing.T) {
	count := signature(t, load(t, "many_loops"), "count")
	call(t, count, tf.Tensors{"n": tensor.Vector([]int64{1})})
	runaways := tf.Tensors{"n": tensor.Vector(slices.Repeat([]int64{math.MaxInt64}, 64))}
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
			defer cancel()
			_, err := count.Call(ctx, runaways)
			assert.ErrorIs(t, err, context.DeadlineExceeded)
		})
	}
	callers.Wait()
	requireNothingAbandoned(t)
	for range 40 { // enough to use every queue again
		assert.Equal(t, []int64{3, 4}, values[int64](t, call(t, count, tf.Tensors{"n": tensor.Vector([]int64{3, 4})})["y"]))
	}
}

func TestBlockedCallsDoNotStarveThoseThatUnblockThem(t *testing.T) {
	m := load(t, "unusual")
	enqueue, dequeue := signature(t, m, "enqueue"), signature(t, m, "dequeue")
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err := dequeue.Call(ctx, nil)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	requireNothingAbandoned(t)

	const n = 200
	received := make(chan *tensor.Tensor, n)
	for range n {
		go func() {
			out, err := dequeue.Call(t.Context(), nil)
			assert.NoError(t, err)
			received <- out["y"]
		}()
	}
	awaitCalls(t, dequeue, 16)
	var sent, got []float32
	data := make([]float32, 1)
	for i := range n {
		data[0] = float32(i)
		sent = append(sent, data[0])
		call(t, enqueue, tf.Tensors{"x": tensor.Vector(data)})
	}
	for range n {
		got = append(got, values[float32](t, <-received)...)
	}
	assert.ElementsMatch(t, sent, got)
}

func TestCloseEndsRunningAndWaitingCalls(t *testing.T) {
	before := nothingNative(t)
	m := load(t, "stateful")
	count := signature(t, m, "count")
	call(t, count, countTo(1))
	var callers sync.WaitGroup
	for i := range 30 {
		callers.Go(func() {
			_, err := count.Call([]context.Context{context.Background(), t.Context()}[i%2], countTo(math.MaxInt64))
			assert.ErrorIs(t, err, tf.ErrClosed)
		})
	}
	awaitCalls(t, count, 8)
	for range 3 {
		callers.Go(func() { assert.NoError(t, m.Close()) })
	}
	callers.Wait()
	awaitStats(t, before)
	_, err := count.Call(t.Context(), countTo(1))
	require.ErrorIs(t, err, tf.ErrClosed)
	_, err = m.Signature("count")
	assert.ErrorIs(t, err, tf.ErrClosed)
}

func TestCapOnCallsTurnsTheExcessAway(t *testing.T) {
	m := load(t, "stateful", tf.WithMaxCalls(1, 1))
	count := signature(t, m, "count")
	call(t, count, countTo(1))
	ctx, cancel := context.WithCancel(t.Context())
	errs := make(chan error)
	for range 3 {
		go func() {
			_, err := count.Call(ctx, countTo(math.MaxInt64))
			errs <- err
		}()
	}
	require.ErrorIs(t, <-errs, tf.ErrOverloaded)
	awaitCalls(t, count, 1)
	cancel()
	require.ErrorIs(t, <-errs, context.Canceled)
	require.ErrorIs(t, <-errs, context.Canceled)
	call(t, count, countTo(1))
}

func TestObserverSeesEachCall(t *testing.T) {
	type key struct{}
	var seen []tf.CallInfo
	m := load(t, "stateful", tf.WithObserver(func(ctx context.Context, info tf.CallInfo) {
		assert.Equal(t, "traced", ctx.Value(key{}))
		seen = append(seen, info)
	}))
	ctx := context.WithValue(t.Context(), key{}, "traced")
	x, _ := ramp(t, 1024)
	_, err := signature(t, m, "put").Call(ctx, tf.Tensors{"x": x})
	require.NoError(t, err)
	_, err = signature(t, m, "put").Call(ctx, nil)
	require.Len(t, seen, 2)
	assert.Positive(t, seen[0].Running)
	assert.GreaterOrEqual(t, seen[0].Waiting, time.Duration(0))
	seen[0].Running, seen[0].Waiting = 0, 0
	assert.Equal(t, []tf.CallInfo{{Signature: "put", CopiedIn: 4096, CopiedOut: 1}, {Signature: "put", Err: err}}, seen)
}
