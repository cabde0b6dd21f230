package tf_test

import (
	"context"
	"errors"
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

var oneInteger = []tensor.DType{tensor.Int64}

// takingSession has a queue with "put", "size" and "close", and "take", which build makes.
func takingSession(t *testing.T, capacity int, build func(b *tf.Builder, queue tf.Output) tf.Output) *tf.Session {
	b := tf.NewBuilder()
	queue := b.Op("FIFOQueueV2", tf.Attrs{"component_types": oneInteger, "shapes": []tensor.Shape{{}}, "capacity": capacity})
	b.Named("put").Op("QueueEnqueueV2", nil, queue, []tf.Output{b.Placeholder("x", tensor.Int64, nil)})
	b.Named("size").Op("QueueSizeV2", nil, queue)
	b.Named("close").Op("QueueCloseV2", nil, queue)
	b.Named("take").Op("Identity", nil, build(b, queue))
	return sessionOn(t, builtGraph(t, b))
}

func dequeueOne(b *tf.Builder, queue tf.Output) tf.Output {
	return b.Op("QueueDequeueV2", tf.Attrs{"component_types": oneInteger}, queue)
}

func dequeueMany(count func(*tf.Builder) any) func(*tf.Builder, tf.Output) tf.Output {
	return func(b *tf.Builder, queue tf.Output) tf.Output {
		return b.Op("QueueDequeueManyV2", tf.Attrs{"component_types": oneInteger}, queue, count(b))
	}
}

func dequeueThrough(op string) func(*tf.Builder, tf.Output) tf.Output {
	return func(b *tf.Builder, queue tf.Output) tf.Output {
		take := b.Function("take_one", func(f *tf.Builder) (args, results []tf.Output) {
			queue := f.Placeholder("queue", tensor.Resource, nil)
			return []tf.Output{queue}, []tf.Output{dequeueOne(f, queue)}
		})
		if op == "If" {
			return b.Op(op, tf.Attrs{"then_branch": take, "else_branch": take, "Tout": oneInteger}, true, []tf.Output{queue})
		}
		return b.Op(op, tf.Attrs{"f": take, "Tout": oneInteger}, []tf.Output{queue})
	}
}

func putInteger(t *testing.T, s *tf.Session, x int64) {
	_, err := s.Run(context.Background(), tf.Tensors{"x": tensor.Scalar(x)}, nil, "put")
	assert.NoError(t, err)
}

func fetchWithin(t *testing.T, limit time.Duration, s *tf.Session, in tf.Tensors, fetch string) ([]int64, error) {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	out, err := s.Run(ctx, in, []string{fetch})
	if err != nil {
		return nil, err
	}
	return tensor.Values[int64](out[fetch])
}

func TestTakeThatTimesOutLeavesEveryElementInTheQueue(t *testing.T) {
	for name, c := range map[string]struct {
		build func(*tf.Builder, tf.Output) tf.Output
		in    tf.Tensors
		want  []int64
	}{
		"one":           {build: dequeueOne, want: []int64{0}},
		"in a function": {build: dequeueThrough("StatefulPartitionedCall"), want: []int64{0}},
		"several":       {build: dequeueMany(func(*tf.Builder) any { return 3 }), want: []int64{0, 1, 2}},
		"a fed number": {
			build: dequeueMany(func(b *tf.Builder) any { return b.Placeholder("n", tensor.Int32, tensor.Shape{}) }),
			in:    tf.Tensors{"n": tensor.Scalar[int32](2)}, want: []int64{0, 1},
		},
		"twice": {want: []int64{1}, build: func(b *tf.Builder, queue tf.Output) tf.Output {
			return b.Op("AddV2", nil, dequeueOne(b, queue), dequeueOne(b, queue))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s, needed := takingSession(t, -1, c.build), max(len(c.want), int(c.want[0])+1)
			for i := range needed {
				_, err := fetchWithin(t, 5*time.Millisecond, s, c.in, "take")
				require.ErrorIs(t, err, context.DeadlineExceeded)
				putInteger(t, s, int64(i))
				requireNothingAbandoned(t)
				require.EqualValues(t, i+1, fetchAs[int32](t, s, nil, "size")[0])
			}
			assert.Equal(t, c.want, fetchAs[int64](t, s, c.in, "take"))
		})
	}
}

func TestPollingWithShortDeadlinesLosesNothingAndKeepsTheOrder(t *testing.T) {
	const n = 300
	for name, build := range map[string]func(*tf.Builder, tf.Output) tf.Output{
		"one": dequeueOne, "in a branch": dequeueThrough("If"),
		"more than fit": dequeueMany(func(*tf.Builder) any { return 5 }),
		"then a loop":   func(b *tf.Builder, queue tf.Output) tf.Output { return builtLoop(b, dequeueOne(b, queue)) },
	} {
		t.Run(name, func(t *testing.T) {
			s := takingSession(t, 4, build)
			var producer sync.WaitGroup
			defer producer.Wait()
			var want, got []int64
			for i := range int64(n) {
				want = append(want, i)
			}
			producer.Go(func() {
				for _, x := range want {
					time.Sleep(rand.N([]time.Duration{time.Millisecond, 150 * time.Millisecond}[x%100/99]))
					putInteger(t, s, x)
				}
			})
			for start := time.Now(); len(got) < n; {
				require.Less(t, time.Since(start), patience, "only %d arrived", len(got))
				taken, err := fetchWithin(t, rand.N(time.Millisecond), s, nil, "take")
				require.True(t, err == nil || errors.Is(err, context.DeadlineExceeded), err)
				got = append(got, taken...)
			}
			assert.Equal(t, want, got)
		})
	}
}

func TestManyPollersShareAQueueAndSeeItClose(t *testing.T) {
	const n = 400
	s, received := takingSession(t, 8, dequeueOne), make(chan int64, n)
	var consumers sync.WaitGroup
	for range 6 {
		consumers.Go(func() {
			for {
				taken, err := fetchWithin(t, rand.N(2*time.Millisecond), s, nil, "take")
				if err == nil {
					received <- taken[0]
				} else if !errors.Is(err, context.DeadlineExceeded) {
					assert.ErrorContains(t, err, "OutOfRange")
					return
				}
			}
		})
	}
	for i := range int64(n) {
		putInteger(t, s, i)
	}
	runTargets(t, s, "close")
	consumers.Wait()
	assert.Len(t, received, n)
}

func TestResultOfALateTakeGoesOnlyToACallWithTheSameInputs(t *testing.T) {
	before := nothingNative(t)
	s := takingSession(t, -1, func(b *tf.Builder, queue tf.Output) tf.Output {
		return b.Op("AddV2", nil, dequeueThrough("If")(b, queue), b.Placeholder("offset", tensor.Int64, nil))
	})
	offset := func(n int64) tf.Tensors { return tf.Tensors{"offset": tensor.Scalar(n)} }
	timeOut := func(in tf.Tensors) {
		for before := tf.ReadStats().AbandonedRuns; tf.ReadStats().AbandonedRuns == before; { // or it never started
			_, err := fetchWithin(t, 20*time.Millisecond, s, in, "take")
			require.ErrorIs(t, err, context.DeadlineExceeded)
		}
	}
	timeOut(offset(100))
	putInteger(t, s, 1)
	requireNothingAbandoned(t)
	putInteger(t, s, 2)
	assert.Equal(t, []int64{202}, fetchAs[int64](t, s, offset(200), "take"))
	assert.Equal(t, []int64{101}, fetchAs[int64](t, s, offset(100), "take"))

	timeOut(offset(300))
	require.NoError(t, s.Close())
	awaitStats(t, before)
}

func TestStagedElementSurvivesAGetThatTimedOut(t *testing.T) {
	m, x := load(t, "staging"), func(x float32) tf.Tensors { return tf.Tensors{"x": tensor.Scalar(x)} }
	get := signature(t, m, "get")
	for range 3 {
		_, err := callWithin(t, 20*time.Millisecond, get, x(1))
		require.ErrorIs(t, err, context.DeadlineExceeded)
	}
	call(t, signature(t, m, "put"), x(40))
	assert.Equal(t, []float32{42}, values[float32](t, call(t, get, x(2))["y"]))

	blocked := make(chan error)
	go func() {
		_, err := get.Call(context.Background(), x(0))
		blocked <- err
	}()
	awaitCalls(t, get, 1)
	require.NoError(t, m.Close())
	assert.ErrorIs(t, <-blocked, tf.ErrModelClosed)
}

// slowIterator has "init", and "next", which counts to n and takes 80 ms for each.
func slowIterator(t *testing.T, n int64) *tf.Session {
	b := tf.NewBuilder()
	elements := tf.Attrs{"output_types": oneInteger, "output_shapes": []tensor.Shape{{}}}
	slow := b.Op("SleepDataset", elements, b.Op("RangeDataset", elements, int64(0), n, int64(1)), int64(80_000))
	iterator := b.Op("IteratorV2", tf.Attrs{"output_types": oneInteger, "output_shapes": []tensor.Shape{{}}, "shared_name": "", "container": ""})
	b.Named("init").Op("MakeIterator", nil, b.Op("PrefetchDataset", elements, slow, int64(1)), iterator)
	b.Named("next").Op("IteratorGetNext", elements, iterator)
	s := sessionOn(t, builtGraph(t, b))
	runTargets(t, s, "init")
	return s
}

func TestIteratorGivesEveryElementDespiteDeadlines(t *testing.T) {
	s := slowIterator(t, 6)
	var got []int64
	for i := 0; ; i++ {
		taken, err := fetchWithin(t, []time.Duration{time.Millisecond, time.Millisecond, patience}[i%3], s, nil, "next")
		if got = append(got, taken...); err != nil && !errors.Is(err, context.DeadlineExceeded) {
			require.ErrorContains(t, err, "OutOfRange")
			break
		}
	}
	assert.Equal(t, []int64{0, 1, 2, 3, 4, 5}, got)
}

func TestIteratorThatStartsOverGivesNoStaleElement(t *testing.T) {
	s := slowIterator(t, 100)
	for fetchAs[int64](t, s, nil, "next"); tf.ReadStats().AbandonedRuns == 0; {
		_, _ = fetchWithin(t, time.Millisecond, s, nil, "next")
	}
	runTargets(t, s, "init")
	assert.Equal(t, []int64{0, 1}, slices.Concat(fetchAs[int64](t, s, nil, "next"), fetchAs[int64](t, s, nil, "next")))
}

func TestOneCallersDeadlineFailsNoOtherInItsBatch(t *testing.T) {
	s := signature(t, load(t, "batch_function"), "")
	row := func(x int) tf.Tensors { return tf.Tensors{"x": tensor.Vector([]float32{float32(x)})} }
	var callers sync.WaitGroup
	start := func(n int, rows int32) {
		for i := range n {
			callers.Go(func() {
				if out, err := s.Call(context.Background(), row(i)); assert.NoError(t, err) {
					assert.True(t, tensor.Equal(tensor.Vector([]float32{float32(2 * i)}), out["y"]))
					assert.True(t, rows == 0 || tensor.Equal(tensor.Vector([]int32{rows}), out["rows"]), out["rows"])
				}
			})
		}
	}
	start(3, 0)
	awaitCalls(t, s, 3)
	_, err := callWithin(t, 200*time.Millisecond, s, row(9))
	require.ErrorIs(t, err, context.DeadlineExceeded)
	callers.Wait()
	requireNothingAbandoned(t)

	start(64, 64)
	callers.Wait()
}

// leaveTake returns once a call of "take" has left its run behind.
func leaveTake(t *testing.T, s *tf.Session, meanwhile func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	left := make(chan error)
	go func() {
		_, err := s.Run(ctx, nil, []string{"take"})
		left <- err
	}()
	meanwhile()
	cancel()
	require.ErrorIs(t, <-left, context.Canceled)
}

func TestCallThatIsAlreadyWaitingGetsTheElementOfOneThatLeft(t *testing.T) {
	for name, end := range map[string]func(*tf.Session){
		"open":   func(*tf.Session) {},
		"closed": func(s *tf.Session) { runTargets(t, s, "close") },
	} {
		s := takingSession(t, -1, func(b *tf.Builder, queue tf.Output) tf.Output {
			return dequeueOne(b, b.Op("Switch", nil, queue, false)) // in a branch, so it waits in TensorFlow
		})
		take, err := s.Prepare(nil, []string{"take"}, nil)
		require.NoError(t, err)
		putInteger(t, s, 6)
		call(t, take, nil) // compiled, so that the calls below reach the queue in order
		got := make(chan []int64, 1)
		leaveTake(t, s, func() {
			awaitCalls(t, take, 1)
			time.Sleep(20 * time.Millisecond)
			go func() {
				defer close(got)
				if out, err := take.Call(context.Background(), nil); assert.NoError(t, err, name) {
					got <- values[int64](t, out["take"])
				}
			}()
			awaitCalls(t, take, 2)
		})
		putInteger(t, s, 7)
		end(s)
		select {
		case element := <-got:
			assert.Equal(t, []int64{7}, element, name)
		case <-time.After(patience / 6):
			t.Errorf("%s: the element stayed with the call that left", name)
		}
		require.NoError(t, s.Close())
		<-got
	}
}
