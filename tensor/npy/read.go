package npy

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math/bits"
	"os"
	"slices"
	"sync"
	"unicode/utf8"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// trustedBytes is the most that is allocated before the data is known to exist.
const trustedBytes = 1 << 20

// Read reads one array in .npy format into aligned Go memory, and reads nothing
// after it. If r is at its end, the error wraps [io.EOF].
//
// NumPy's bytes and str both become strings, the latter in UTF-8.
func Read(r io.Reader) (*tensor.Tensor, error) {
	t, err := read(r, 0)
	if err != nil {
		return nil, fmt.Errorf("npy: read: %w", err)
	}
	return t, nil
}

// ReadInto is [Read] into t, which must have the array's dtype and shape and cannot
// hold strings. It makes no garbage, which is most of the cost of reading a large
// array. If the data is cut short, t is partly overwritten.
func ReadInto(r io.Reader, t *tensor.Tensor) error {
	if err := tensor.ViewBytes(t, func(data []byte) error { return readInto(r, t, data) }); err != nil {
		return fmt.Errorf("npy: read: %w", err)
	}
	return nil
}

func readInto(r io.Reader, t *tensor.Tensor, data []byte) error {
	h, err := readHeader(r)
	if err != nil {
		return err
	}
	if h.dtype != t.DType() || !slices.Equal(h.shape, t.Shape()) {
		return fmt.Errorf("the array is %s%s, and the tensor is %s%s", h.dtype, h.shape, t.DType(), t.Shape())
	}
	err = readExpected(r, data)
	h.normalize(data) // even a part, so that t never holds a bool that Go cannot read
	if err != nil {
		return fmt.Errorf("the %d bytes of %s%s: %w", len(data), h.dtype, h.shape, err)
	}
	if h.fortran {
		copy(data, bytesToRowMajor(data, h.width, h.shape))
	}
	return nil
}

// normalize gives the elements the bytes that Go has for them.
func (h header) normalize(data []byte) {
	if h.bigEndian {
		swapBytes(data, h.wordSize())
	}
	if h.dtype == tensor.Bool {
		normalizeBools(data)
	}
}

// read reads an array from r, which is believed to hold at least known bytes.
func read(r io.Reader, known int64) (*tensor.Tensor, error) {
	h, err := readHeader(r)
	if err != nil {
		return nil, err
	}
	n, err := h.shape.NumElements()
	if err != nil {
		return nil, err
	}
	inMemory := h.width
	if h.dtype == tensor.String {
		inMemory += int(unsafe.Sizeof(""))
	}
	if err := storage.CheckAlloc(n, inMemory); err != nil {
		return nil, fmt.Errorf("%s%s is %w", h.dtype, h.shape, err)
	}
	data, err := readData(r, n*h.width, known)
	if err != nil {
		return nil, fmt.Errorf("the %d bytes of %s%s: %w", n*h.width, h.dtype, h.shape, err)
	}
	h.normalize(data)
	if h.dtype == tensor.String {
		return h.stringTensor(data)
	}
	if h.fortran {
		data = bytesToRowMajor(data, h.width, h.shape)
	}
	return tensor.FromBuffer(h.dtype, h.shape, data, nil)
}

// growth is the factor by which the buffer for a stream of unknown length grows.
const growth = 8

// readData reads size bytes. Memory grows only as fast as the input proves to
// be real, so a short file that claims gigabytes costs little.
func readData(r io.Reader, size int, known int64) ([]byte, error) {
	if seeker, ok := r.(io.Seeker); ok && size > trustedBytes {
		var err error
		if known, err = remaining(seeker); err != nil {
			return nil, err
		}
	}
	first := size
	for first > trustedBytes && int64(first) > known {
		first = (first + growth - 1) / growth
	}
	var data []byte
	for next := first; len(data) < size; next = int(min(int64(next)*growth, int64(size))) {
		grown := storage.AllocDirty(next)
		if err := readInParallel(r, grown[copy(grown, data):], known); err != nil {
			return nil, err
		}
		data = grown
	}
	return data, nil
}

