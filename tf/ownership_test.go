package tf_test

import (
	"context"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// addressSeenBy returns the address of an identity's output, which is its feed's.
func addressSeenBy(ctx context.Context, t *testing.T, identity *tf.Signature, x *tensor.Tensor) (address uintptr) {
	t.Helper()
	if ctx.Done() != nil { // such a call copies its inputs until it is known to be short
		require.Eventually(t, func() bool { return tf.IsKnownToBeShort(t, identity, tf.Tensors{"x": x}) }, patience, time.Microsecond)
	}
	require.NoError(t, identity.CallView(ctx, tf.Tensors{"x": x}, func(out tf.Tensors) error {
		assert.True(t, tensor.Equal(x, out["y"]))
		return tensor.View(out["y"], func(y []float32) error {
			address = uintptr(unsafe.Pointer(&y[0]))
			return nil
		})
	}))
	return address
}

func TestTensorFlowReadsTheGoBufferItself(t *testing.T) {
	identity := signature(t, load(t, "stateful"), "identity")
	for _, n := range []int{257, 1000, 1 << 20} {
		data := make([]float32, n)
		for _, ctx := range []context.Context{context.Background(), t.Context()} {
			assert.Equal(t, uintptr(unsafe.Pointer(&data[0])), addressSeenBy(ctx, t, identity, tensor.Vector(data)))
		}
	}
}

func TestMisalignedInputIsCopied(t *testing.T) {
	identity := signature(t, load(t, "stateful"), "identity")
	for _, n := range []int64{1000, 1 << 20} {
		_, data := ramp(t, n)
		assert.NotEqual(t, uintptr(unsafe.Pointer(&data[1])), addressSeenBy(t.Context(), t, identity, tensor.Vector(data[1:])))
	}
}

func TestModelsThatOnlyReadStateCopyNoInput(t *testing.T) {
	for name, shape := range map[string][]int64{"affine": {1000}, "mlp": {8, 64}, "lstm": {2, 20, 8}} {
		copied := -1
		m := load(t, name, tf.WithObserver(func(_ context.Context, info tf.CallInfo) { copied = info.CopiedIn }))
		x, _ := ramp(t, shape...)
		call(t, signature(t, m, ""), tf.Tensors{"x": x})
		assert.Zero(t, copied, name)
	}
}

func TestResultSurvivesReuseOfInput(t *testing.T) {
	x, data := ramp(t, 1024)
	want := slices.Clone(data)
	out := call(t, signature(t, load(t, "stateful"), "identity"), tf.Tensors{"x": x})
	clear(data)
	assert.Equal(t, want, values[float32](t, out["y"]))
}

func TestStoredInputSurvivesReuseOfInput(t *testing.T) {
	m := load(t, "stateful")
	x, data := ramp(t, 1024)
	want := slices.Clone(data)
	call(t, signature(t, m, "put"), tf.Tensors{"x": x})
	clear(data)
	assert.Equal(t, want, values[float32](t, call(t, signature(t, m, "get"), nil)["y"]))

	long := strings.Repeat("stored ", 20)
	call(t, signature(t, m, "put_string"), tf.Tensors{"x": tensor.Vector([]string{strings.Clone(long)})})
	runtime.GC()
	call(t, signature(t, load(t, "text"), ""), tf.Tensors{"x": tensor.Vector([]string{strings.Repeat("x", 999)})})
	assert.Equal(t, []string{long}, values[string](t, call(t, signature(t, m, "get_string"), nil)["y"]))
}

func TestReleaseRunsOnceAtCloseWhetherOrNotTheModelStoredTheInput(t *testing.T) {
	m := load(t, "stateful")
	for _, key := range []string{"identity", "put"} {
		var releases atomic.Int32
		x := foreignRamp(t, 1024, func() { releases.Add(1) })
		call(t, signature(t, m, key), tf.Tensors{"x": x})
		assert.Zero(t, releases.Load())
		require.NoError(t, x.Close())
		require.NoError(t, x.Close())
		assert.EqualValues(t, 1, releases.Load())
	}
}

func TestClosingAnInputDuringCallsIsSafe(t *testing.T) {
	s := signature(t, load(t, "stateful"), "identity")
	_, want := ramp(t, 4096)
	for range 300 {
		_, data := ramp(t, 4096)
		released := make(chan struct{})
		x, err := tensor.FromBuffer(tensor.Float32, tensor.Shape{4096}, unsafe.Slice((*byte)(unsafe.Pointer(&data[0])), 4*4096), func() {
			clear(data)
			close(released)
		})
		require.NoError(t, err)
		go func() { assert.NoError(t, x.Close()) }()
		for err == nil {
			var out tf.Tensors
			if out, err = s.Call(t.Context(), tf.Tensors{"x": x}); err == nil {
				require.True(t, slices.Equal(want, values[float32](t, out["y"])))
			}
		}
		require.ErrorIs(t, err, tf.ErrClosed)
		<-released
	}
}

func TestPanicInReleaseDoesNotReachTheCall(t *testing.T) {
	x := foreignRamp(t, 1024, func() { panic("boom") })
	err := signature(t, load(t, "stateful"), "identity").CallView(t.Context(), tf.Tensors{"x": x}, func(tf.Tensors) error {
		return x.Close() // the call still holds it, so the release runs afterwards
	})
	assert.NoError(t, err)
}

func TestFeedingCostsTheSameFewAllocationsAtAnySize(t *testing.T) {
	s := signature(t, load(t, "unusual"), "sum")
	sizes := []int64{4, 1024, 1 << 22}
	if emulator != "" {
		sizes = sizes[:2] // the largest is then a long call, and those do allocate
	}
	for _, n := range sizes {
		x, _ := ramp(t, n)
		in, out := []*tensor.Tensor{x}, []*tensor.Tensor{tensor.Scalar[float32](0)}
		// The least of many, because the race detector makes pools drop things.
		fewest := 1000.0
		for try := 0; try < 300 && fewest > 0; try++ {
			fewest = min(fewest, testing.AllocsPerRun(1, func() {
				if err := s.CallIndexed(t.Context(), in, out); err != nil {
					t.Error(err)
				}
			}))
		}
		assert.Zero(t, fewest, "for %d elements", n)
	}
}

func TestSmallInputOfAViewIsNotReusedByANestedCall(t *testing.T) {
	s := signature(t, load(t, "stateful"), "identity")
	require.NoError(t, s.CallView(t.Context(), tf.Tensors{"x": tensor.Vector([]float32{1})}, func(out tf.Tensors) error {
		call(t, s, tf.Tensors{"x": tensor.Vector([]float32{2})})
		assert.Equal(t, []float32{1}, values[float32](t, out["y"]))
		return nil
	}))
}

func TestSmallCallAllocatesOnlyItsTensors(t *testing.T) {
	m, x, ctx := load(t, "affine"), make([]float32, 4), t.Context()
	fewest := 1000.0
	for try := 0; try < 300 && fewest > 3; try++ {
		fewest = min(fewest, testing.AllocsPerRun(1, func() {
			if out, err := m.Call(ctx, tf.Tensors{"x": tensor.Vector(x)}); err != nil || out["y"] == nil {
				t.Error(err)
			}
		}))
	}
	assert.LessOrEqual(t, fewest, 3.0, "the input's header, and the result's header and elements")
}
