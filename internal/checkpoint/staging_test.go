package checkpoint

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const stalledPrefix = "TENSORBRIDGE_TEST_STALLED_PREFIX"

func writeFiles(staged string) error {
	return errors.Join(os.WriteFile(staged+".data-00000-of-00001", nil, 0o600), os.WriteFile(staged+indexSuffix, nil, 0o600))
}

func stagingFolders(t *testing.T, dir string) []string {
	folders, err := filepath.Glob(filepath.Join(dir, stagingPattern+"*"))
	require.NoError(t, err)
	return folders
}

func TestSaveRemovesAKilledWritersFolderAndSparesALiveOnes(t *testing.T) {
	if prefix := os.Getenv(stalledPrefix); prefix != "" {
		require.NoError(t, Write(prefix, func(staged string) error {
			fmt.Println(writeFiles(staged))
			_, err := os.Stdin.Read(make([]byte, 1))
			return err
		}))
		return
	}
	dir := t.TempDir()
	writer := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	writer.Env = append(os.Environ(), stalledPrefix+"="+filepath.Join(dir, "theirs"))
	_, inErr := writer.StdinPipe()
	out, outErr := writer.StdoutPipe()
	require.NoError(t, errors.Join(inErr, outErr, writer.Start()))
	_, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(t, err)

	theirs := stagingFolders(t, dir)
	require.Len(t, theirs, 1)
	require.NoError(t, Write(filepath.Join(dir, "ours"), writeFiles))
	require.Equal(t, theirs, stagingFolders(t, dir))

	require.NoError(t, writer.Process.Kill())
	require.Error(t, writer.Wait())
	require.NoError(t, Write(filepath.Join(dir, "ours"), writeFiles))
	assert.Empty(t, stagingFolders(t, dir))
}

func age(t *testing.T, dir string) {
	long := time.Now().Add(-2 * abandonedAfter)
	require.NoError(t, filepath.Walk(dir, func(path string, _ os.FileInfo, err error) error {
		return errors.Join(err, os.Chtimes(path, long, long))
	}))
}

func TestFolderWhoseLockProvesNothingIsKeptForADay(t *testing.T) {
	dir := t.TempDir()
	for name, file := range map[string]string{".saving-1": writerFile, ".saving-2": "checkpoint.index", ".saving-notes": "mine"} {
		require.NoError(t, os.Mkdir(filepath.Join(dir, name), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name, file), []byte("another machine"), 0o600))
	}
	slow, done, err := stage(dir)
	require.NoError(t, err)
	defer done()
	require.Len(t, stagingFolders(t, dir), 4)

	age(t, dir)
	require.NoError(t, Write(filepath.Join(dir, "weights"), writeFiles))
	assert.ElementsMatch(t, []string{slow, filepath.Join(dir, ".saving-notes")}, stagingFolders(t, dir))
}
