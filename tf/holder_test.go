package tf_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func hold(t testing.TB, name string, config tf.HolderConfig) *tf.Holder {
	t.Helper()
	h, err := tf.NewHolder(t.Context(), modelDir(name), config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, h.Close()) })
	return h
}

func heldNow(t testing.TB, h *tf.Holder) (model *tf.Model, version tf.Version) {
	t.Helper()
	require.NoError(t, h.Use(func(m *tf.Model, v tf.Version) error {
		model, version = m, v
		return nil
	}))
	return model, version
}

func TestReloadsUnderLoadFailNoCallAndNameTheVersionThatAnswered(t *testing.T) {
	before := nothingNative(t)
	h := hold(t, "affine", tf.HolderConfig{})
	// For x = 4, affine gives x/2 + 2, and towers gives x + 2x + 3x + 4x.
	answers := map[string]float32{modelDir("affine"): 4, modelDir("towers"): 40}
	var newest atomic.Int64
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			for last := 0; ; runtime.Gosched() {
				out, version, err := h.Call(t.Context(), tf.Tensors{"x": tensor.Vector([]float32{4})})
				if newest.Load() == math.MaxInt64 || !assert.NoError(t, err) {
					return
				}
				y, _ := tensor.Values[float32](out["y"])
				assert.Equal(t, []float32{answers[version.Dir]}, y)
				assert.GreaterOrEqual(t, version.Number, last)
				last = version.Number
				newest.CompareAndSwap(int64(last-1), int64(last))
			}
		})
	}
	for number := 2; number <= 7; number++ {
		assert.Eventually(t, func() bool { return newest.Load() == int64(number-1) }, patience, time.Millisecond)
		assert.NoError(t, h.Reload(t.Context(), modelDir([]string{"towers", "affine"}[number%2])))
	}
	newest.Store(math.MaxInt64)
	callers.Wait()
	require.NoError(t, h.Close())
	awaitStats(t, before)
}

func TestVersionThatFailsLeavesTheOldOneServing(t *testing.T) {
	rejected := errors.New("rejected")
	pass := func(*tf.Model) error { return nil }
	warmUp, check := pass, pass
	h := hold(t, "affine", tf.HolderConfig{
		WarmUp: func(_ context.Context, m *tf.Model) error { return warmUp(m) },
		Check:  func(_ context.Context, m *tf.Model) error { return check(m) },
	})
	serving := tf.ReadStats()
	reload := func() error { return h.Reload(t.Context(), modelDir("affine")) }

	require.ErrorContains(t, h.Reload(t.Context(), t.TempDir()), "not a SavedModel")
	check = func(*tf.Model) error { return rejected }
	require.ErrorIs(t, reload(), rejected)
	check = func(*tf.Model) error { panic(rejected) }
	require.PanicsWithValue(t, rejected, func() { _ = reload() })
	check = (*tf.Model).Close
	require.ErrorIs(t, reload(), tf.ErrClosed)
	ctx, cancel := context.WithCancel(t.Context())
	check = func(*tf.Model) error { cancel(); return nil }
	require.ErrorIs(t, h.Reload(ctx, modelDir("affine")), context.Canceled)
	warmUp, check = func(*tf.Model) error { return rejected }, pass
	require.ErrorIs(t, reload(), rejected)

	awaitStats(t, serving)
	_, version, err := h.Call(t.Context(), tf.Tensors{"x": tensor.Vector([]float32{4})})
	require.NoError(t, err)
	assert.Equal(t, tf.Version{Number: 1, Dir: modelDir("affine")}, version)
}

func TestOldVersionStaysOpenUntilItsLastUserLeaves(t *testing.T) {
	h := hold(t, "affine", tf.HolderConfig{})
	in := tf.Tensors{"x": tensor.Vector([]float32{4})}
	reloaded := make(chan error)
	var old *tf.Model
	require.NoError(t, h.Use(func(m *tf.Model, _ tf.Version) error {
		old = m
		go func() { reloaded <- h.Reload(t.Context(), modelDir("towers")) }()
		require.Eventually(t, func() bool { _, v := heldNow(t, h); return v.Number == 2 }, patience, time.Millisecond)
		assert.Equal(t, []float32{4}, values[float32](t, call(t, signature(t, m, "", tf.OnlyOutputs("y")), in)["y"]))
		return nil
	}))
	require.NoError(t, <-reloaded)
	_, err := old.Call(t.Context(), in)
	assert.ErrorIs(t, err, tf.ErrClosed)
}

