package tensormap_test

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
)

const versionSize = 1<<20 + 100

// version is a flat form whose one value has every byte equal to n.
func version(n byte) []byte {
	return flatBytes(flatEntry{"v", 0, []int64{versionSize}, bytes.Repeat([]byte{n}, versionSize)})
}

func writeVersion(t *testing.T, n byte) string {
	dir, err := filepath.EvalSymlinks(t.TempDir()) // as /proc spells it
	require.NoError(t, err)
	path := filepath.Join(dir, "map.bin")
	require.NoError(t, os.WriteFile(path, version(n), 0o600))
	return path
}

func openValue(t *testing.T, path string) (*tensormap.Map, *tensor.Tensor) {
	m, err := tensormap.OpenFlat(path)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, m.Close()) })
	value, _ := m.Get("v")
	return m, value
}

func isMapped(t *testing.T, path string) bool {
	mappings, err := os.ReadFile("/proc/self/maps")
	require.NoError(t, err)
	return strings.Contains(string(mappings), path)
}

// Every other test here holds whether its file is mapped or read.
func TestAFileIsMappedWhereItCanBeLeased(t *testing.T) {
	path := writeVersion(t, 1)
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	var fs unix.Statfs_t
	require.NoError(t, unix.Statfs(path, &fs))
	usual := fs.Type == unix.EXT4_SUPER_MAGIC || fs.Type == unix.TMPFS_MAGIC || fs.Type == unix.OVERLAYFS_SUPER_MAGIC
	if _, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK); err != nil || !usual {
		t.Skip("the temporary folder is not on a usual file system that grants leases")
	}
	openValue(t, path)
	assert.True(t, isMapped(t, path))
}

func TestMoreFilesCanBeOpenThanTheProcessHasDescriptors(t *testing.T) {
	const descriptors = 128
	path := filepath.Join(t.TempDir(), "map.bin")
	require.NoError(t, os.WriteFile(path, flatBytes(flatEntry{"v", 0, nil, []byte{1}}), 0o600))
	var before syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &before))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: descriptors, Max: before.Max}))
	defer func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &before)) }()
	for range 2 * descriptors {
		_, value := openValue(t, path)
		require.Equal(t, 1, countOf(t, value, 1))
	}
}

func countOf(t *testing.T, value *tensor.Tensor, n byte) (count int) {
	assert.NoError(t, tensor.ViewBytes(value, func(b []byte) error {
		count = bytes.Count(b, []byte{n})
		return nil
	}))
	return count
}

func TestOpenedTensorsKeepTheirValuesWhateverHappensToTheFile(t *testing.T) {
	shell := func(script string) func(string) error {
		return func(path string) error { return exec.CommandContext(t.Context(), "sh", "-c", script, "sh", path).Run() }
	}
	for name, change := range map[string]func(path string) error{
		"rewritten here":        func(path string) error { return os.WriteFile(path, version(2), 0o600) },
		"truncated here":        func(path string) error { return os.Truncate(path, 0) },
		"rewritten elsewhere":   shell(`echo short > "$1"`),
		"overwritten elsewhere": shell(`head -c 500000 /dev/zero 1<> "$1"`),
	} {
		t.Run(name, func(t *testing.T) {
			path := writeVersion(t, 1)
			_, value := openValue(t, path)
			_, second := openValue(t, path)
			require.NoError(t, tensor.ViewBytes(value, func(b []byte) error { b[versionSize-1] = 9; return nil }))

			require.NoError(t, change(path))
			after, err := os.ReadFile(path)
			require.NoError(t, err)
			require.False(t, bytes.Equal(version(1), after))
			assert.Equal(t, versionSize-1, countOf(t, value, 1))
			assert.Equal(t, 1, countOf(t, value, 9))
			assert.Equal(t, versionSize, countOf(t, second, 1))
			assert.False(t, isMapped(t, path))
		})
	}
}

func TestAFileCanBeRewrittenFromInsideAViewOfIt(t *testing.T) {
	path := writeVersion(t, 1)
	_, value := openValue(t, path)
	require.NoError(t, tensor.ViewBytes(value, func(b []byte) error {
		require.NoError(t, os.WriteFile(path, nil, 0o600))
		assert.Equal(t, versionSize, bytes.Count(b, []byte{1}))
		return nil
	}))
}

func TestNoWriteToATensorIsLostWhileItsFileIsRewritten(t *testing.T) {
	for range 20 {
		path := writeVersion(t, 0)
		_, value := openValue(t, path)
		var rewritten atomic.Bool
		var writer sync.WaitGroup
		writer.Go(func() {
			assert.NoError(t, os.WriteFile(path, nil, 0o600))
			rewritten.Store(true)
		})
		var rounds byte
		for ; !rewritten.Load(); rounds++ {
			require.NoError(t, tensor.ViewBytes(value, func(b []byte) error {
				for i := 0; i < len(b); i += 4096 {
					b[i]++
				}
				return nil
			}))
		}
		writer.Wait()
		if rounds != 0 {
			require.Equal(t, versionSize/4096+1, countOf(t, value, rounds))
		}
	}
}

func TestAFileThatIsOpenForWritingIsReadInstead(t *testing.T) {
	path := writeVersion(t, 1)
	writer, err := os.OpenFile(path, os.O_WRONLY, 0)
	require.NoError(t, err)
	m, value := openValue(t, path)
	require.NoError(t, errors.Join(writer.Truncate(0), writer.Close()))
	assert.Equal(t, versionSize, countOf(t, value, 1))
	require.NoError(t, m.Close())
	_, err = tensor.Values[uint8](value)
	assert.ErrorIs(t, err, tensor.ErrClosed)
}

func TestARewriteIsNoticedByAProgramThatIgnoresSIGIO(t *testing.T) {
	path := writeVersion(t, 1)
	_, value := openValue(t, path)
	signal.Ignore(syscall.SIGIO)
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	assert.Equal(t, versionSize, countOf(t, value, 1))
}

func TestOpeningAndClosingDuringRewritesGivesSteadyValuesOrErrors(t *testing.T) {
	path := writeVersion(t, 0)
	var done atomic.Bool
	var readers sync.WaitGroup
	for range 2 {
		readers.Go(func() {
			for !done.Load() {
				m, err := tensormap.OpenFlat(path)
				if err != nil {
					continue // caught between truncation and the last write
				}
				value, _ := m.Get("v")
				first, err := value.Clone()
				assert.NoError(t, err)
				runtime.Gosched()
				assert.True(t, tensor.Equal(first, value))
				assert.NoError(t, m.Close())
			}
		})
	}
	for n := range byte(40) {
		assert.NoError(t, os.WriteFile(path, version(n), 0o600))
	}
	done.Store(true)
	readers.Wait()
}

func TestAForgottenMapGivesUpItsFile(t *testing.T) {
	path := writeVersion(t, 1)
	_, err := tensormap.OpenFlat(path)
	require.NoError(t, err)
	isOpen := func() bool {
		fds, _ := filepath.Glob("/proc/self/fd/*")
		for _, fd := range fds {
			if target, _ := os.Readlink(fd); target == path {
				return true
			}
		}
		return false
	}
	require.Eventually(t, func() bool { runtime.GC(); return !isOpen() }, time.Minute, time.Millisecond)
	assert.False(t, isMapped(t, path))
}
