package tf_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func callWithin(t testing.TB, limit time.Duration, s *tf.Signature, in tf.Tensors) (tf.Tensors, error) {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	return s.Call(ctx, in)
}

func TestDequeuesThatTimeOutBehindAPatientOneStopAndTakeNothing(t *testing.T) {
	m := load(t, "unusual")
	enqueue, dequeue := signature(t, m, "enqueue"), signature(t, m, "dequeue")
	put := func(x float32) { call(t, enqueue, tf.Tensors{"x": tensor.Vector([]float32{x})}) }
	put(0)
	call(t, dequeue, nil)
	var patient sync.WaitGroup
	patient.Go(func() {
		_, err := dequeue.Call(t.Context(), nil)
		assert.NoError(t, err)
	})
	awaitCalls(t, dequeue, 1)
	for range 100 {
		_, err := callWithin(t, 2*time.Millisecond, dequeue, nil)
		require.ErrorIs(t, err, context.DeadlineExceeded)
	}
	requireNothingAbandoned(t)
	put(1)
	patient.Wait()
	put(2)
	assert.Equal(t, []float32{2}, values[float32](t, call(t, dequeue, nil)["y"]))
}

func TestFailingLoopReportsItsOwnErrorAndSparesLaterCalls(t *testing.T) {
	failing := signature(t, load(t, "loops"), "failing")
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() {
			for i := range int64(10) {
				_, err := failing.Call(t.Context(), countTo(i))
				assert.ErrorContains(t, err, "InvalidArgument: assertion failed: [the loop went too far]")
				_, err = failing.Call(t.Context(), countTo(100))
				assert.NoError(t, err)
			}
		})
	}
	callers.Wait()
}

func TestCancelledLSTMCallsLeaveTheOthersRight(t *testing.T) {
	s := signature(t, load(t, "lstm"), "")
	x, _ := ramp(t, 2, 20, 8)
	in, want := tf.Tensors{"x": x}, pythonAnswer(t, "lstm")
	call(t, s, in)
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			for i := range 40 {
				limit := []time.Duration{rand.N(3 * time.Millisecond), time.Minute}[i%2]
				out, err := callWithin(t, limit, s, in)
				if limit < time.Minute && errors.Is(err, context.DeadlineExceeded) || !assert.NoError(t, err) {
					continue
				}
				for _, y := range out {
					got, _ := tensor.Values[float32](y)
					assert.InDeltaSlice(t, want, got, 1e-5)
				}
			}
		})
	}
	callers.Wait()
	requireNothingAbandoned(t)
}

func TestCloseRacingWithCancelledAndFinishingCallsFreesEverything(t *testing.T) {
	before := nothingNative(t)
	for round := range 8 {
		m := load(t, "loops")
		signatures := []*tf.Signature{signature(t, m, "count"), signature(t, m, "double")}
		if round > 0 { // the first round closes while TensorFlow compiles
			call(t, signatures[0], countTo(1))
		}
		var callers sync.WaitGroup
		for caller := range 24 {
			callers.Go(func() {
				for {
					in := countTo([]int64{math.MaxInt64, 1, 100}[rand.N(3)])
					_, err := callWithin(t, rand.N(time.Millisecond), signatures[caller%2], in)
					if errors.Is(err, tf.ErrClosed) || err != nil && !assert.ErrorIs(t, err, context.DeadlineExceeded) {
						return
					}
				}
			})
		}
		time.Sleep(rand.N(20 * time.Millisecond))
		require.NoError(t, m.Close())
		callers.Wait()
	}
	awaitStats(t, before)
}

