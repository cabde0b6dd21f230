package checkpoint

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWritersThatShareNoMutexLeaveAWholeCheckpoint(t *testing.T) {
	const shard = ".data-00000-of-00001"
	dir := t.TempDir()
	var prefixes []string
	for range 8 { // each link to the folder stands in for a process
		link := filepath.Join(t.TempDir(), "link")
		require.NoError(t, os.Symlink(dir, link))
		prefixes = append(prefixes, filepath.Join(link, "weights"))
	}
	for round := range 100 {
		var writers sync.WaitGroup
		for _, prefix := range prefixes {
			writers.Go(func() {
				content := fmt.Append(nil, prefix, round)
				assert.NoError(t, Write(prefix, func(staged string) error {
					return errors.Join(os.WriteFile(staged+shard, content, 0o600), os.WriteFile(staged+indexSuffix, content, 0o600))
				}))
			})
		}
		writers.Wait()
		index, err := os.ReadFile(prefixes[0] + indexSuffix)
		require.NoError(t, err)
		data, err := os.ReadFile(prefixes[0] + shard)
		require.NoError(t, err)
		require.Equal(t, string(index), string(data), "round %d", round)
	}
}

func TestFailedRenameLeavesThePreviousCheckpointWhereThereAreNoLinks(t *testing.T) {
	const shard = ".data-00000-of-00001"
	hardLink = func(_, _ string) error { return errors.ErrUnsupported }
	defer func() { hardLink = os.Link }()
	prefix := filepath.Join(t.TempDir(), "weights")
	require.NoError(t, Write(prefix, func(staged string) error {
		return errors.Join(os.WriteFile(staged+shard, []byte("old"), 0o600), os.WriteFile(staged+indexSuffix, nil, 0o600))
	}))
	require.Error(t, Write(prefix, func(staged string) error { // no folder can be renamed over a file
		return errors.Join(os.WriteFile(staged+shard, []byte("new"), 0o600), os.Mkdir(staged+indexSuffix, 0o700))
	}))
	data, err := os.ReadFile(prefix + shard)
	require.NoError(t, err)
	assert.Equal(t, "old", string(data))
}
