package checkpoint

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/tensorbridge/tensorbridge/internal/errs"
)

// A checkpoint is an index and its data files, and no rename replaces them all
// at once. So while they are replaced, links under prefix+backupSuffix hold the
// earlier checkpoint, and a reader falls back on that if a writer died midway.
const (
	indexSuffix  = ".index"
	backupSuffix = ".tensorbridge-backup" // every save deletes it, so no user may want the name
)

var dataSuffix = regexp.MustCompile(`^\.data-\d{5}-of-\d{5}$`)

// locks keep this process's readers and writers of a prefix apart.
var locks [64]sync.RWMutex

func lockFor(prefix string) *sync.RWMutex {
	return &locks[crc32.ChecksumIEEE([]byte(prefix))%uint32(len(locks))]
}

func absolutePrefix(given string) (string, error) {
	prefix, err := filepath.Abs(strings.TrimSuffix(given, indexSuffix))
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(prefix); strings.HasSuffix(given, "/") || (err == nil && info.IsDir()) {
		return "", errs.Inputf(given, "this is a folder; pass the start of the files' names, such as %s", filepath.Join(given, "weights"))
	}
	return prefix, CheckReadable(given, prefix)
}

// CheckReadable refuses a prefix that TensorFlow takes for a pattern which does not match it.
func CheckReadable(given, prefix string) error {
	if strings.ContainsAny(prefix, `[\`) {
		return errs.Inputf(given, `TensorFlow cannot read variables from a path that holds [ or \; rename it`)
	}
	return nil
}

// dataFiles returns the suffixes of a checkpoint's data files.
func dataFiles(prefix string) (suffixes []string, err error) {
	entries, err := os.ReadDir(filepath.Dir(prefix))
	for _, entry := range entries {
		if suffix, ok := strings.CutPrefix(entry.Name(), filepath.Base(prefix)); ok && dataSuffix.MatchString(suffix) {
			suffixes = append(suffixes, suffix)
		}
	}
	return suffixes, err
}

// Write calls write with a temporary prefix, then moves its files to prefix.
func Write(prefix string, write func(staged string) error) error {
	prefix, err := absolutePrefix(prefix)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(prefix), 0o777); err != nil {
		return err
	}
	dir, done, err := stage(filepath.Dir(prefix))
	if err != nil {
		return err
	}
	defer done()
	staged := filepath.Join(dir, "checkpoint")
	if err := write(staged); err != nil {
		return err
	}
	files, err := dataFiles(staged)
	if err != nil {
		return err
	}
	files = append(files, indexSuffix) // last, because it makes the checkpoint
	for _, suffix := range files {
		if err := syncFile(staged + suffix); err != nil {
			return err
		}
	}
	lock := lockFor(prefix)
	lock.Lock()
	defer lock.Unlock()
	folder, err := os.Open(filepath.Dir(prefix))
	if err != nil {
		return err
	}
	defer folder.Close()
	// This keeps other processes' renames from between ours. Not every file system can.
	_ = flock(folder, syscall.LOCK_EX)
	defer func() { _ = flock(folder, syscall.LOCK_UN) }() // a forked child may hold the file too
	return publish(staged, prefix, files)
}

func syncFile(name string) error {
	f, err := os.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

func publish(staged, prefix string, files []string) error {
	old, err := dataFiles(prefix)
	if err != nil {
		return err
	}
	// If a backup is there, the last writer died, and only the backup is sure to be whole.
	_, err = os.Stat(prefix + backupSuffix + indexSuffix)
	ownsBackup := err != nil
	if ownsBackup {
		remove(prefix + backupSuffix)
		for _, suffix := range append(slices.Clone(old), indexSuffix) {
			err := backUp(prefix+suffix, prefix+backupSuffix+suffix, staged+backupSuffix)
			if errors.Is(err, fs.ErrNotExist) { // there is no checkpoint yet
				break
			}
			if err != nil {
				remove(prefix + backupSuffix)
				return err
			}
		}
	}
	for i, suffix := range files {
		if err := os.Rename(staged+suffix, prefix+suffix); err != nil {
			if ownsBackup {
				err = errors.Join(err, rollBack(prefix, files[:i], old))
			}
			return err
		}
	}
	_ = syncFile(filepath.Dir(prefix)) // not every file system can
	for _, suffix := range old {
		if !slices.Contains(files, suffix) {
			_ = os.Remove(prefix + suffix) // the index no longer names it
		}
	}
	remove(prefix + backupSuffix)
	return nil
}

// hardLink is a variable so that a test can stand in for a file system without links.
var hardLink = os.Link

// backUp links to a file, or else copies it by way of scratch, so that a backup is never partial.
func backUp(file, backup, scratch string) error {
	if hardLink(file, backup) == nil {
		return nil
	}
	from, err := os.Open(file)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.Create(scratch)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	if err := errors.Join(err, to.Sync(), to.Close()); err != nil {
		return err
	}
	return os.Rename(scratch, backup)
}

func rollBack(prefix string, moved, old []string) error {
	for _, suffix := range moved {
		if !slices.Contains(old, suffix) {
			_ = os.Remove(prefix + suffix) // no index names it
		} else if err := os.Rename(prefix+backupSuffix+suffix, prefix+suffix); err != nil {
			return err
		}
	}
	remove(prefix + backupSuffix)
	return nil
}

// remove does what it can: what stays behind is only a waste of space.
func remove(prefix string) {
	data, _ := dataFiles(prefix)
	for _, suffix := range append([]string{indexSuffix}, data...) {
		_ = os.Remove(prefix + suffix)
	}
}

// Read calls check, which must change nothing, and then apply, each with the
// prefix of a whole checkpoint. No Write in this process runs meanwhile.
func Read(prefix string, check, apply func(prefix string) error) error {
	prefix, err := absolutePrefix(prefix)
	if err != nil {
		return err
	}
	lock := lockFor(prefix)
	lock.RLock()
	defer lock.RUnlock()
	err = checkUnchanged(prefix, check)
	if errs.HasCode(err, errs.DataLoss, errs.OutOfRange) && checkUnchanged(prefix+backupSuffix, check) == nil {
		prefix, err = prefix+backupSuffix, nil
	}
	if err != nil {
		return err
	}
	return apply(prefix)
}

func checkUnchanged(prefix string, check func(prefix string) error) error {
	before, err := os.Stat(prefix + indexSuffix)
	if err != nil {
		return err
	}
	err = check(prefix)
	if after, statErr := os.Stat(prefix + indexSuffix); statErr != nil || !os.SameFile(before, after) {
		return fmt.Errorf("another process replaced %s while it was being read; try again", prefix+indexSuffix)
	}
	return err
}
