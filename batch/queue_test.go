package batch_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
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

func TestCallsThatWouldHaveWaitedAreJoined(t *testing.T) {
	b := watch(t, signature(t, "batching", ""), batch.Config{})
	release := batch.Occupy(b.Batcher, time.Hour)
	var calls []<-chan result
	for i := range 40 {
		calls = append(calls, b.enqueue(t.Context(), t, x(float32(i)))...)
	}
	release()
	for i, r := range collect(calls) {
		gives(t, r, "y", []float32{float32(3 * i)})
	}
	assert.Greater(t, slices.Max(b.sizes()), 1)
}

func TestABadValueFailsOnlyItsOwnCallAndIsFoundByHalving(t *testing.T) {
	const n, halvings = 64, 6
	s := signature(t, "batching", "square")
	b := watch(t, s, exactly(n))
	for _, bad := range [][]int{{0}, {37}, {n - 1}, {3, 4, 50}} {
		var inputs []tf.Tensors
		for i := range int32(n) {
			inputs = append(inputs, x(i))
		}
		for _, i := range bad {
			inputs[i] = x(int32(1000 + i))
		}
		for i, r := range together(t, b, inputs...) {
			if slices.Contains(bad, i) {
				assert.EqualError(t, r.err, call(t, s, inputs[i]).err.Error())
			} else {
				gives(t, r, "y", []float32{float32(i * i)})
			}
		}
		assert.LessOrEqual(t, len(b.runs()), 1+2*halvings*len(bad))
	}
}

func steps(n int64) tf.Tensors { return tf.Tensors{"n": of([]int64{n})} }

const endless = math.MaxInt64

func TestARowThatLoopsForEverHoldsUpNoOther(t *testing.T) {
	b := watch(t, signature(t, "batching", "count"), exactly(6))
	ctx, cancel := context.WithCancel(t.Context())
	stuck := b.enqueue(ctx, t, steps(endless), steps(endless), steps(endless))
	for i, r := range together(t, b, steps(0), steps(1), steps(2)) {
		gives(t, r, "y", []int64{int64(i)})
	}
	cancel()
	for _, r := range collect(stuck) {
		assert.ErrorIs(t, r.err, context.Canceled)
	}
}

func TestCallsFromAStoppedBatchKeepToTheAllowedSizes(t *testing.T) {
	b := watch(t, signature(t, "batching", "count"), batch.Config{AllowedSizes: []int{2}, Wait: time.Hour})
	ctx, cancel := context.WithCancel(t.Context())
	stuck := b.enqueue(ctx, t, steps(endless))[0]
	gives(t, call(t, b, steps(3)), "y", []int64{3})
	runs := b.runs()
	cancel()
	assert.ErrorIs(t, (<-stuck).err, context.Canceled)
	require.Len(t, runs, 2)
	assert.InDelta(t, 0.5, runs[1].Padding, 1e-9)
}

func TestALoopStopsWhenItsLastCallerLeaves(t *testing.T) {
	b := watch(t, signature(t, "batching", "count"), batch.Config{AllowedSizes: []int{2}})
	ctx, cancel := context.WithCancel(t.Context())
	stuck := start(ctx, b, steps(endless))
	require.Eventually(t, func() bool { return batch.Turns(b.Batcher) == 1 }, patience, time.Millisecond)
	cancel()
	assert.ErrorIs(t, (<-stuck).err, context.Canceled)
	require.Eventually(t, func() bool { return batch.Turns(b.Batcher) == 0 && tf.ReadStats().AbandonedRuns == 0 }, patience, time.Millisecond)
}

func TestACallerThatLeavesTheQueueIsLeftOut(t *testing.T) {
	b := watch(t, signature(t, "batching", ""), exactly(2))
	ctx, cancel := context.WithCancelCause(t.Context())
	left, cause := b.enqueue(ctx, t, x[float32](1))[0], errors.New("the client went away")
	cancel(cause)
	assert.ErrorIs(t, (<-left).err, cause)
	gives(t, together(t, b, x[float32](2), x[float32](3))[1], "y", []float32{9})
	assert.Equal(t, []int{2}, b.sizes())
}

// paused returns a Config whose runs stop just before they answer, until resume is called.
func paused(c batch.Config) (_ batch.Config, reached <-chan struct{}, resume func()) {
	arrived, resumed := make(chan struct{}, 100), make(chan struct{})
	c.Observer = func(batch.Info) {
		arrived <- struct{}{}
		<-resumed
	}
	return c, arrived, func() { close(resumed) }
}

