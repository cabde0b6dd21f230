//go:build python

package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPythonGoesOnFromTheFinetunedModel(t *testing.T) {
	tuned := t.TempDir()
	_, err := finetune(t.Context(), untrained, tuned)
	require.NoError(t, err)

	var stderr strings.Builder
	cmd := exec.Command(os.Getenv("TENSORBRIDGE_PYTHON"), "check.py", tuned)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	require.NoError(t, err, "%s", &stderr)
	var python struct {
		Classes []int64
		Losses  []float32
	}
	require.NoError(t, json.Unmarshal(output, &python))
	assert.Equal(t, exclusiveOr.Label, python.Classes)
	assert.InEpsilonSlice(t, python.Losses, nextLosses(t, tuned), 1e-3)
}
