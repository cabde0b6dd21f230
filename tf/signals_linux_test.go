package tf_test

import (
	"os"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// A CPU profile sends SIGPROF to every thread that runs.
func TestSignalsDuringALargeProductCorruptNothing(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	const rows, depth = 64, 1024
	b := tf.NewBuilder()
	x := b.Placeholder("x", tensor.Float32, tensor.Shape{rows, depth})
	product := b.Op("MatMul", tf.Attrs{"transpose_b": true}, x, x)
	session := sessionOn(t, builtGraph(t, b))
	ones, err := tensor.FromSlice(slices.Repeat([]float32{1}, rows*depth), tensor.Shape{rows, depth})
	require.NoError(t, err)

	var done atomic.Bool
	defer done.Store(true)
	go func() {
		for !done.Load() {
			threads, _ := os.ReadDir("/proc/self/task")
			for _, thread := range threads {
				id, _ := strconv.Atoi(thread.Name())
				_ = syscall.Tgkill(os.Getpid(), id, syscall.SIGPROF) // the thread may have ended
			}
		}
	}()
	for range 300 {
		require.Equal(t, slices.Repeat([]float32{depth}, rows*rows), fetchAs[float32](t, session, tf.Tensors{"x": ones}, product.Name()))
	}
}