func TestHolderCloseEndsCallsOnADrainingVersionAndReloadsInProgress(t *testing.T) {
	before := nothingNative(t)
	checking := make(chan struct{}, 3)
	h := hold(t, "stateful", tf.HolderConfig{Check: func(ctx context.Context, m *tf.Model) error {
		count := signature(t, m, "count") // first, since the signal lets the test close the model
		if checking <- struct{}{}; len(checking) < 3 {
			return nil
		}
		_, err := count.Call(ctx, countTo(math.MaxInt64))
		return err
	}})
	var running sync.WaitGroup
	first, _ := heldNow(t, h)
	running.Go(func() {
		assert.ErrorIs(t, h.Use(func(m *tf.Model, _ tf.Version) error {
			_, err := signature(t, m, "count").Call(t.Context(), countTo(math.MaxInt64))
			return err
		}), tf.ErrClosed)
	})
	awaitCalls(t, signature(t, first, "count"), 1)
	running.Go(func() { assert.NoError(t, h.Reload(t.Context(), modelDir("stateful"))) })
	require.Eventually(t, func() bool { return len(checking) == 2 }, patience, time.Millisecond)
	running.Go(func() { assert.ErrorIs(t, h.Reload(t.Context(), modelDir("stateful")), tf.ErrClosed) })
	require.Eventually(t, func() bool { return len(checking) == 3 }, patience, time.Millisecond)
	require.NoError(t, h.Close())
	running.Wait()
	awaitStats(t, before)
	_, _, err := h.Call(t.Context(), nil)
	require.ErrorIs(t, err, tf.ErrClosed)
	assert.ErrorIs(t, h.Reload(t.Context(), modelDir("stateful")), tf.ErrClosed)
}

func TestDefaultWarmUpChangesNothingBlocksNowhereAndIsNotObserved(t *testing.T) {
	observed := 0
	config := tf.HolderConfig{Options: []tf.Option{tf.WithObserver(func(context.Context, tf.CallInfo) { observed++ })}}
	loops, _ := heldNow(t, hold(t, "loops", config)) // one signature never ends on zeros
	stateful, _ := heldNow(t, hold(t, "stateful", config))
	unusual, _ := heldNow(t, hold(t, "unusual", config))
	assert.Zero(t, observed)
	assert.Equal(t, []int64{1}, values[int64](t, call(t, signature(t, loops, "tick"), nil)["y"]))
	assert.Equal(t, []string{"?"}, values[string](t, call(t, signature(t, stateful, "get_string"), nil)["y"]))
	assert.Equal(t, []int32{0}, values[int32](t, call(t, signature(t, unusual, "resource", tf.OnlyOutputs("size")), nil)["size"]))
}

func TestNewVersionIsReadyForTheOptionsThatCallersUsedOnTheOld(t *testing.T) {
	h := hold(t, "unusual", tf.HolderConfig{})
	old, _ := heldNow(t, h)
	first := signature(t, old, "echo", tf.OnlyOutputs("double"), tf.IgnoreExtraInputs())
	assert.Same(t, first, signature(t, old, "echo", tf.IgnoreExtraInputs(), tf.OnlyOutputs("double")))
	assert.NotSame(t, first, signature(t, old, "echo", tf.OnlyOutputs("double")))
	assert.Equal(t, "x", signature(t, old, "echo", tf.OnlyOutputs("x"), tf.IgnoreExtraInputs()).Outputs()[0].Name)

	require.NoError(t, h.Reload(t.Context(), modelDir("unusual")))
	next, _ := heldNow(t, h)
	for _, name := range []string{"double", "x"} {
		assert.True(t, tf.IsWarm(signature(t, next, "echo", tf.OnlyOutputs(name), tf.IgnoreExtraInputs())), name)
	}
}

