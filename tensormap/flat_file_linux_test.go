package tensormap_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensormap"
)

func TestOpenFlatDoesNotWaitForAPipesWriter(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	_, err := tensormap.OpenFlat(path)
	assert.ErrorContains(t, err, "not a regular file")
}

func TestOpenFlatRefusesAFileLargerThanMemory(t *testing.T) {
	path := filepath.Join(t.TempDir(), "sparse")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	require.NoError(t, os.Truncate(path, storage.MaxAlloc()+1))
	_, err := tensormap.OpenFlat(path)
	assert.ErrorContains(t, err, "too large")
}
