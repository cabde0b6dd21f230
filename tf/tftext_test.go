//go:build tftext

package tf_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func TestTensorFlowTextOpsLoadAndRun(t *testing.T) {
	folder := os.Getenv("TENSORFLOW_TEXT")
	require.NotEmpty(t, folder, "set TENSORFLOW_TEXT to the folder of the tensorflow_text package")
	ops := filepath.Join(folder, "python", "ops")
	m := load(t, "tftext", tf.WithOpLibraries(filepath.Join(ops, "_normalize_ops.so"), filepath.Join(ops, "_whitespace_tokenizer_v2.so")))
	out := call(t, signature(t, m, ""), tf.Tensors{"x": tensor.Vector([]string{"Go  TENSOR Straße"})})
	assert.Equal(t, []string{"go", "tensor", "strasse"}, values[string](t, out["y"]))
}
