package checkpoint

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/tensorbridge/tensorbridge/internal/errs"
)

// WriteFolder has write fill a temporary folder, and then makes that dir, which must
// be new or empty. Readers know the folder by its file named last, which never
// appears before the others. A failure leaves nothing.
func WriteFolder(dir, last string, write func(staged string) error) error {
	if dir == "" {
		return errs.Inputf(dir, "the folder's name is empty")
	}
	path, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	if err := CheckNewFolder(path); err != nil {
		return err
	}
	// A folder that exists may be a mount point or someone's working folder, so it is filled, not replaced.
	existing := nearestExisting(path)
	staging, done, err := stage(existing)
	if err != nil {
		return err
	}
	defer done()
	if err := checkEmpty(path, func(name string) bool { return name == filepath.Base(staging) }); err != nil {
		return err // another writer is at work
	}
	staged := filepath.Join(staging, "folder")
	if err := os.Mkdir(staged, 0o777); err != nil {
		return err
	}
	if err := write(staged); err != nil {
		return err
	}
	if err := syncTree(staged); err != nil {
		return err
	}
	if existing == path {
		return moveEntries(staged, path, last)
	}
	return moveFolder(staged, path, existing)
}

func notEmpty(dir string) error {
	return errs.Inputf(dir, "the folder is not empty; name a new one, or remove it first")
}

// CheckNewFolder refuses a folder that WriteFolder would.
func CheckNewFolder(dir string) error { return checkEmpty(dir, stagingName.MatchString) }

func checkEmpty(dir string, ignore func(name string) bool) error {
	entries, err := os.ReadDir(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return !ignore(entry.Name()) }):
		return notEmpty(dir)
	}
	return err
}

func nearestExisting(path string) string {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, err := os.Lstat(path); err == nil {
			break
		}
	}
	return path
}

func syncTree(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if err := syncFile(path); err != nil && !entry.IsDir() { // not every file system can sync a folder
			return err
		}
		return nil
	})
}

func moveFolder(staged, dir, existing string) error {
	err := os.MkdirAll(filepath.Dir(dir), 0o777)
	if err == nil {
		err = os.Rename(staged, dir)
	}
	for parent := filepath.Dir(dir); parent != existing; parent = filepath.Dir(parent) {
		_ = syncFile(parent)
		if err != nil {
			_ = syscall.Rmdir(parent) // unless another has put something there
		}
	}
	_ = syncFile(existing)
	if errors.Is(err, fs.ErrExist) {
		return notEmpty(dir)
	}
	return err
}

func moveEntries(staged, dir, last string) error {
	entries, err := os.ReadDir(staged)
	if err != nil {
		return err
	}
	var names []string
	for _, entry := range entries {
		if entry.Name() != last {
			names = append(names, entry.Name())
		}
	}
	for i, name := range append(names, last) {
		if err := os.Rename(filepath.Join(staged, name), filepath.Join(dir, name)); err != nil {
			for _, moved := range names[:i] {
				err = errors.Join(err, os.RemoveAll(filepath.Join(dir, moved)))
			}
			return err
		}
	}
	_ = syncFile(dir)
	return nil
}
