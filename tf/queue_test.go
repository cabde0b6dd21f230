//go:build linux

package tf_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/shmqueue"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
	"github.com/tensorbridge/tensorbridge/tf"
)

// mappingAt returns the kernel's description of the memory at an address.
func mappingAt(t *testing.T, address uintptr) string {
	t.Helper()
	maps, err := os.ReadFile("/proc/self/maps")
	require.NoError(t, err)
	for line := range strings.Lines(string(maps)) {
		var start, end uintptr
		_, err := fmt.Sscanf(line, "%x-%x", &start, &end)
		require.NoError(t, err)
		if start <= address && address < end {
			return line
		}
	}
	return ""
}

func TestTensorFlowReadsTheQueuesSharedMemoryItself(t *testing.T) {
	identity := signature(t, load(t, "stateful"), "identity")
	name := fmt.Sprint("tf-test-", os.Getpid())
	q, err := shmqueue.Create(name, shmqueue.Config{MaxMessages: 1, MaxBytes: 8 << 20})
	require.NoError(t, err)
	defer q.Close()

	for _, n := range []int64{257, 1 << 20} {
		sent, _ := ramp(t, n)
		m := tensormap.New()
		require.NoError(t, m.Set("odd bytes first", tensor.Vector([]uint8{1, 2, 3})))
		require.NoError(t, m.Set("x", sent))
		require.NoError(t, q.Send(t.Context(), m))

		received, err := q.Receive(t.Context())
		require.NoError(t, err)
		x, _ := received.Get("x")
		assert.True(t, tensor.Equal(sent, x))
		assert.Contains(t, mappingAt(t, addressSeenBy(t.Context(), t, identity, x)), "/dev/shm/tensorbridge-queue-"+name)

		require.NoError(t, received.Close())
		stats, err := q.Stats()
		require.NoError(t, err)
		assert.Zero(t, stats.Held, "TensorFlow has let go")
	}
}

func TestFlatPayloadsFeedCorrectlyAtEveryAlignment(t *testing.T) {
	affine, dir := signature(t, load(t, "affine"), ""), t.TempDir()
	for _, n := range []int64{4, 1000} {
		sent, data := ramp(t, n)
		want := make([]float32, n)
		for i, x := range data {
			want[i] = x/2 + 2
		}
		for shift := range 64 { // The key's length moves the payload.
			key, m := strings.Repeat("k", shift), tensormap.New()
			require.NoError(t, m.Set(key, sent))
			block, err := tensormap.AppendFlat(nil, m)
			require.NoError(t, err)
			path := filepath.Join(dir, "batch.bin")
			require.NoError(t, os.WriteFile(path, block, 0o600))

			borrowed, err := tensormap.ParseFlat(block)
			require.NoError(t, err)
			mapped, err := tensormap.OpenFlat(path)
			require.NoError(t, err)
			for _, parsed := range []*tensormap.Map{borrowed, mapped} {
				x, _ := parsed.Get(key)
				y := call(t, affine, tf.Tensors{"x": x})["y"]
				require.NoError(t, parsed.Close())
				require.Equal(t, want, values[float32](t, y), "shift %d", shift)
			}
		}
	}
}
