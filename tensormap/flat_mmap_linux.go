package tensormap

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tensorbridge/tensorbridge/internal/storage"
)

// A mapping shows later changes to its file, and raises SIGBUS beyond the file's
// new end. So a file is mapped only under a read lease. The kernel then holds up
// anyone who would write to it, and sends us SIGIO. We move the contents to
// anonymous memory at the same addresses, and only then let the writer in.

const (
	// usePatience is the wait for views and calls in progress, which may be writing
	// to the pages. Those that outlast it go on reading the same values, but can lose
	// a write that falls between a part's last comparison and its replacement.
	usePatience = 2 * time.Second

	readWrite = unix.PROT_READ | unix.PROT_WRITE
)

type mapping struct {
	gate storage.Gate

	mu   sync.Mutex
	file *os.File // has the lease; nil once that is given up
	data []byte
}

// mapFile maps a file copy-on-write, because a View may write to any tensor. If
// it succeeds, the block owns the file.
func mapFile(file *os.File) (_ block, mapped bool) {
	if !seesEveryWriter(file) {
		return block{}, false
	}
	m := &mapping{file: file}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !leases.take(m) {
		return block{}, false
	}
	// Only now is the size settled. An empty file fails here too.
	info, err := file.Stat()
	if err == nil && info.Size() <= math.MaxInt {
		m.data, _ = unix.Mmap(int(file.Fd()), 0, int(info.Size()), readWrite, unix.MAP_PRIVATE|unix.MAP_NORESERVE)
	}
	if m.data == nil {
		m.endLease()
		return block{}, false
	}
	return block{data: m.data, release: m.release, gate: &m.gate}, true
}

// seesEveryWriter reports whether the file is on a local file system. Others may
// grant a lease that writers on another machine never break.
func seesEveryWriter(file *os.File) bool {
	const zfs = 0x2fc12fc1
	var fs unix.Statfs_t
	if unix.Fstatfs(int(file.Fd()), &fs) != nil {
		return false
	}
	switch uint32(fs.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, zfs,
		unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, unix.SQUASHFS_MAGIC, unix.EROFS_SUPER_MAGIC_V1:
		return true
	}
	return false
}

func (m *mapping) release() {
	m.mu.Lock()
	defer m.mu.Unlock()
	_ = unix.Munmap(m.data)
	if file := m.file; file != nil {
		m.endLease()
		_ = file.Close()
	}
}

// endLease reports false if the kernel had run out of patience and ended it already.
func (m *mapping) endLease() bool {
	_, err := unix.FcntlInt(m.file.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
	leases.forget(m)
	m.file = nil
	return err == nil
}

// detach parts the memory from the file. Failing that, it fails every later use.
func (m *mapping) detach() {
	m.gate.Shut(usePatience, func() error {
		m.mu.Lock()
		defer m.mu.Unlock()
		file := m.file
		if file == nil {
			return nil
		}
		defer func() { _ = file.Close() }()
		err := makeAnonymous(m.data)
		if inTime := m.endLease(); err == nil && !inTime {
			err = errors.New("the lease ran out")
		}
		if err != nil {
			return fmt.Errorf("the mapped file was changed before it could be copied: %w", err)
		}
		return nil
	})
}

// makeAnonymous replaces mapped pages with copies. Readers never notice.
func makeAnonymous(data []byte) (err error) {
	if err := storage.CheckAlloc(len(data), 1); err != nil {
		return err
	}
	copies, err := unix.MmapPtr(-1, 0, nil, uintptr(len(data)), readWrite, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return os.NewSyscallError("mmap", err)
	}
	moved := 0
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = errors.New("it was cut short")
		}
		if moved < len(data) {
			_ = unix.MunmapPtr(unsafe.Add(copies, moved), uintptr(len(data)-moved))
		}
	}()
	const step = 256 << 10
	for part := range slices.Chunk(data, step) {
		from, size := unsafe.Add(copies, moved), uintptr(len(part))
		// A view that has outlasted usePatience may be writing here. Stay behind it.
		for copied, steady := unsafe.Slice((*byte)(from), size), false; !steady; steady = bytes.Equal(copied, part) {
			copy(copied, part)
		}
		if _, err := unix.MremapPtr(from, size, unsafe.Pointer(&part[0]), size, unix.MREMAP_MAYMOVE|unix.MREMAP_FIXED); err != nil {
			return os.NewSyscallError("mremap", err)
		}
		moved += len(part)
	}
	return nil
}
