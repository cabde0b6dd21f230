package npy

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// chunkBytes is the size of the writes that carry padded strings.
const chunkBytes = 256 << 10

// Write writes t in .npy format, as numpy.save would. If t cannot be stored,
// nothing is written.
//
// Strings become NumPy's bytes, each padded with NULs to the longest. A string
// that ends in NUL is refused, since it would come back shorter.
func Write(w io.Writer, t *tensor.Tensor) error {
	h, err := describe(t)
	if err != nil {
		return fmt.Errorf("npy: write: %w", err)
	}
	if err := writeArray(w, h, t); err != nil {
		return fmt.Errorf("npy: write: %w", err)
	}
	return nil
}

// describe returns t's header, if t can be read and NumPy can hold it.
func describe(t *tensor.Tensor) (header, error) {
	array := (*storage.Array)(t)
	if err := array.Acquire(); err != nil {
		return header{}, err
	}
	defer array.Release()
	h, err := newHeader(t.DType(), t.Shape())
	if err != nil || h.dtype != tensor.String {
		return h, err
	}
	for i, s := range storage.Elements[string](array) {
		if strings.HasSuffix(s, "\x00") {
			return header{}, fmt.Errorf("string %d ends in a NUL byte, which NumPy's format would drop", i)
		}
		h.width = max(h.width, len(s))
	}
	return h, nil
}

func writeArray(w io.Writer, h header, t *tensor.Tensor) error {
	if _, err := w.Write(h.encode(0)); err != nil {
		return err
	}
	return writeElements(w, t, h.width)
}

func writeElements(w io.Writer, t *tensor.Tensor, width int) error {
	if t.DType() != tensor.String {
		return tensor.ViewBytes(t, func(data []byte) error {
			reserve(w, len(data))
			_, err := w.Write(data)
			return err
		})
	}
	return tensor.View(t, func(elements []string) error {
		perChunk := max(chunkBytes/width, 1)
		chunk := make([]byte, min(perChunk, len(elements))*width)
		for group := range slices.Chunk(elements, perChunk) {
			clear(chunk)
			for i, s := range group {
				copy(chunk[i*width:], s)
			}
			if _, err := w.Write(chunk[:len(group)*width]); err != nil {
				return err
			}
		}
		return nil
	})
}
