package tf_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// products multiplies the square matrix "x" by itself many times, with no loop.
func products(t testing.TB, opts ...tf.Option) *tf.Signature {
	if emulator != "" {
		t.Skip("emulated, one call takes minutes")
	}
	b := tf.NewBuilder()
	x := b.Placeholder("x", tensor.Float32, tensor.Shape{-1, -1})
	y := x
	for range 30 {
		y = b.Op("MatMul", nil, y, x)
	}
	b.Named("y").Op("Sum", nil, y, []int32{0, 1})
	s, err := sessionOn(t, builtGraph(t, b), opts...).Prepare([]string{"x"}, []string{"y"}, nil)
	require.NoError(t, err)
	return s
}

func identityMatrix(t testing.TB, n int64) (tf.Tensors, []float32) {
	x, data, err := tensor.Make[float32](tensor.Shape{n, n})
	require.NoError(t, err)
	for i := range n {
		data[i*n+i] = 1
	}
	return tf.Tensors{"x": x}, data
}

func TestLongCallWithNoLoopReturnsItsContextsErrorAndItsInputs(t *testing.T) {
	s := products(t)
	small, _ := identityMatrix(t, 2)
	for range 50 {
		call(t, s, small)
	}
	for _, state := range []string{"not timed yet", "known to be long"} {
		large, data := identityMatrix(t, 512)
		result := []float32{-1}
		y, err := tensor.FromSlice(result, nil)
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
		require.ErrorIs(t, s.CallInto(ctx, large, tf.Tensors{"y": y}), context.DeadlineExceeded, state)
		cancel()
		clear(data)
		requireNothingAbandoned(t)
		assert.EqualValues(t, -1, result[0])
	}
	large, _ := identityMatrix(t, 512)
	out, err := callWithin(t, patience, s, large)
	require.NoError(t, err)
	assert.Equal(t, []float32{512}, values[float32](t, out["y"]))
}

func TestCallsThatCouldNotFinishInTimeAreRefusedWithoutRunning(t *testing.T) {
	var ran, refused atomic.Int64
	s := products(t, tf.WithObserver(func(_ context.Context, info tf.CallInfo) {
		if info.Running > 0 {
			ran.Add(1)
		}
	}))
	in, _ := identityMatrix(t, 384)
	call(t, s, in)
	start := time.Now()
	call(t, s, in)
	limit := 5 * time.Since(start)
	ran.Store(0)
	const n = 1000
	var callers sync.WaitGroup
	for range n {
		callers.Go(func() {
			_, err := callWithin(t, limit, s, in)
			assert.True(t, err == nil || errors.Is(err, context.DeadlineExceeded), err)
			if errors.Is(err, tf.ErrOverloaded) {
				refused.Add(1)
			}
		})
	}
	callers.Wait()
	assert.Less(t, ran.Load(), int64(n/2))
	assert.Greater(t, refused.Load(), int64(n/2))
	requireNothingAbandoned(t)
}

func TestLoopInsideAnXLAModuleKeepsItsDeadline(t *testing.T) {
	library, err := tf.Library()
	require.NoError(t, err)
	if cbridge.Older(library.Version, "2.21.0") {
		t.Skip("the model needs TensorFlow 2.21")
	}
	s := signature(t, load(t, "xla_module"), "")
	steps := func(n int32) tf.Tensors { return tf.Tensors{"n": tensor.Scalar(n)} }
	assert.InDelta(t, math.Cos(math.Cos(0)), values[float32](t, call(t, s, steps(2))["y"])[0], 1e-6)
	assert.True(t, tf.LoopsUnstoppably(s))
	_, err = callWithin(t, 10*time.Millisecond, s, steps(30_000_000))
	require.ErrorIs(t, err, context.DeadlineExceeded)
	requireNothingAbandoned(t)
}

func TestEndlessLoopsOfOneModelStarveNoOtherModel(t *testing.T) {
	stuck := signature(t, load(t, "many_loops"), "count")
	ctx, cancel := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() {
			_, err := stuck.Call(ctx, tf.Tensors{"n": tensor.Vector(slices.Repeat([]int64{math.MaxInt64}, 64))})
			assert.ErrorIs(t, err, context.Canceled)
		})
	}
	awaitCalls(t, stuck, 16)
	assert.Equal(t, []int64{5}, values[int64](t, call(t, signature(t, load(t, "stateful"), "count"), countTo(5))["y"]))
	other := signature(t, load(t, "many_loops"), "count")
	assert.Equal(t, []int64{3}, values[int64](t, call(t, other, tf.Tensors{"n": tensor.Vector([]int64{3})})["y"]))
	cancel()
	callers.Wait()
	requireNothingAbandoned(t)
}

func TestStoppedLoopLogsNoFaultOfTheModel(t *testing.T) {
	if output, isChild := outputOfOwnProcess(t); !isChild {
		assert.NotContains(t, output, "NaN")
		return
	}
	count := signature(t, load(t, "stateful"), "count")
	call(t, count, countTo(1))
	_, err := callWithin(t, 50*time.Millisecond, count, countTo(math.MaxInt64))
	require.ErrorIs(t, err, context.DeadlineExceeded)
	requireNothingAbandoned(t)
}
