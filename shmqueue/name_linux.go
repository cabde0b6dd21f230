package shmqueue

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// A file's guard is the lock on its guardByte. The file is formatted, joined, left
// and removed only with the guard held, and whoever takes the guard must check that
// the path still leads to the file. A file is never formatted twice, because a
// closed Queue's messages may still map it.
const (
	directory = "/dev/shm"
	prefix    = directory + "/tensorbridge-queue-"
)

var (
	errInUse   = fmt.Errorf("another handle has it open: %w", fs.ErrExist)
	errNoQueue = fmt.Errorf("no process has it open: %w", fs.ErrNotExist)
)

func create(name string, c Config) (*peer, error) {
	sweep()
	for {
		f, size, err := openGuarded(prefix+name, unix.O_CREAT)
		if err != nil {
			return nil, err
		}
		if f.lockedByOthers(openByte) {
			f.close()
			return nil, errInUse
		}
		if size == 0 {
			return f.createQueue(c)
		}
		// The file is stale. Remove it, and start again with a new one.
		err = f.remove()
		f.close()
		if err != nil {
			return nil, err
		}
	}
}

// createQueue formats an empty file and joins it. On failure it removes and closes the file.
func (f *file) createQueue(c Config) (_ *peer, err error) {
	defer func() {
		if err != nil {
			err = errors.Join(err, f.remove())
			f.close()
		}
	}()
	if err := f.format(c); err != nil {
		return nil, err
	}
	return f.enter(c, true)
}

func open(name string) (*peer, error) {
	f, size, err := openGuarded(prefix+name, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errNoQueue
	}
	if err != nil {
		return nil, err
	}
	p, err := f.enterExisting(size)
	if err != nil {
		f.close()
	}
	return p, err
}

func (f *file) enterExisting(size int64) (*peer, error) {
	// An empty file's creator is about to take the guard, or died.
	if size == 0 && !f.lockedByOthers(openByte) || f.removeIfStale() {
		return nil, errNoQueue
	}
	label, err := f.label()
	if err != nil {
		return nil, err
	}
	c, err := parseLabel(label, size)
	if err != nil {
		return nil, err
	}
	return f.enter(c, false)
}

// openGuarded returns the file that has the path, with its guard held, and its size.
func openGuarded(path string, flags int) (*file, int64, error) {
	for {
		f, err := openFile(path, flags)
		if err != nil {
			return nil, 0, err
		}
		if _, err = f.lockByte(unix.F_OFD_SETLKW, unix.F_WRLCK, guardByte); err != nil {
			f.close()
			return nil, 0, err
		}
		if size, ok := f.isAtPath(); ok {
			return f, size, nil
		}
		f.close()
	}
}

// isAtPath reports whether the path still leads to this file, and the file's size.
func (f *file) isAtPath() (size int64, ok bool) {
	var atPath unix.Stat_t
	own, err := f.stat()
	return own.Size, err == nil && unix.Lstat(f.path, &atPath) == nil && atPath.Ino == own.Ino && atPath.Dev == own.Dev
}

// enter joins the queue and, if that works, gives up the guard.
func (f *file) enter(c Config, fresh bool) (*peer, error) {
	p, err := join(f, c, fresh)
	if err != nil {
		return nil, err
	}
	if _, err := f.lockByte(unix.F_OFD_SETLK, unix.F_RDLCK, openByte); err != nil {
		return nil, err
	}
	f.unlockByte(guardByte)
	return p, nil
}

// leave marks this handle closed, and removes the file if no other has it open.
func (f *file) leave() (last bool, err error) {
	if _, err := f.lockByte(unix.F_OFD_SETLKW, unix.F_WRLCK, guardByte); err != nil {
		return false, err
	}
	defer f.unlockByte(guardByte)
	f.unlockByte(openByte)
	if f.lockedByOthers(openByte) {
		return false, nil
	}
	return true, f.remove()
}

// remove unlinks the file, but not a newer one at its path. It needs the guard.
func (f *file) remove() error {
	if _, ok := f.isAtPath(); !ok {
		return nil
	}
	return os.Remove(f.path)
}

// removeIfStale reports whether the file is a queue that nobody has open. It
// needs the guard.
func (f *file) removeIfStale() bool {
	if label, err := f.label(); err != nil || !hasMagic(label) || f.lockedByOthers(openByte) {
		return false
	}
	_ = f.remove() // Create reports it, if the name is ever wanted.
	return true
}

// sweep frees the memory of this user's stale queues, whose names may never be used again.
func sweep() {
	paths, _ := filepath.Glob(prefix + "*")
	for _, path := range paths {
		f, err := openFile(path, 0)
		if err != nil {
			continue
		}
		if guarded, _ := f.tryLockByte(unix.F_WRLCK, guardByte); guarded {
			f.removeIfStale()
		}
		f.close()
	}
}
