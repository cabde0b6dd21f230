// Package expected gives the tests the answers that write_expected.py got from transformers.
package expected

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Read decodes a model's expected.json into answers, and returns the model's folder.
func Read(t *testing.T, model string, answers any) string {
	t.Helper()
	models := os.Getenv("TENSORBRIDGE_PRETRAINED")
	require.NotEmpty(t, models, "TENSORBRIDGE_PRETRAINED must name the folder of the models: see README.md")
	data, err := os.ReadFile(filepath.Join(models, model, "expected.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, answers))
	return filepath.Join(models, model)
}

// Tokens lists texts with the tokens that Python makes of them.
type Tokens []struct {
	Text string
	IDs  []int
}

// Check requires the same tokens of encode.
func (want Tokens) Check(t *testing.T, encode func(string) []int) {
	t.Helper()
	require.NotEmpty(t, want)
	for _, c := range want {
		assert.Equal(t, c.IDs, append([]int{}, encode(c.Text)...), "%.200q", c.Text)
	}
	t.Logf("compared the tokens of %d texts", len(want))
}
