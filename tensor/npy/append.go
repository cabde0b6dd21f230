package npy

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/tensorbridge/tensorbridge/tensor"
)

// Appender adds rows to a .npy file, and keeps none of them in memory. Whenever
// the process ends, the file holds the rows of every Append that has returned nil.
// An Appender is for one goroutine at a time.
type Appender struct {
	file      *os.File
	path      string // absolute, and through no link
	header    header
	dataStart int64
	elements  int64
}

// NewAppender starts an array with no rows at path, where there must be no file or
// an empty one. Every row will have the given dtype and shape; an empty shape gives
// a vector.
func NewAppender(path string, dt tensor.DType, rowShape tensor.Shape) (*Appender, error) {
	a := new(Appender)
	if err := a.start(path, dt, rowShape); err != nil {
		a.file.Close()
		return nil, fmt.Errorf("npy: new appender %q: %w", path, err)
	}
	return a, nil
}

func (a *Appender) start(path string, dt tensor.DType, rowShape tensor.Shape) (err error) {
	if a.header, err = newHeader(dt, slices.Concat(tensor.Shape{0}, rowShape)); err != nil {
		return err
	}
	widest := a.header
	widest.width = math.MaxInt
	a.dataStart = int64(len(widest.encode(0)))

	if a.file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666); err != nil {
		return err
	}
	switch info, err := a.file.Stat(); {
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return errors.New("it is not a regular file")
	case info.Size() > 0: // a new header would hide the rows of an earlier run
		return errors.New("the file is not empty, and an appender only starts new arrays")
	}
	if a.path, err = resolve(path); err != nil {
		return err
	}
	return a.writeHeader(a.file, a.header)
}

func resolve(path string) (string, error) {
	if filepath.Separator == '/' && !filepath.IsAbs(path) {
		dir, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = dir + "/" + path // Abs would cancel a link with a .. after it
	}
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// Close closes the file, and can be repeated.
func (a *Appender) Close() error {
	file := a.file
	if a.file = nil; file == nil {
		return nil
	}
	if err := file.Close(); err != nil {
		return fmt.Errorf("npy: close appender: %w", err)
	}
	return nil
}

// Append adds the rows along the first axis of batch. A batch that is refused
// leaves the file as it was.
//
// A string longer than the file's padding makes Append replace the file with a copy,
// at twice the width or more so that this stays rare.
func (a *Appender) Append(batch *tensor.Tensor) error {
	if err := a.append(batch); err != nil {
		return fmt.Errorf("npy: append: %w", err)
	}
	return nil
}

func (a *Appender) append(batch *tensor.Tensor) error {
	if a.file == nil {
		return tensor.ErrClosed
	}
	added, err := describe(batch)
	if err != nil {
		return err
	}
	have := a.header
	if added.dtype != have.dtype || len(added.shape) == 0 || !slices.Equal(added.shape[1:], have.shape[1:]) {
		return fmt.Errorf("the file has rows of %s%s, and a batch of %s%s does not", have.dtype, have.shape[1:], added.dtype, added.shape)
	}
	if added.shape[0] > math.MaxInt64-have.shape[0] {
		return errors.New("the number of rows overflows")
	}
	if added.width > have.width {
		if err := a.widen(max(added.width, 2*have.width)); err != nil {
			return fmt.Errorf("widen the stored strings: %w", err)
		}
	}
	added.width = a.header.width
	added.shape[0] += have.shape[0]
	end := a.dataStart + a.elements*int64(added.width)
	if err := writeElements(io.NewOffsetWriter(a.file, end), batch, added.width); err != nil {
		_ = a.file.Truncate(end) // The header counts none of this, and the disk may be full.
		return err
	}
	if err := a.writeHeader(a.file, added); err != nil {
		return err
	}
	a.header, a.elements = added, a.elements+int64(batch.NumElements())
	return nil
}

func (a *Appender) writeHeader(file *os.File, h header) error {
	_, err := file.WriteAt(h.encode(int(a.dataStart)), 0)
	return err
}

// widen replaces the file with a copy whose strings are padded to width. In place,
// there would be a time when the file matched neither width.
func (a *Appender) widen(width int) error {
	wider := a.header
	wider.width = width
	info, err := a.file.Stat()
	if err != nil {
		return err
	}
	wide, err := os.CreateTemp(filepath.Dir(a.path), ".widening-*")
	if err != nil {
		return err
	}
	defer os.Remove(wide.Name()) // fails once it is renamed
	// Some file systems have no permissions to keep.
	_ = wide.Chmod(info.Mode())
	if err := errors.Join(a.copyPadded(wide, wider), wide.Close()); err != nil {
		return err
	}
	return a.replaceFile(wide.Name(), wider)
}

// replaceFile renames the file at from, whose header is h, over the Appender's own.
// It reopens whichever is then at the path, even after an error.
func (a *Appender) replaceFile(from string, h header) (err error) {
	defer func() {
		file, openErr := os.OpenFile(a.path, os.O_RDWR, 0)
		a.file, err = file, errors.Join(err, openErr)
	}()
	// Windows cannot replace a file that is open.
	if err := a.file.Close(); err != nil {
		return err
	}
	if err := os.Rename(from, a.path); err != nil {
		return err
	}
	a.header = h
	return nil
}

func (a *Appender) copyPadded(to *os.File, h header) error {
	if err := a.writeHeader(to, h); err != nil {
		return err
	}
	narrow, wide := int64(a.header.width), int64(h.width)
	perChunk := min(max(chunkBytes/wide, 1), a.elements)
	stored, padded := make([]byte, perChunk*narrow), make([]byte, perChunk*wide)
	for start := int64(0); start < a.elements; start += perChunk {
		count := min(perChunk, a.elements-start)
		if _, err := a.file.ReadAt(stored[:count*narrow], a.dataStart+start*narrow); err != nil {
			return err
		}
		for i := range count {
			copy(padded[i*wide:], stored[i*narrow:][:narrow])
		}
		if _, err := to.WriteAt(padded[:count*wide], a.dataStart+start*wide); err != nil {
			return err
		}
	}
	return to.Sync()
}
