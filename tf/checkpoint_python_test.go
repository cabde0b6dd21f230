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
