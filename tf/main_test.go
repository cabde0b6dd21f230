package tf_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// patience bounds waits for what must happen. It is long, because only a
// failure or a very busy machine spends it.
const patience = time.Minute

// TestMain fails the run if any test leaves something behind in TensorFlow.
func TestMain(m *testing.M) {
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

func signature(t testing.TB, m *tf.Model, key string, opts ...tf.CallOption) *tf.Signature {
	t.Helper()
	s, err := m.Signature(key, opts...)
	require.NoError(t, err)
	return s
}

func call(t testing.TB, s *tf.Signature, in tf.Tensors) tf.Tensors {
	t.Helper()
	out, err := s.Call(context.Background(), in)
	require.NoError(t, err)
	return out
}

func values[T tensor.Element](t testing.TB, from *tensor.Tensor) []T {
	t.Helper()
	v, err := tensor.Values[T](from)
	require.NoError(t, err)
	return v
}

// ramp is the input that scripts/make_call_models.py builds too.
func ramp(t testing.TB, shape ...int64) (*tensor.Tensor, []float32) {
	t.Helper()
	x, data, err := tensor.Make[float32](shape)
	require.NoError(t, err)
	for i := range data {
		data[i] = float32(i%17)/8 - 1
	}
	return x, data
}

// foreignRamp is a ramp with a release callback.
func foreignRamp(t testing.TB, n int64, release func()) *tensor.Tensor {
	t.Helper()
	_, data := ramp(t, n)
	x, err := tensor.FromBuffer(tensor.Float32, tensor.Shape{n}, unsafe.Slice((*byte)(unsafe.Pointer(&data[0])), 4*n), release)
	require.NoError(t, err)
	return x
}

// pythonAnswer returns what Python TensorFlow computed.
func pythonAnswer(t testing.TB, name string) []float64 {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", "answers.json"))
	require.NoError(t, err)
	var answers map[string][]float64
	require.NoError(t, json.Unmarshal(data, &answers))
	require.Contains(t, answers, name)
	return answers[name]
}

func collectUntil(t testing.TB, condition func() bool) {
	t.Helper()
	require.Eventually(t, func() bool { runtime.GC(); return condition() }, patience, time.Millisecond)
}

// nothingNative waits until earlier tests have left nothing behind.
func nothingNative(t testing.TB) (none tf.Stats) {
	t.Helper()
	if tf.ReadStats() != none {
		collectUntil(t, func() bool { return tf.ReadStats() == none })
	}
	return none
}

// awaitStats allows for TensorFlow's threads, which can let go of an input late.
func awaitStats(t testing.TB, want tf.Stats) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) { assert.Equal(t, want, tf.ReadStats()) }, patience, time.Millisecond)
}

// settledStats waits for the counts to stop moving, since TensorFlow's threads
// can let go of a stored input just after a call has returned.
func settledStats() tf.Stats {
	for last := tf.ReadStats(); ; {
		time.Sleep(25 * time.Millisecond)
		now := tf.ReadStats()
		if now == last {
			return now
		}
		last = now
	}
}
