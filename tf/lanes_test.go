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
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	for range 4 {
		stuck.Go(func() {
			_, err := s.Run(ctx, nil, []string{"empty/take"})
			assert.ErrorIs(t, err, context.Canceled)
		})
	}
	time.Sleep(100 * time.Millisecond)
	runTargets(t, s, "filled/put")
	_, err := s.Run(ctx, nil, []string{"filled/take"})
	require.NoError(t, err)
}
