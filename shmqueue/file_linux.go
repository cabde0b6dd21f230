package shmqueue

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/tensorbridge/tensorbridge/internal/storage"
)

// Open file description locks on single bytes of the segment's file show which
// peers are alive. The kernel drops them when the last descriptor and mapping
// go, so a peer that has lost its lock can no longer write.
const (
	// guardByte is locked exclusively to create, join, leave or remove the queue.
	guardByte = 0
	// openByte has a shared lock from each open Queue. With none, the file is stale.
	openByte = 1
	// peerBytes plus an id is locked by that peer for as long as it has the mapping.
	peerBytes = 2
)

const privateMode = 0o600

// file is an open segment.
type file struct {
	path   string
	fd     int
	memory []byte
}

// openFile opens a file that only this user can have written.
func openFile(path string, flags int) (*file, error) {
	fd, err := unix.Open(path, flags|unix.O_RDWR|unix.O_CLOEXEC|unix.O_NOFOLLOW|unix.O_NONBLOCK, privateMode)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	f := &file{path: path, fd: fd}
	if err := f.ensurePrivate(flags&unix.O_CREAT != 0); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

// ensurePrivate refuses a file that others can reach. When creating, it also adds
// the permissions that the umask took away.
func (f *file) ensurePrivate(creating bool) error {
	info, err := f.stat()
	if err != nil {
		return err
	}
	if info.Mode&unix.S_IFMT != unix.S_IFREG || info.Mode&0o077 != 0 || int(info.Uid) != os.Geteuid() {
		return fmt.Errorf("%s is not a file private to user %d (owner %d, mode %#o): %w",
			f.path, os.Geteuid(), info.Uid, info.Mode&^unix.S_IFMT, os.ErrPermission)
	}
	if creating && info.Mode&privateMode != privateMode {
		return os.NewSyscallError("fchmod", unix.Fchmod(f.fd, privateMode))
	}
	return nil
}

func (f *file) close() {
	if f.memory != nil {
		_ = unix.Munmap(f.memory)
	}
	// A child between fork and exec shares the description, and would keep its locks.
	_ = unix.FcntlFlock(uintptr(f.fd), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK})
	_ = unix.Close(f.fd)
}

func (f *file) stat() (info unix.Stat_t, err error) {
	err = unix.Fstat(f.fd, &info)
	return info, os.NewSyscallError("fstat", err)
}

// label returns as much of the label as the file has.
func (f *file) label() ([]byte, error) {
	label := make([]byte, labelSize)
	n, err := unix.Pread(f.fd, label, 0)
	return label[:max(n, 0)], os.NewSyscallError("pread", err)
}

// format labels an empty file and gives it all its memory now, because a page
// that tmpfs cannot supply later is a SIGBUS.
func (f *file) format(c Config) error {
	_, _, size := c.offsets()
	var fs unix.Statfs_t
	if err := unix.Fstatfs(f.fd, &fs); err != nil {
		return os.NewSyscallError("fstatfs", err)
	}
	// A tmpfs with no limit reports no blocks.
	if free := fs.Bavail * uint64(fs.Bsize); fs.Blocks > 0 && uint64(size) > free {
		return noRoom(size, fmt.Errorf("%d are free: %w", free, unix.ENOSPC))
	}
	if limit := storage.MaxAlloc(); int64(size) > limit {
		return fmt.Errorf("the queue needs %d bytes, and this machine has %d: %w", size, limit, unix.ENOMEM)
	}
	// The label goes first, so that sweep recognizes the file if Create is killed.
	if _, err := unix.Pwrite(f.fd, c.label(), 0); err != nil {
		return noRoom(size, err)
	}
	// A signal undoes a whole call, and Go sends many, so each call is short.
	const step = 4 << 20
	for at := 0; at < size; at += step {
		if err := retryInterrupted(func() error { return unix.Fallocate(f.fd, 0, int64(at), int64(min(step, size-at))) }); err != nil {
			return noRoom(size, err)
		}
	}
	return nil
}

func noRoom(size int, cause error) error {
	return fmt.Errorf("cannot reserve %d bytes in %s (lower MaxBytes, or enlarge it; in Docker, with --shm-size): %w", size, directory, cause)
}

func (f *file) mapAll(c Config) (memory []byte, err error) {
	_, _, size := c.offsets()
	f.memory, err = unix.Mmap(f.fd, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	return f.memory, os.NewSyscallError("mmap", err)
}

// lockByte runs one of fcntl's lock commands, and returns the lock's type afterwards.
func (f *file) lockByte(command int, kind int16, at int64) (int16, error) {
	lock := unix.Flock_t{Type: kind, Whence: io.SeekStart, Start: at, Len: 1}
	err := retryInterrupted(func() error { return unix.FcntlFlock(uintptr(f.fd), command, &lock) })
	return lock.Type, os.NewSyscallError("fcntl", err)
}

// tryLockByte reports false if another description has a conflicting lock.
func (f *file) tryLockByte(kind int16, at int64) (bool, error) {
	_, err := f.lockByte(unix.F_OFD_SETLK, kind, at)
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		return false, nil
	}
	return err == nil, err
}

func (f *file) unlockByte(at int64) { _, _ = f.lockByte(unix.F_OFD_SETLK, unix.F_UNLCK, at) }

// lockedByOthers reports whether another description has a lock on the byte. It says
// yes after an error, because a wrong no would free what a live peer is using.
func (f *file) lockedByOthers(at int64) bool {
	kind, err := f.lockByte(unix.F_OFD_GETLK, unix.F_WRLCK, at)
	return err != nil || kind != unix.F_UNLCK
}

// claim marks a peer as alive, unless another has its id.
func (f *file) claim(id uint32) (bool, error) {
	return f.tryLockByte(unix.F_WRLCK, peerBytes+int64(id))
}

func (f *file) claimed(id uint32) bool { return f.lockedByOthers(peerBytes + int64(id)) }

func retryInterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
