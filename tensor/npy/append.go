package npy

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/tensorbridge/tensorbridge/tensor"
)

// File is what an [Appender] writes to, such as the result of [os.Create].
type File interface {
	io.ReaderAt
	io.WriterAt
}

// Appender adds rows to a .npy file, and keeps none of them in memory. The file
// is complete after every Append, so there is nothing to flush or close but the
// file itself. An Appender is for one goroutine at a time.
type Appender struct {
	file      File
	header    header
	dataStart int64
	elements  int64
	broken    error // set when the stored rows are no longer as the header says
}

// NewAppender starts an array with no rows in f, which must be empty and open for
// reading too. Every row will have the given dtype and shape; an empty shape gives
// a vector.
func NewAppender(f File, dt tensor.DType, rowShape tensor.Shape) (*Appender, error) {
	h, err := newHeader(dt, slices.Concat(tensor.Shape{0}, rowShape))
	if err == nil {
		err = checkUnused(f)
	}
	if err != nil {
		return nil, fmt.Errorf("npy: new appender: %w", err)
	}
	widest := h
	widest.width = math.MaxInt
	a := &Appender{file: f, dataStart: int64(len(widest.encode(0)))}
	if err := a.setHeader(h); err != nil {
		return nil, fmt.Errorf("npy: new appender: %w", err)
	}
	return a, nil
}

// checkUnused keeps a new header from hiding the rows of an earlier run.
func checkUnused(f File) error {
	switch n, err := f.ReadAt(make([]byte, 1), 0); {
	case n > 0:
		return errors.New("the file is not empty, and an appender only starts new arrays")
	case !errors.Is(err, io.EOF):
		return fmt.Errorf("the file must be open for reading too: %w", err)
	}
	return nil
}

// Append adds the rows along the first axis of batch. A batch that is refused
// leaves the file as it was.
//
// A string longer than the file's padding makes Append rewrite the earlier rows,
// at twice the width or more so that this stays rare.
func (a *Appender) Append(batch *tensor.Tensor) error {
	if err := a.append(batch); err != nil {
		return fmt.Errorf("npy: append: %w", err)
	}
	return nil
}

func (a *Appender) append(batch *tensor.Tensor) error {
	if a.broken != nil {
		return a.broken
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
			return err
		}
	}
	added.width = a.header.width
	added.shape[0] += have.shape[0]
	end := a.dataStart + a.elements*int64(added.width)
	if err := writeElements(io.NewOffsetWriter(a.file, end), batch, added.width); err != nil {
		return err
	}
	if err := a.setHeader(added); err != nil {
		return err
	}
	a.elements += int64(batch.NumElements())
	return nil
}

func (a *Appender) setHeader(h header) error {
	if _, err := a.file.WriteAt(h.encode(int(a.dataStart)), 0); err != nil {
		return err
	}
	a.header = h
	return nil
}

// widen grows the file before it moves any string, so that a full disk harms
// none of them.
func (a *Appender) widen(width int) error {
	zeros := make([]byte, chunkBytes)
	end := a.dataStart + a.elements*int64(width)
	for at := a.dataStart + a.elements*int64(a.header.width); at < end; at += chunkBytes {
		if _, err := a.file.WriteAt(zeros[:min(chunkBytes, end-at)], at); err != nil {
			return err
		}
	}
	if err := a.respace(width); err != nil {
		a.broken = fmt.Errorf("the file was damaged while widening its strings: %w", err)
	}
	return a.broken
}

// respace pads the stored strings in place, last first, so that no write lands
// on a string that has yet to be read.
func (a *Appender) respace(width int) error {
	h := a.header
	perChunk := min(int64(max(chunkBytes/width, 1)), a.elements)
	narrow, wide := make([]byte, int(perChunk)*h.width), make([]byte, int(perChunk)*width)
	for end := a.elements; end > 0; end -= perChunk {
		start := max(end-perChunk, 0)
		count := int(end - start)
		stored := narrow[:count*h.width]
		if n, err := a.file.ReadAt(stored, a.dataStart+start*int64(h.width)); n < len(stored) {
			return err
		}
		for i := range count {
			copy(wide[i*width:], stored[i*h.width:][:h.width])
		}
		if _, err := a.file.WriteAt(wide[:count*width], a.dataStart+start*int64(width)); err != nil {
			return err
		}
	}
	h.width = width
	return a.setHeader(h)
}