func TestACallerLeavesARunningBatchAtOnceAndAlone(t *testing.T) {
	c, reached, resume := paused(exactly(2))
	s := signature(t, "batching", "", tf.KeepOutputs())
	b, before := watch(t, s, c), tf.ReadStats()
	ctx, cancel := context.WithCancel(t.Context())
	leaving, staying := start(ctx, b, x[float32](1)), start(t.Context(), b, x[float32](2))
	<-reached
	cancel()
	assert.ErrorIs(t, (<-leaving).err, context.Canceled)
	resume()
	kept := (<-staying).out["y"]
	assert.Equal(t, []float32{6}, must(tensor.Values[float32](must(tf.ToHost(kept)))))
	require.NoError(t, errors.Join(kept.Close(), b.Close()))
	assert.LessOrEqual(t, tf.ReadStats().Objects, before.Objects, "the result that nobody took is freed too")
}

func TestAFullQueueRefusesCalls(t *testing.T) {
	for name, b := range map[string]*watched{
		"MaxWaiting":   watch(t, signature(t, "batching", ""), batch.Config{MaxWaiting: 3}),
		"WithMaxCalls": watch(t, must(load(t, "batching", tf.WithMaxCalls(1, 3)).Signature("")), batch.Config{}),
	} {
		release := batch.Occupy(b.Batcher, time.Hour)
		calls := b.enqueue(t.Context(), t, x[float32](1), x[float32](1), x[float32](1))
		err := call(t, b, x[float32](1)).err
		assert.ErrorIs(t, err, tf.ErrOverloaded, name)
		assert.NotErrorIs(t, err, context.DeadlineExceeded)
		release()
		for _, r := range collect(calls) {
			gives(t, r, "y", []float32{3})
		}
	}
}

func TestABatchIsOneRunningCallOfTheModel(t *testing.T) {
	c := exactly(5)
	c.MaxWaiting = 5
	b := watch(t, must(load(t, "batching", tf.WithMaxCalls(1, 0)).Signature("")), c)
	for _, r := range together(t, b, slices.Repeat([]tf.Tensors{x[float32](1)}, 5)...) {
		gives(t, r, "y", []float32{3})
	}
	assert.Equal(t, []int{5}, b.sizes())
}

func TestWaitRefusesNothingOnAnIdleModel(t *testing.T) {
	b := watch(t, must(load(t, "batching", tf.WithMaxCalls(1, 0)).Signature("")), exactly(5))
	gives(t, call(t, b, x[float32](1)), "y", []float32{3})
}

func TestACallThatCouldNotFinishInTimeIsRefusedAtOnce(t *testing.T) {
	b := watch(t, signature(t, "batching", ""), batch.Config{})
	release := batch.Occupy(b.Batcher, 2*time.Hour)
	patient := b.enqueue(t.Context(), t, x[float32](1))[0]
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	_, err := b.Call(ctx, x[float32](2))
	assert.ErrorIs(t, err, tf.ErrOverloaded)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	release()
	gives(t, <-patient, "y", []float32{3})
}

func TestCloseFailsWaitingCallsAndFinishesRunningOnes(t *testing.T) {
	c, reached, resume := paused(exactly(2))
	s := signature(t, "batching", "")
	b := watch(t, s, c)
	running := []<-chan result{start(t.Context(), b, x[float32](1)), start(t.Context(), b, x[float32](1))}
	<-reached
	waiting, closed := b.enqueue(t.Context(), t, x[float32](1))[0], make(chan error, 1)
	go func() { closed <- b.Close() }()
	assert.ErrorIs(t, (<-waiting).err, tf.ErrModelClosed)
	assert.ErrorIs(t, call(t, b, x[float32](1)).err, tf.ErrModelClosed)
	assert.Empty(t, closed)
	resume()
	require.NoError(t, <-closed)
	for _, r := range collect(running) {
		gives(t, r, "y", []float32{3})
	}
	gives(t, call(t, s, x[float32](1)), "y", []float32{3})
}

func TestClosingTheModelFailsWaitingCalls(t *testing.T) {
	m := load(t, "batching")
	b := watch(t, must(m.Signature("")), exactly(4))
	calls := b.enqueue(t.Context(), t, x[float32](1), x[float32](2), x[float32](3))
	require.NoError(t, m.Close())
	for _, r := range append(collect(calls), call(t, b, x[float32](4))) {
		assert.ErrorIs(t, r.err, tf.ErrModelClosed)
	}
	assert.Empty(t, b.runs())
}

