package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tf"
)

const testModels = "../../testdata/models/"

func TestOptimizeWritesAModelThatCanBeOptimizedAgain(t *testing.T) {
	first, second := filepath.Join(t.TempDir(), "first"), filepath.Join(t.TempDir(), "second")
	request := `{"inputs": {"x": [1, 2]}}`
	assert.Contains(t, succeed(t, request, "optimize", testModels+"affine", "-o", first, "--json", "-"), `"serving_default"`)
	succeed(t, "", "optimize", first, "-o", second)
	want := succeed(t, request, "run", testModels+"affine", "--json", "-")
	assert.Equal(t, want, succeed(t, request, "run", second, "--json", "-"))
	assert.Equal(t, want, succeed(t, request, "run", second, "--json", "-", "--optimize"))

	r := invoke("", "optimize", testModels+"affine", "-o", first)
	assert.NotZero(t, r.code)
	assert.Contains(t, r.stderr, "not empty")
	assert.Contains(t, invoke("", "optimize", testModels+"affine", "-o", "-").stderr, "needs --output DIR")
}

func TestOptimizeWritesNothingForABadSample(t *testing.T) {
	parent := t.TempDir()
	r := invoke(`{"inputs": {"x": [-1]}}`, "optimize", testModels+"batching", "-o", filepath.Join(parent, "out"), "-s", "asserted", "--json", "-")
	assert.Contains(t, r.stderr, "assertion failed")
	left, err := os.ReadDir(parent)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestProfileMakesUpInputsAndWritesEachForm(t *testing.T) {
	file := filepath.Join(t.TempDir(), "mlp.pprof")
	assert.Regexp(t, `(?s)As saved.*MatMul.*Optimized.*MatMul`, succeed(t, "", "profile", testModels+"mlp", "--optimize", "-o", file))
	assert.FileExists(t, file)

	var p tf.Profile
	require.NoError(t, json.Unmarshal([]byte(succeed(t, "", "profile", testModels+"mlp", "-o", "-")), &p))
	assert.Positive(t, p.Call)
	assert.NotEmpty(t, p.Nodes)
}
