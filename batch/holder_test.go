package batch_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/batch"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func hold(t *testing.T, model string, c batch.Config) (*tf.Holder, *batch.Batcher) {
	h := must(tf.NewHolder(t.Context(), modelDir(model), tf.HolderConfig{}))
	b := must(batch.ForHolder(h, "", c, tf.IgnoreExtraInputs()))
	batch.SetGrace(b, patience)
	t.Cleanup(func() {
		assert.NoError(t, b.Close())
		assert.NoError(t, h.Close())
	})
	return h, b
}

func TestNoCallFailsOrMixesVersionsAcrossReloads(t *testing.T) {
	// They give 3x, x/2 + 2, and 5x with a change of state.
	versions := []string{"batching", "affine", "batching_more"}
	var batches, unbatched atomic.Int64
	h, b := hold(t, versions[0], batch.Config{MaxSize: 8, Wait: 200 * time.Microsecond, Observer: func(info batch.Info) {
		if info.Stopped != nil {
			assert.ErrorIs(t, info.Stopped, batch.ErrUnbatchable)
			assert.Equal(t, 1, info.Calls)
			unbatched.Add(1)
		} else if info.Calls > 1 {
			batches.Add(1)
		}
	}})
	ctx, stop := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	for i := range 6 {
		callers.Go(func() {
			v := float32(i + 2)
			for ctx.Err() == nil {
				out, err := b.Call(context.Background(), x(v, 2*v, 4*v))
				if assert.NoError(t, err) {
					assert.Contains(t, [][]float32{{3 * v, 6 * v, 12 * v}, {v/2 + 2, v + 2, 2*v + 2}, {5 * v, 10 * v, 20 * v}},
						must(tensor.Values[float32](out["y"])))
				}
			}
		})
	}
	for i := 1; i <= 3; i++ {
		assert.NoError(t, h.Reload(ctx, modelDir(versions[i%3])))
		counter := &batches
		if i%3 == 2 {
			counter = &unbatched
		}
		before := counter.Load()
		assert.Eventually(t, func() bool { return counter.Load() > before+10 }, patience, time.Millisecond)
		gives(t, call(t, b, x[float32](2)), "y", []float32{[]float32{6, 3, 10}[i%3]})
	}
	stop()
	callers.Wait()
}

func TestAWaitingCallIsAnsweredByTheVersionThatItCameTo(t *testing.T) {
	h, b := hold(t, "batching", batch.Config{})
	release := batch.Occupy(b, time.Hour)
	old := (&watched{Batcher: b}).enqueue(t.Context(), t, x[float32](2))[0]
	reloaded := make(chan error)
	go func() { reloaded <- h.Reload(t.Context(), modelDir("affine")) }()
	require.Eventually(t, func() bool {
		_, version, err := h.Call(t.Context(), x[float32](0))
		return err == nil && version.Number == 2
	}, patience, time.Millisecond)
	gives(t, call(t, b, x[float32](2)), "y", []float32{3})
	release()
	gives(t, <-old, "y", []float32{6})
	require.NoError(t, <-reloaded)
}

func TestClosingTheHolderFailsWaitingCalls(t *testing.T) {
	h, b := hold(t, "affine", exactly(2))
	waiting := (&watched{Batcher: b}).enqueue(t.Context(), t, x[float32](2))[0]
	require.NoError(t, h.Close())
	assert.ErrorIs(t, (<-waiting).err, tf.ErrModelClosed)
}

func TestAWaitingCallOutlastsTheMoveOfItsGraphContext(t *testing.T) {
	c := must(tf.NewGraphContext())
	defer c.Close()
	add := func(name string, ballast int) *tf.Session {
		b := tf.NewBuilder()
		b.Const(make([]uint8, ballast))
		b.Named("y").Op("Neg", nil, b.Placeholder("x", tensor.Float32, tensor.Shape{-1}))
		return must(c.Add(name, must(b.Build())))
	}
	b := watch(t, must(add("served", 1).Prepare([]string{"x"}, []string{"y"}, nil)), exactly(2))
	waiting := b.enqueue(t.Context(), t, x[float32](1))[0]
	for range 3 { // removed graphs soon outweigh the other
		require.NoError(t, add("passing", 1<<20).Close())
	}
	gives(t, call(t, b, x[float32](2)), "y", []float32{-2})
	gives(t, <-waiting, "y", []float32{-1})

	waiting = b.enqueue(t.Context(), t, x[float32](1))[0]
	require.NoError(t, c.Remove("served"))
	assert.ErrorIs(t, (<-waiting).err, tf.ErrModelClosed)
}

func TestABoundBatcherFollowsItsHolder(t *testing.T) {
	h, b := hold(t, "batching", batch.Config{})
	type tensors struct {
		X *tensor.Tensor `tf:"x"`
	}
	f := must(tf.Bind[tensors, response](b))
	require.NoError(t, h.Reload(t.Context(), modelDir("affine")))
	assert.Equal(t, []float32{3}, must(f.Call(t.Context(), tensors{of([]float32{2})})).Y)

	require.NoError(t, h.Reload(t.Context(), modelDir("mlp")))
	assert.Equal(t, "output_0", b.Outputs()[0].Name)
	_, err := f.Call(t.Context(), tensors{of([][64]float32{{}})})
	assert.ErrorContains(t, err, "did not return it")

	require.NoError(t, h.Close())
	assert.ErrorIs(t, call(t, b, x[float32](2)).err, tf.ErrModelClosed)
}

func TestAFirstVersionThatCannotBeBatchedIsRefused(t *testing.T) {
	h, _ := hold(t, "batching", batch.Config{})
	_, err := batch.ForHolder(h, "summed", batch.Config{})
	assert.ErrorIs(t, err, batch.ErrUnbatchable)
	_, err = batch.ForHolder(h, "absent", batch.Config{})
	assert.ErrorContains(t, err, "no such signature")
}

func TestAVersionThatTheConfigDoesNotFitIsServed(t *testing.T) {
	var stopped error
	h, b := hold(t, "lstm", batch.Config{
		Pad:      tf.Tensors{"x": tensor.Scalar[float32](0)},
		Observer: func(info batch.Info) { stopped = info.Stopped },
	})
	require.NoError(t, h.Reload(t.Context(), modelDir("affine")))
	gives(t, call(t, b, x[float32](2)), "y", []float32{3})
	assert.ErrorIs(t, stopped, batch.ErrUnbatchable)
	assert.ErrorContains(t, stopped, `Pad names "x"`)
}
