package tf_test

import (
	"context"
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

func awaitSessionCalls(t *testing.T, s *tf.Session, n int64) {
	t.Helper()
	require.Eventually(t, func() bool { return tf.WaitingRunsOf(s) >= n }, patience, time.Millisecond)
}

func TestCallsStuckOnOneQueueKeepOutNoOtherUserOfTheirFunction(t *testing.T) {
	b, float := tf.NewBuilder(), []tensor.DType{tensor.Float32}
	take := b.Function("take", func(f *tf.Builder) (args, results []tf.Output) {
		queue := f.Placeholder("queue", tensor.Resource, nil)
		return []tf.Output{queue}, []tf.Output{f.Op("QueueDequeueV2", tf.Attrs{"component_types": float}, queue)}
	})
	for _, name := range []string{"empty", "filled"} {
		queue := b.Op("FIFOQueueV2", tf.Attrs{"component_types": float})
		b.Scope(name).Named("take").Op("StatefulPartitionedCall", tf.Attrs{"f": take, "Tout": float}, []tf.Output{queue})
		b.Scope(name).Named("put").Op("QueueEnqueueV2", nil, queue, []any{float32(1)})
	}
	s := sessionOn(t, builtGraph(t, b), tf.WithInterOpThreads(2))
	var stuck sync.WaitGroup
	defer stuck.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for range 4 {
		stuck.Go(func() {
			_, err := s.Run(ctx, nil, []string{"empty/take"})
			assert.ErrorIs(t, err, context.Canceled)
		})
	}
	awaitSessionCalls(t, s, 2) // the lane is full
	runTargets(t, s, "filled/put")
	_, err := s.Run(ctx, nil, []string{"filled/take"})
	require.NoError(t, err)
}

func TestDeadlinesStopLoopsThatAreInManyLanes(t *testing.T) {
	b := tf.NewBuilder()
	endless := builtLoop(b, b.Const(math.MaxInt64)).Name()
	runs := [][]string{nil}
	for range 4 {
		queue := b.Op("FIFOQueueV2", tf.Attrs{"component_types": []tensor.DType{tensor.Int64}})
		runs = append(runs, []string{b.Op("QueueEnqueueV2", nil, queue, []any{1}).Name()})
	}
	g := builtGraph(t, b)
	for _, s := range []*tf.Session{sessionOn(t, g, tf.WithInterOpThreads(2)), joined(t, graphContext(t, tf.WithInterOpThreads(2)), "g", g)} {
		var callers sync.WaitGroup
		ctx, cancel := context.WithTimeout(context.Background(), 700*time.Millisecond)
		for _, targets := range slices.Repeat(runs, 2) {
			callers.Go(func() {
				_, err := s.Run(ctx, nil, []string{endless}, targets...)
				assert.ErrorIs(t, err, context.DeadlineExceeded)
			})
		}
		callers.Wait()
		cancel()
		require.Eventually(t, func() bool { return tf.ReadStats().AbandonedRuns == 0 }, patience, time.Millisecond)
	}
}

func TestLoopingConsumersKeepOutNoLoopingProducer(t *testing.T) {
	b, integer := tf.NewBuilder(), []tensor.DType{tensor.Int64}
	queue, count := b.Op("FIFOQueueV2", tf.Attrs{"component_types": integer}), builtLoop(b, b.Const(3))
	b.Named("put").Op("QueueEnqueueV2", nil, queue, []tf.Output{count})
	b.Named("take").After(count).Op("QueueDequeueV2", tf.Attrs{"component_types": integer}, queue)
	s := sessionOn(t, builtGraph(t, b), tf.WithInterOpThreads(2))
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var callers sync.WaitGroup
	for _, target := range []string{"take", "put"} {
		for range 8 {
			callers.Go(func() {
				_, err := s.Run(ctx, nil, nil, target)
				assert.NoError(t, err)
			})
		}
		if target == "take" {
			awaitSessionCalls(t, s, 2) // their lane is full
		}
	}
	callers.Wait()
}
