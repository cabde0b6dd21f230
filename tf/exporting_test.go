package tf_test

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func exported(t testing.TB, m *tf.Model) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "models", "1")
	require.NoError(t, m.Export(context.Background(), dir))
	return dir
}

func namesIn(t testing.TB, dir string) []string {
	t.Helper()
	return filesBeside(t, filepath.Join(dir, "any"))
}

func TestExportHoldsThePresentVariablesAndTables(t *testing.T) {
	m := load(t, "stateful")
	x, data := ramp(t, 1024)
	call(t, signature(t, m, "put"), tf.Tensors{"x": x})
	call(t, signature(t, m, "put_string"), tf.Tensors{"x": tensor.Vector([]string{"kept"})})
	copied := loadFrom(t, exported(t, m))
	assert.Equal(t, m.Signatures(), copied.Signatures())
	assert.Equal(t, data, values[float32](t, call(t, signature(t, copied, "get"), nil)["y"]))
	assert.Equal(t, []string{"kept"}, values[string](t, call(t, signature(t, copied, "get_string"), nil)["y"]))
}

func TestExportStandsWithoutItsSource(t *testing.T) {
	source := scratchModel(t, "assets")
	blob := filepath.Join(t.TempDir(), "blob")
	require.NoError(t, os.WriteFile(blob, []byte("{}"), 0o600))
	require.NoError(t, os.Symlink(blob, filepath.Join(source, "config.json")))
	require.NoError(t, os.Remove(filepath.Join(source, "assets", "unused.txt")))
	dir := exported(t, loadFrom(t, source))
	require.NoError(t, os.RemoveAll(source))
	require.NoError(t, os.Remove(blob))

	assert.Equal(t, []string{"hello"}, values[string](t, answer(t, loadFrom(t, dir), nil)["y"]))
	config, err := os.ReadFile(filepath.Join(dir, "config.json"))
	require.NoError(t, err)
	assert.Equal(t, "{}", string(config))
}

func TestExportedMetaGraphIsASavedModel(t *testing.T) {
	m := loadFrom(t, exported(t, loadFrom(t, filepath.Join(modelDir("metagraph"), "model.meta"))))
	triple, err := m.Prepare([]string{"x"}, []string{"mul"}, nil)
	require.NoError(t, err)
	assert.Equal(t, []float32{6}, values[float32](t, call(t, triple, tf.Tensors{"x": tensor.Vector([]float32{2})})["mul"]))
}

func TestExportCarriesNoBarriers(t *testing.T) {
	m := compiled(t, func(b *tf.Builder) outputs {
		mean := b.Op("Mean", tf.Attrs{"keep_dims": true}, b.Placeholder("x", tensor.Float32, nil), 0)
		return outputs{"y": b.Op("Neg", nil, mean)}
	})
	file, err := os.ReadFile(filepath.Join(exported(t, m), "saved_model.pb"))
	require.NoError(t, err)
	assert.NotContains(t, string(file), "tensorbridge")
}

func TestFailedExportLeavesNothing(t *testing.T) {
	source, parent := scratchModel(t, "assets"), t.TempDir()
	m := loadFrom(t, source)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, m.Export(ended, filepath.Join(parent, "a")), context.Canceled)
	require.ErrorContains(t, m.Export(t.Context(), ""), "empty")
	require.ErrorContains(t, m.Export(t.Context(), source), "not empty")
	require.ErrorContains(t, m.Export(t.Context(), filepath.Join(source, "saved_model.pb")), "not a directory")
	require.ErrorContains(t, m.Export(t.Context(), filepath.Join(source, "assets", "inside")), "leads back")
	require.ErrorContains(t, load(t, "affine").Export(t.Context(), filepath.Join(parent, "a[1]")), "holds [")

	require.NoError(t, os.Remove(filepath.Join(source, "assets", "at_load.txt")))
	for _, dir := range []string{parent, filepath.Join(parent, "a", "b")} {
		require.ErrorContains(t, m.Export(t.Context(), dir), "at_load.txt")
	}
	require.NoError(t, m.Close())
	require.ErrorIs(t, m.Export(t.Context(), parent), tf.ErrModelClosed)
	require.Error(t, new(tf.Model).Export(t.Context(), parent))
	assert.Empty(t, namesIn(t, parent))
	assert.Equal(t, []string{"at_call.txt", "unused.txt"}, namesIn(t, filepath.Join(source, "assets")))
}

func TestOnlyOneOfSeveralExportsToAFolderSucceeds(t *testing.T) {
	m, parent := load(t, "affine"), t.TempDir()
	var all sync.WaitGroup
	var successes atomic.Int32
	for range 4 {
		all.Go(func() {
			if err := m.Export(t.Context(), filepath.Join(parent, "1")); err == nil {
				successes.Add(1)
			} else {
				assert.ErrorContains(t, err, "not empty")
			}
		})
	}
	all.Wait()
	assert.EqualValues(t, 1, successes.Load())
	assert.Equal(t, []string{"1"}, namesIn(t, parent))
	assert.Equal(t, []string{"saved_model.pb", "variables"}, namesIn(t, filepath.Join(parent, "1")))
}
