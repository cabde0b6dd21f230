//go:build python

package variant_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/internal/codectest"
	"github.com/tensorbridge/tensorbridge/tensor"
)

func runCodecScript(t *testing.T, args ...string) string {
	python := os.Getenv("TENSORBRIDGE_PYTHON")
	require.NotEmpty(t, python, "set TENSORBRIDGE_PYTHON to a Python that has TensorFlow")
	args = append([]string{"-B", "../scripts/make_codec_cases.py"}, args...)
	output, err := exec.CommandContext(t.Context(), python, args...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

func TestLiveTensorFlowAndGoReadEachOther(t *testing.T) {
	dir := t.TempDir()
	runCodecScript(t, "--out", dir, "--seed", "2", "--random", "300")
	lines, err := os.ReadFile(filepath.Join(dir, "written.jsonl"))
	require.NoError(t, err)
	cases := codectest.ReadCases(t, lines)
	requireWeRead(t, cases)

	var ours bytes.Buffer
	for _, c := range cases {
		c.Proto, err = tensor.MarshalProto(c.Value.Build(t))
		require.NoError(t, err, c.Name)
		require.NoError(t, json.NewEncoder(&ours).Encode(c))
	}
	path := filepath.Join(dir, "ours.jsonl")
	require.NoError(t, os.WriteFile(path, ours.Bytes(), 0o600))
	assert.Contains(t, runCodecScript(t, "--verify", path), fmt.Sprintf("verified %d\n", len(cases)))
}