// minReadPart is the least that is worth reading on another core.
const minReadPart = 4 << 20

// readInParallel is readExpected, on several cores if r is a file that has the bytes.
func readInParallel(r io.Reader, b []byte, known int64) error {
	file, ok := r.(*os.File)
	if !ok || len(b) < 2*minReadPart || known < int64(len(b)) {
		return readExpected(r, b)
	}
	end, err := file.Seek(int64(len(b)), io.SeekCurrent)
	if err != nil {
		return err
	}
	var failure sync.Once
	storage.Split(len(b), minReadPart, func(from, to int) {
		part := io.NewSectionReader(file, end-int64(len(b)-from), int64(to-from))
		if partErr := readExpected(part, b[from:to]); partErr != nil {
			failure.Do(func() { err = partErr })
		}
	})
	return err
}

// remaining returns the bytes after the current position, or 0 for a pipe.
func remaining(s io.Seeker) (int64, error) {
	at, err := s.Seek(0, io.SeekCurrent)
	if err != nil {
		return 0, nil
	}
	end, err := s.Seek(0, io.SeekEnd)
	if err != nil {
		return 0, nil
	}
	_, err = s.Seek(at, io.SeekStart)
	return end - at, err
}

// wordSize returns the size of the units that have a byte order.
func (h header) wordSize() int {
	switch {
	case h.unicode:
		return 4
	case h.dtype == tensor.Complex64 || h.dtype == tensor.Complex128:
		return h.width / 2
	default:
		return h.dtype.Size()
	}
}

func swapBytes(data []byte, wordSize int) {
	switch wordSize {
	case 2:
		words := storage.As[uint16](data)
		for i, w := range words {
			words[i] = bits.ReverseBytes16(w)
		}
	case 4:
		words := storage.As[uint32](data)
		for i, w := range words {
			words[i] = bits.ReverseBytes32(w)
		}
	case 8:
		words := storage.As[uint64](data)
		for i, w := range words {
			words[i] = bits.ReverseBytes64(w)
		}
	}
}

// normalizeBools makes every true byte 1. NumPy allows any nonzero byte, and
// Go and TensorFlow do not.
func normalizeBools(data []byte) {
	if bytes.Count(data, []byte{0})+bytes.Count(data, []byte{1}) == len(data) {
		return
	}
	for i, b := range data {
		data[i] = min(b, 1)
	}
}

// stringTensor takes over data. The strings are packed at its front, since none
// is longer than its stored form.
func (h header) stringTensor(data []byte) (*tensor.Tensor, error) {
	elements := make([]string, len(data)/h.width)
	packed := data[:0]
	for i := range elements {
		stored, start := trimPadding(data[i*h.width:][:h.width]), len(packed)
		if !h.unicode {
			packed = append(packed, stored...)
		} else {
			for _, r := range storage.As[rune](stored[:(len(stored)+3)&^3]) {
				if !utf8.ValidRune(r) {
					return nil, fmt.Errorf("string %d holds %#x, which is not a Unicode character", i, uint32(r))
				}
				packed = utf8.AppendRune(packed, r)
			}
		}
		if len(packed) > start {
			elements[i] = unsafe.String(&packed[start], len(packed)-start)
		}
	}
	if h.fortran && needsReorder(h.shape) {
		reordered := make([]string, len(elements))
		toRowMajor(reordered, elements, h.shape)
		elements = reordered
	}
	return tensor.FromSlice(elements, h.shape)
}

func trimPadding(b []byte) []byte {
	for len(b) >= 8 {
		if last := binary.LittleEndian.Uint64(b[len(b)-8:]); last != 0 {
			return b[:len(b)-bits.LeadingZeros64(last)/8]
		}
		b = b[:len(b)-8]
	}
	return bytes.TrimRight(b, "\x00")
}
