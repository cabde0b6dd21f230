package batch_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/batch"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// patience bounds waits for what must happen. Only a failure spends it.
const patience = time.Minute

// TestMain fails the run if any test leaves something behind in TensorFlow.
func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	code := m.Run()
	for deadline := time.Now().Add(patience); tf.ReadStats() != (tf.Stats{}); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			fmt.Printf("FAIL: the tests leaked %+v\n", tf.ReadStats())
			os.Exit(1)
		}
	}
	os.Exit(code)
}

func modelDir(name string) string { return filepath.Join("..", "testdata", "models", name) }

func load(t testing.TB, name string, opts ...tf.Option) *tf.Model {
	t.Helper()
	m, err := tf.LoadSavedModel(modelDir(name), opts...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, m.Close()) })
	return m
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// signature loads a model of scripts/make_batch_models.py, or another.
func signature(t testing.TB, model, key string, opts ...tf.CallOption) *tf.Signature {
	t.Helper()
	return must(load(t, model).Signature(key, opts...))
}

// watched is a Batcher, with what its observer has seen.
type watched struct {
	*batch.Batcher
	mu   sync.Mutex
	seen []batch.Info
}

func watch(t testing.TB, s *tf.Signature, c batch.Config) *watched {
	t.Helper()
	w, then := new(watched), c.Observer
	c.Observer = func(info batch.Info) {
		w.mu.Lock()
		w.seen = append(w.seen, info)
		w.mu.Unlock()
		if then != nil {
			then(info)
		}
	}
	var err error
	w.Batcher, err = batch.New(s, c)
	require.NoError(t, err)
	batch.SetGrace(w.Batcher, patience)
	t.Cleanup(func() {
		require.NoError(t, w.Close())
		require.Zero(t, batch.Turns(w.Batcher), "turns that were never given back")
		require.Zero(t, batch.Waiting(w.Batcher))
	})
	return w
}

// runs returns what has been seen since the last time.
func (w *watched) runs() (seen []batch.Info) {
	w.mu.Lock()
	defer w.mu.Unlock()
	seen, w.seen = w.seen, nil
	return seen
}

// sizes returns the calls in each of the runs, sorted.
func (w *watched) sizes() (calls []int) {
	for _, info := range w.runs() {
		calls = append(calls, info.Calls)
	}
	slices.Sort(calls)
	return calls
}

// exactly makes a batch start when it has so many rows, and no sooner.
func exactly(rows int) batch.Config { return batch.Config{MaxSize: rows, Wait: time.Hour} }

type result struct {
	out tf.Tensors
	err error
}

// start makes a call in the background.
func start(ctx context.Context, c tf.Caller, in tf.Tensors) <-chan result {
	done := make(chan result, 1)
	go func() {
		out, err := c.Call(ctx, in)
		done <- result{out, err}
	}()
	return done
}

// enqueue starts calls one by one, each once the last is waiting.
func (w *watched) enqueue(ctx context.Context, t testing.TB, inputs ...tf.Tensors) (calls []<-chan result) {
	t.Helper()
	for _, in := range inputs {
		before := batch.Waiting(w.Batcher)
		calls = append(calls, start(ctx, w, in))
		require.Eventually(t, func() bool { return batch.Waiting(w.Batcher) > before }, patience, 50*time.Microsecond)
	}
	return calls
}

func collect(calls []<-chan result) (results []result) {
	for _, call := range calls {
		results = append(results, <-call)
	}
	return results
}

// together makes calls at the same time.
func together(t testing.TB, c tf.Caller, inputs ...tf.Tensors) []result {
	var calls []<-chan result
	for _, in := range inputs {
		calls = append(calls, start(t.Context(), c, in))
	}
	return collect(calls)
}

func x[T tensor.Element](rows ...T) tf.Tensors { return tf.Tensors{"x": tensor.Vector(rows)} }

func of(nested any) *tensor.Tensor { return must(tensor.Of(nested)) }

// gives requires a result whose output has this dtype, shape and elements.
func gives(t testing.TB, r result, name string, want any) {
	t.Helper()
	require.NoError(t, r.err)
	expected, isTensor := want.(*tensor.Tensor)
	if !isTensor {
		expected = of(want)
	}
	require.True(t, tensor.Equal(expected, r.out[name]), "%s is %v, want %v", name, r.out[name], expected)
}

func call(t testing.TB, c tf.Caller, in tf.Tensors) result { return <-start(t.Context(), c, in) }
