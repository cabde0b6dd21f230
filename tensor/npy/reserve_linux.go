package npy

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// reserve asks the file system at once for the blocks of a large write to w, which
// is faster than page by page. Where that fails, the write still works or says why not.
func reserve(w io.Writer, size int) {
	const worthReserving = 1 << 20
	file, ok := w.(*os.File)
	if !ok || size < worthReserving {
		return
	}
	at, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return
	}
	raw, err := file.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) { _ = unix.Fallocate(int(fd), unix.FALLOC_FL_KEEP_SIZE, at, int64(size)) })
}
