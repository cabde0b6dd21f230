//go:build python

package main

import (
	"bytes"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These run where the version of TensorFlow is pinned, as it is in CI.

func TestRawOpsAreThoseOfPython(t *testing.T) {
	var messages bytes.Buffer
	python := exec.CommandContext(t.Context(), os.Getenv("TENSORBRIDGE_PYTHON"), "../../../scripts/make_op_names.py")
	python.Stderr = &messages
	printed, err := python.Output()
	require.NoError(t, err, "TENSORBRIDGE_PYTHON must name a Python with TensorFlow\n%s", &messages)
	assert.Equal(t, string(printed), rawOps)
}

func TestGeneratedOpsAreCurrent(t *testing.T) {
	want, err := generate()
	require.NoError(t, err)
	t.Chdir("../..")
	names, err := filepath.Glob(generated)
	require.NoError(t, err)
	require.Equal(t, slices.Sorted(maps.Keys(want)), names, "run go generate ./ops")
	for name, code := range want {
		committed, err := os.ReadFile(name)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(code, committed), "%s is out of date: run go generate ./ops", name)
	}
}
