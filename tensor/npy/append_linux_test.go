package npy_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/npy"
)

// limitFiles makes writes fail past a file's first MiB, as on a full disk.
func limitFiles(t *testing.T) {
	var before syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: before.Max}))
	t.Cleanup(func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &before)) })
}

func TestAFailedAppendKeepsEarlierRowsAndOthersCanFollow(t *testing.T) {
	limitFiles(t)
	a, path := newAppender(t, tensor.String, nil)
	require.NoError(t, a.Append(tensor.Vector([]string{"ab", "cd"})))
	before := must(os.Stat(path)).Size()
	for _, tooMuch := range [][]string{slices.Repeat([]string{"xx"}, 1<<20), {strings.Repeat("x", 1<<20)}} {
		require.ErrorIs(t, a.Append(tensor.Vector(tooMuch)), syscall.EFBIG)
		assert.Equal(t, `string[2] ["ab" "cd"]`, reread(path).String())
		assert.Equal(t, before, must(os.Stat(path)).Size())
		assert.Len(t, must(os.ReadDir(filepath.Dir(path))), 1)
	}
	require.NoError(t, a.Append(tensor.Vector([]string{"efg"})))
	assert.Equal(t, `string[3] ["ab" "cd" "efg"]`, reread(path).String())
}

// That is why a process can be killed at any time.
func TestWideningNeverWritesToTheFileThatItReplaces(t *testing.T) {
	a, path := newAppender(t, tensor.String, nil)
	require.NoError(t, a.Append(tensor.Vector([]string{"ab", "cd"})))
	before := must(os.ReadFile(path))
	require.NoError(t, os.Link(path, path+".replaced"))
	require.NoError(t, a.Append(tensor.Vector([]string{"longer"})))
	assert.Equal(t, before, must(os.ReadFile(path+".replaced")))
}

func TestWideningKeepsTheFilesPlaceAndPermissions(t *testing.T) {
	target := create(t, "target.npy").Name()
	require.NoError(t, os.Chmod(target, 0o640))
	t.Chdir(t.TempDir())
	require.NoError(t, os.Symlink(target, "link.npy"))
	a := must(npy.NewAppender("link.npy", tensor.String, nil))
	defer a.Close()
	t.Chdir(t.TempDir())
	require.NoError(t, a.Append(tensor.Vector([]string{"long"})))
	assert.Equal(t, `string[1] ["long"]`, reread(target).String())
	assert.Equal(t, os.FileMode(0o640), must(os.Stat(target)).Mode())
}
