package checkpoint

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"syscall"
	"time"
)

// A writer stages its files in a folder, and holds a lock on a file in it, which the
// kernel drops when the writer dies. But some file systems do not show one machine's
// locks to another. So once it has the lock, the writer puts its kernel's boot ID in
// the file, and a folder without our own ID must also have lain untouched for a day.
const (
	stagingPattern = ".saving-"
	writerFile     = "writer"
	abandonedAfter = 24 * time.Hour
)

var stagingName = regexp.MustCompile(`^\.saving-\d+$`)

// bootID is empty where there is none.
var bootID = sync.OnceValue(func() []byte {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return id
})

// stage removes what dead writers left in parent, and makes a folder there that lasts until done.
func stage(parent string) (dir string, done func(), err error) {
	entries, _ := os.ReadDir(parent) // what stays behind is only a waste of space
	for _, entry := range entries {
		if path := filepath.Join(parent, entry.Name()); entry.IsDir() && stagingName.MatchString(entry.Name()) && isAbandoned(path) {
			removeStaging(path)
		}
	}
	if dir, err = os.MkdirTemp(parent, stagingPattern); err != nil {
		return "", nil, err
	}
	writer, err := os.Create(filepath.Join(dir, writerFile))
	if err != nil {
		return "", nil, errors.Join(err, os.Remove(dir))
	}
	if flock(writer, syscall.LOCK_EX) == nil {
		_, _ = writer.Write(bootID()) // without it, a dead writer's folder only stays longer
	}
	return dir, func() {
		_ = writer.Close() // first, since NFS cannot remove an open file's folder
		removeStaging(dir)
	}, nil
}

// removeStaging leaves the writer's file for last, so that what a kill here leaves is known for dead.
func removeStaging(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Name() != writerFile {
			_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
	_ = os.RemoveAll(dir)
}

func isAbandoned(dir string) bool {
	writer, err := os.OpenFile(filepath.Join(dir, writerFile), os.O_RDWR, 0)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist) && isStale(dir)
	}
	defer writer.Close()
	err = flock(writer, syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return false
	}
	id, _ := io.ReadAll(writer)
	return err == nil && len(id) > 0 && bytes.Equal(id, bootID()) || isStale(dir)
}

// isStale reports whether nothing in a folder has changed for abandonedAfter.
func isStale(dir string) bool {
	errRecent := errors.New("changed recently")
	return filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil && time.Since(info.ModTime()) < abandonedAfter {
			return errRecent
		}
		return err
	}) == nil
}

func flock(f *os.File, how int) error {
	for {
		if err := syscall.Flock(int(f.Fd()), how); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}
