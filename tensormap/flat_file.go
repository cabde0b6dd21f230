package tensormap

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"syscall"

	"github.com/tensorbridge/tensorbridge/internal/storage"
)

// OpenFlat maps a file in the flat form into memory, and returns a map that owns
// the mapping as in [AdoptFlat]. Writing to its tensors never changes the file,
// and changing the file never changes them: whoever opens it for writing waits
// while the map copies it to memory of its own.
//
// That takes a Linux file lease. Where there is none to be had, such as for
// another user's file, on a network file system or with very many files mapped,
// the file is read instead.
func OpenFlat(path string) (*Map, error) {
	m, err := openFlat(path)
	if err != nil {
		return nil, fmt.Errorf("tensormap: open flat %q: %w", path, err)
	}
	return m, nil
}

func openFlat(path string) (*Map, error) {
	// Without O_NONBLOCK, opening a pipe would wait for its writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	b, mapped := mapFile(file)
	if !mapped {
		defer func() { _ = file.Close() }()
		if b, err = readFile(file); err != nil {
			return nil, err
		}
	}
	m, err := b.adopt()
	if err != nil {
		b.release()
	}
	return m, err
}

func readFile(file *os.File) (block, error) {
	info, err := file.Stat()
	if err != nil {
		return block{}, err
	}
	if !info.Mode().IsRegular() {
		return block{}, errors.New("not a regular file")
	}
	if err := storage.CheckAlloc(int(min(info.Size(), math.MaxInt)), 1); err != nil {
		return block{}, fmt.Errorf("it cannot be mapped safely, and is %w", err)
	}
	data := storage.AllocDirty(int(info.Size()))
	if _, err := io.ReadFull(file, data); err != nil {
		return block{}, err
	}
	if after, err := file.Stat(); err == nil && !after.ModTime().Equal(info.ModTime()) {
		return block{}, errors.New("it was written to while it was being read")
	}
	return block{data: data, release: func() {}}, nil
}
