package tf_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

const queuedFloats = 100_000

// queueGraph has an unnamed queue of two elements, with "put", "take" and "close".
func queueGraph(t *testing.T, op string) *tf.Graph {
	b := tf.NewBuilder()
	types := []tensor.DType{tensor.Float32}
	queue := b.Op(op, tf.Attrs{"component_types": types, "shapes": []tensor.Shape{{queuedFloats}}, "capacity": 2})
	element := []tf.Output{b.Placeholder("x", tensor.Float32, nil)}
	if op == "PriorityQueueV2" {
		types, element = []tensor.DType{tensor.Int64, tensor.Float32}, []tf.Output{b.Const(int64(1)), element[0]}
	}
	b.Named("put").Op("QueueEnqueueV2", nil, queue, element)
	b.Named("take").Op("QueueDequeueV2", tf.Attrs{"component_types": types}, queue)
	b.Named("close").Op("QueueCloseV2", nil, queue)
	return builtGraph(t, b)
}

// block starts calls that wait in a queue, and returns a function that waits for them to be turned away.
func block(t *testing.T, s *tf.Session, in tf.Tensors, target string) (wait func()) {
	var feeds []string
	if in != nil {
		feeds = []string{"x"}
	}
	prepared, err := s.Prepare(feeds, nil, []string{target})
	require.NoError(t, err)
	const n = 8
	var callers sync.WaitGroup
	for range n {
		callers.Go(func() {
			_, err := prepared.Call(context.Background(), in)
			assert.Error(t, err)
		})
	}
	awaitCalls(t, prepared, n)
	return callers.Wait
}

func TestRemovingAGraphEndsTheCallsInItsQueueAndFreesItsElements(t *testing.T) {
	nothingNative(t)
	c := graphContext(t)
	x, _ := ramp(t, queuedFloats)
	for _, op := range []string{"FIFOQueueV2", "PaddingFIFOQueueV2", "RandomShuffleQueueV2", "PriorityQueueV2"} {
		empty, full := joined(t, c, "empty", queueGraph(t, op)), joined(t, c, "full", queueGraph(t, op))
		for range 2 {
			_, err := full.Run(t.Context(), tf.Tensors{"x": x}, nil, "put")
			require.NoError(t, err)
		}
		awaitTakers, awaitPutters := block(t, empty, nil, "take"), block(t, full, tf.Tensors{"x": x}, "put")
		require.GreaterOrEqual(t, tf.ReadStats().Bytes, int64(2*x.NumBytes()))
		require.NoError(t, empty.Close())
		require.NoError(t, full.Close())
		awaitTakers()
		awaitPutters()
		requireNothingAbandoned(t)
		require.Eventually(t, func() bool { return tf.ReadStats().Bytes < int64(x.NumBytes()) }, patience, time.Millisecond, op)
	}
}

func TestClosingAQueueBehindABlockedEnqueueRespectsItsDeadline(t *testing.T) {
	b := tf.NewBuilder()
	queue := b.Op("FIFOQueueV2", tf.Attrs{"component_types": []tensor.DType{tensor.Int64}, "shapes": []tensor.Shape{{}}, "capacity": 2})
	b.Named("put").Op("QueueEnqueueManyV2", nil, queue, []any{[]int64{1, 2, 3}})
	b.Named("size").Op("QueueSizeV2", nil, queue)
	b.Named("close").Op("QueueCloseV2", nil, queue)
	s, put := sessionOn(t, builtGraph(t, b)), make(chan error)
	go func() {
		_, err := s.Run(context.Background(), nil, nil, "put")
		put <- err
	}()
	// Once two of its three elements are in, the enqueue is blocked inside the queue.
	require.Eventually(t, func() bool { return fetchAs[int32](t, s, nil, "size")[0] == 2 }, patience, time.Millisecond)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err := s.Run(ctx, nil, nil, "close")
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.NoError(t, s.Close())
	require.ErrorIs(t, <-put, tf.ErrModelClosed)
}

// A fault shows under MALLOC_PERTURB_, which scripts/test.sh sets.
func TestLockCanOutliveItsRemovedGraph(t *testing.T) {
	b := tf.NewBuilder()
	b.Named("lock").Op("MutexLock", nil, b.Op("MutexV2", nil))
	s := joined(t, graphContext(t), "locking", builtGraph(t, b))
	lock, err := s.Prepare(nil, []string{"lock"}, nil, tf.KeepOutputs())
	require.NoError(t, err)
	held := call(t, lock, nil)["lock"]
	require.NoError(t, s.Close())
	require.NoError(t, held.Close())
}

func TestGraphWhoseIteratorCannotStartCanBeRemoved(t *testing.T) {
	b := tf.NewBuilder()
	elements := tf.Attrs{"output_types": []tensor.DType{tensor.Int64}, "output_shapes": []tensor.Shape{{}}}
	elements["dataset_factory"] = b.Function("no_step", func(f *tf.Builder) (_, results []tf.Output) {
		return nil, []tf.Output{f.Op("RangeDataset", elements, int64(0), int64(1), int64(0))}
	})
	b.Named("start").Op("OneShotIterator", elements)
	s := joined(t, graphContext(t), "reading", builtGraph(t, b))
	_, err := s.Run(t.Context(), nil, nil, "start")
	require.ErrorContains(t, err, "step")
	require.NoError(t, s.Close())
}
