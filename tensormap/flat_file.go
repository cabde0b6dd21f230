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

// OpenFlat reads a file in the flat form into memory, and returns a map that owns
// its tensors as in [AdoptFlat]. Writing to them never changes the file, and
// changing the file never changes them.
//
// To map a file instead, pass your own mapping to AdoptFlat, as its example does.
func OpenFlat(path string) (*Map, error) {
	m, err := openFlat(path)
	if err != nil {
		return nil, fmt.Errorf("tensormap: open flat %q: %w", path, err)
	}
	return m, nil
}

func openFlat(path string) (*Map, error) {
	data, err := readRegularFile(path)
	if err != nil {
		return nil, err
	}
	return adoptFlat(data, 0, func() {}) // Go memory, so there is nothing to release
}

// readRegularFile is os.ReadFile, but refuses what could block, exhaust memory or
// give a mix of two versions of the file.
func readRegularFile(path string) ([]byte, error) {
	// Without O_NONBLOCK, opening a pipe would wait for its writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	before, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !before.Mode().IsRegular() {
		return nil, errors.New("not a regular file")
	}
	if err := storage.CheckAlloc(int(min(before.Size(), math.MaxInt)), 1); err != nil {
		return nil, err
	}
	data := storage.AllocDirty(int(before.Size()))
	if _, err := io.ReadFull(file, data); err != nil {
		return nil, err
	}
	after, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !after.ModTime().Equal(before.ModTime()) {
		return nil, errors.New("it was written to while it was being read")
	}
	return data, nil
}
