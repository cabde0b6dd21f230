//go:build python

package tf_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func TestCustomOpIsBuiltAndRunOnceItsLibraryIsLoaded(t *testing.T) {
	// The wheel has one op library of its own.
	dir, err := exec.Command(os.Getenv("TENSORBRIDGE_PYTHON"), "-c",
		`import importlib.util; print(importlib.util.find_spec("tensorflow").submodule_search_locations[0], end="")`).Output()
	require.NoError(t, err)
	require.NoError(t, tf.LoadOpLibrary(filepath.Join(string(dir), "lite/experimental/microfrontend/python/ops/_audio_microfrontend_op.so")))
	b := tf.NewBuilder()
	oneWindow := make([]int16, 400) // 25 ms of silence, for the default 32 channels
	features := b.Op("AudioMicrofrontend", nil, oneWindow)
	require.Equal(t, make([]uint16, 32), fetchAs[uint16](t, sessionOn(t, builtGraph(t, b)), nil, features.Name()))
}

func TestPythonReadsOurCheckpointsAndGraphs(t *testing.T) {
	dir := t.TempDir()
	m := load(t, "mlp")
	flattenMLP(t, m)
	require.NoError(t, m.Save(context.Background(), filepath.Join(dir, "model")))
	c := contextHolding(t, map[string]any{"layer/w": []float32{3, 4}, "word": "saved"})
	require.NoError(t, c.Save(context.Background(), filepath.Join(dir, "context")))

	b := tf.NewBuilder()
	b.Named("count").Op("Identity", nil, builtLoop(b, b.Placeholder("n", tensor.Int64, tensor.Shape{})))
	file, err := os.Create(filepath.Join(dir, "graph.pb"))
	require.NoError(t, err)
	defer file.Close()
	_, err = builtGraph(t, b).WriteTo(file)
	require.NoError(t, err)

	var stderr strings.Builder
	cmd := exec.Command(os.Getenv("TENSORBRIDGE_PYTHON"), filepath.Join("..", "scripts", "read_checkpoints.py"), dir, modelDir("mlp"))
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	require.NoError(t, err, "%s", &stderr)
	require.JSONEq(t, `{"keys": ["layer/w", "word"], "w": [3, 4], "word": "saved", "score": 0.5, "keras_kernel": 0, "count": 7}`, string(output))
}