func TestCompiledLoopsThatCannotBeStoppedAreBoundedAndStarveNoOtherLoop(t *testing.T) {
	const places = 2
	nothingNative(t)
	m := load(t, "loops", tf.WithInterOpThreads(places))
	compiled, count := signature(t, m, "compiled"), signature(t, m, "count")
	call(t, compiled, countTo(1))
	call(t, count, countTo(1))
	// A round shows nothing if a call ends before it starts, or a loop before the round does.
	for start, full := time.Now(), false; !full; {
		require.Less(t, time.Since(start), patience)
		for range places + 1 {
			_, err := callWithin(t, 5*time.Millisecond, compiled, countTo(50_000_000)) // most of a second
			require.ErrorIs(t, err, context.DeadlineExceeded)
		}
		assert.Equal(t, []int64{3}, values[int64](t, call(t, count, countTo(3))["y"]))
		abandoned := tf.ReadStats().AbandonedRuns
		require.LessOrEqual(t, abandoned, int64(places))
		full = abandoned == places
	}
	requireNothingAbandoned(t)
	assert.Equal(t, []int64{3}, values[int64](t, call(t, compiled, countTo(3))["y"]))
}

// BenchmarkLateness reports how long after its deadline or cancellation an
// endless loop returns, while other endless loops run.
func BenchmarkLateness(b *testing.B) {
	const limit = 10 * time.Millisecond
	count := signature(b, load(b, "stateful"), "count")
	call(b, count, countTo(1))
	for _, others := range []int{0, 8, 50} {
		for _, how := range []string{"deadline", "cancel"} {
			b.Run(fmt.Sprintf("%s/others=%d", how, others), func(b *testing.B) {
				var loops sync.WaitGroup
				b.Cleanup(loops.Wait)
				for range others {
					loops.Go(func() { _, _ = count.Call(b.Context(), countTo(math.MaxInt64)) })
				}
				var late []time.Duration
				for b.Loop() {
					end := time.Now().Add(limit)
					ctx, cancel := context.WithDeadline(b.Context(), end)
					if how == "cancel" {
						cancel()
						ctx, cancel = context.WithCancel(b.Context())
						time.AfterFunc(limit, func() { end = time.Now(); cancel() })
					}
					_, err := count.Call(ctx, countTo(math.MaxInt64))
					late = append(late, time.Since(end))
					require.ErrorIs(b, err, ctx.Err())
					cancel()
				}
				slices.Sort(late)
				b.ReportMetric(0, "ns/op")
				for unit, percent := range map[string]int{"p50-ms": 50, "p99-ms": 99, "worst-ms": 100} {
					b.ReportMetric(late[(len(late)-1)*percent/100].Seconds()*1000, unit)
				}
			})
		}
	}
}

func TestFailureInAFunctionThatIsNotInlinedKeepsItsOwnError(t *testing.T) {
	b := tf.NewBuilder()
	step := func(name, op string, inputs func(x tf.Output) []any) string {
		return b.Function(name, func(f *tf.Builder) (args, results []tf.Output) {
			x := f.Placeholder("x", tensor.Int64, nil)
			return []tf.Output{x}, []tf.Output{f.Op(op, nil, inputs(x)...)}
		})
	}
	cond := step("below", "Less", func(x tf.Output) []any { return []any{x, 100} })
	body := step("follow", "GatherV2", func(x tf.Output) []any { return []any{[]int64{1, 2, 3}, x, 0} })
	b.Named("y").Op("While", tf.Attrs{"cond": cond, "body": body}, []tf.Output{b.Placeholder("x", tensor.Int64, nil)})
	loop := sessionOn(t, builtGraph(t, b))
	called, branching := takingSession(t, -1, dequeueThrough("StatefulPartitionedCall")), takingSession(t, -1, dequeueThrough("If"))
	runTargets(t, called, "close")
	runTargets(t, branching, "close")
	for range 50 {
		_, err := loop.Run(t.Context(), tf.Tensors{"x": tensor.Scalar[int64](0)}, []string{"y"})
		require.ErrorContains(t, err, "InvalidArgument: indices = 3 is not in [0, 3)")
		_, err = called.Run(t.Context(), nil, []string{"take"})
		require.ErrorContains(t, err, "OutOfRange")
		_, err = branching.Run(t.Context(), nil, []string{"take"})
		require.Regexp(t, "OutOfRange|_lower_using_switch_merge", err.Error())
	}
}