func BenchmarkHolder(b *testing.B) {
	h, in := hold(b, "affine", tf.HolderConfig{}), tf.Tensors{"x": tensor.Vector(make([]float32, 4))}
	m, _ := heldNow(b, h)
	for name, once := range map[string]func() error{
		"model":  func() error { _, err := m.Call(b.Context(), in); return err },
		"holder": func() error { _, _, err := h.Call(b.Context(), in); return err },
		"holder with options": func() error {
			return h.Use(func(m *tf.Model, _ tf.Version) error {
				s, err := m.Signature("", tf.OnlyOutputs("y"))
				if err == nil {
					_, err = s.Call(b.Context(), in)
				}
				return err
			})
		},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := once(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkReloadUnderLoad times a reload while callers with 20 ms deadlines
// each pause a millisecond between calls.
func BenchmarkReloadUnderLoad(b *testing.B) {
	for _, c := range []struct {
		name    string
		shape   []int64
		warmUps int // with real inputs
	}{{"mlp", []int64{8, 64}, 0}, {"lstm", []int64{2, 20, 8}, 0}, {"lstm", []int64{2, 20, 8}, 20}} {
		name := c.name
		b.Run(fmt.Sprintf("%s/warmups=%d", name, c.warmUps), func(b *testing.B) {
			x, _ := ramp(b, c.shape...)
			var config tf.HolderConfig
			if c.warmUps > 0 {
				config.WarmUp = func(ctx context.Context, m *tf.Model) (err error) {
					for i := 0; i < c.warmUps && err == nil; i++ {
						_, err = m.Call(ctx, tf.Tensors{"x": x})
					}
					return err
				}
			}
			h := hold(b, name, config)
			var calls, failed atomic.Int64
			var done atomic.Bool
			var callers sync.WaitGroup
			worst := make([]time.Duration, 4)
			for i := range worst {
				callers.Go(func() {
					for ; !done.Load(); time.Sleep(time.Millisecond) {
						start := time.Now()
						ctx, cancel := context.WithTimeout(b.Context(), 20*time.Millisecond)
						if _, _, err := h.Call(ctx, tf.Tensors{"x": x}); err != nil {
							failed.Add(1)
						}
						cancel()
						calls.Add(1)
						worst[i] = max(worst[i], time.Since(start))
					}
				})
			}
			for b.Loop() {
				assert.NoError(b, h.Reload(b.Context(), modelDir(name)))
			}
			done.Store(true)
			callers.Wait()
			b.ReportMetric(float64(calls.Load()), "calls")
			b.ReportMetric(float64(failed.Load()), "failed")
			b.ReportMetric(slices.Max(worst).Seconds()*1000, "worst-ms")
		})
	}
}

func TestHolderRefusesANilContextOrFunction(t *testing.T) {
	var none context.Context
	_, err := tf.NewHolder(none, modelDir("affine"), tf.HolderConfig{})
	require.ErrorContains(t, err, "nil context")
	h, err := tf.NewHolder(context.Background(), modelDir("affine"), tf.HolderConfig{})
	require.NoError(t, err)
	defer h.Close()
	require.ErrorContains(t, h.Use(nil), "nil")
}

func TestVersionThatCanNeverRunIsRefusedAndTheOldOneServesOn(t *testing.T) {
	in := tf.Tensors{"x": tensor.Vector([]float32{2})}
	for _, config := range []tf.HolderConfig{{}, {WarmUp: func(context.Context, *tf.Model) error { return nil }}} {
		h := hold(t, "affine", config)
		for name, why := range map[string]string{"py_function": "EagerPyFunc", "omitted_placeholder": "rate", "staging": "is gone"} {
			require.ErrorContains(t, h.Reload(t.Context(), modelDir(name)), why, name)
			out, version, err := h.Call(t.Context(), in)
			require.NoError(t, err)
			assert.Equal(t, 1, version.Number)
			assert.Equal(t, []float32{3}, values[float32](t, out["y"]))
		}
	}
}

func TestReloadReturnsItsContextsErrorAndFreesWhatItHadLoaded(t *testing.T) {
	before := nothingNative(t)
	h := hold(t, "affine", tf.HolderConfig{})
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, h.Reload(ctx, modelDir("ranking")), context.DeadlineExceeded)
	require.NoError(t, h.Reload(t.Context(), modelDir("affine")))
	_, version := heldNow(t, h)
	assert.Equal(t, 2, version.Number)
	require.NoError(t, h.Close())
	awaitStats(t, before)
}