// hammer calls the signature "square" with bad values, deadlines and cancellations among
// the good, and overwrites its inputs as soon as each call returns.
func hammer(t *testing.T, b tf.Caller, random *rand.Rand, answered *atomic.Int64) {
	buffer := make([]int32, 5)
	for {
		ids, want := buffer[:random.IntN(6)], []float32{}
		for i := range ids {
			ids[i] = random.Int32N(1010)
			want = append(want, float32(ids[i]*ids[i]))
		}
		isBad := slices.ContainsFunc(ids, func(id int32) bool { return id >= 1000 })
		ctx, cancel := context.WithCancel(context.Background())
		kind, soon := random.IntN(4), time.Duration(random.ExpFloat64()*float64(time.Millisecond))
		stop := func() {}
		switch kind {
		case 0:
			ctx, stop = context.WithTimeout(ctx, soon)
		case 1:
			time.AfterFunc(soon, cancel)
		}
		out, err := b.Call(ctx, x(ids...))
		clear(buffer)
		stop()
		cancel()
		switch {
		case errors.Is(err, tf.ErrModelClosed):
			return
		case kind == 0 && errors.Is(err, context.DeadlineExceeded), kind == 1 && errors.Is(err, context.Canceled):
		case isBad:
			assert.ErrorContains(t, err, "is not in [0, 1000)")
		case assert.NoError(t, err):
			assert.True(t, tensor.Equal(tensor.Vector(want), out["y"]), "got %v, want %v", out["y"], want)
		}
		answered.Add(1)
	}
}

func TestNoCallerAffectsAnotherWhateverHappensWhen(t *testing.T) {
	for name, c := range map[string]batch.Config{
		"learning": {},
		"sizes":    {AllowedSizes: []int{1, 4}},
		"wait":     {Wait: 300 * time.Microsecond, MaxSize: 16},
	} {
		for _, closing := range []string{"batcher", "model"} {
			t.Run(name+"/"+closing, func(t *testing.T) {
				m := load(t, "batching", tf.WithMaxCalls(2, 100))
				b := watch(t, must(m.Signature("square")), c)
				var answered atomic.Int64
				var callers sync.WaitGroup
				release := batch.Occupy(b.Batcher, time.Hour) // so that calls are joined, however fast they are
				for i := range uint64(32) {
					callers.Go(func() { hammer(t, b, rand.New(rand.NewPCG(i, 0)), &answered) })
				}
				assert.Eventually(t, func() bool { return batch.Waiting(b.Batcher) == 32 }, patience, time.Millisecond)
				release()
				assert.Eventually(t, func() bool { return answered.Load() > 4000 }, patience, time.Millisecond)
				if closing == "model" {
					assert.NoError(t, m.Close())
				} else {
					assert.NoError(t, b.Close())
				}
				callers.Wait()
				runs := b.runs()
				assert.NoError(t, runs[len(runs)-1].Stopped)
				assert.True(t, slices.ContainsFunc(runs, func(run batch.Info) bool { return run.Calls > 1 }))
			})
		}
	}
}

func TestAVariantMayBeOverwrittenAsSoonAsItsCallerLeaves(t *testing.T) {
	b := watch(t, signature(t, "batching_v1", "variants"), batch.Config{Wait: 100 * time.Microsecond})
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			in := mapOf(t, 1)
			inside := must(tensor.Values[float32](must(tensor.Values[tensor.VariantData](in["x"]))[0].Tensors[1]))
			for i := range 60 {
				ctx, cancel := context.WithCancel(t.Context())
				time.AfterFunc(time.Duration(i)*50*time.Microsecond, cancel)
				if _, err := b.Call(ctx, in); err != nil {
					assert.ErrorIs(t, err, context.Canceled)
				}
				inside[0]++ // the race detector sees this if a batch still reads it
			}
		})
	}
	callers.Wait()
}

func TestCloseDoesNotWaitForEverForAnEndlessLoop(t *testing.T) {
	m := load(t, "batching")
	b := watch(t, must(m.Signature("count")), batch.Config{})
	stuck := start(context.Background(), b, steps(endless))
	require.Eventually(t, func() bool { return batch.Turns(b.Batcher) == 1 }, patience, time.Millisecond)
	batch.SetGrace(b.Batcher, time.Millisecond)
	assert.ErrorContains(t, b.Close(), "still running")
	batch.SetGrace(b.Batcher, patience)
	require.NoError(t, m.Close())
	assert.ErrorIs(t, (<-stuck).err, tf.ErrModelClosed)
}
