package flat

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"slices"
	"strings"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Reader parses a block. Another process may be able to change the bytes, so
// whatever a tensor's safety rests on is read once, then checked, then kept in
// Go memory.
type Reader struct {
	form   Form
	data   []byte
	offset int
	count  int
	keys   strings.Builder // every key so far, in one allocation
	dims   []int64         // every shape so far, likewise
}

// span is a checked entry, as it lies in the block.
type span struct {
	key, payload []byte
	elements     int
	dtype        tensor.DType
}

// Open checks the whole block before anything is allocated for it, and leaves
// r at the first entry.
func (r *Reader) Open(f Form, data []byte) error {
	*r = Reader{form: f, data: data}
	count, ok := r.word()
	if !ok {
		return fmt.Errorf("at offset 0: %w", r.truncated("entry count", word))
	}
	var (
		s              span
		scratch        [8]int64
		keyBytes, dims int
	)
	for range count {
		shape, err := r.scan(&s, scratch[:0])
		if err != nil {
			return err
		}
		keyBytes, dims = keyBytes+len(s.key), dims+len(shape)
	}
	if extra := len(data) - r.offset; extra > 0 {
		err := fmt.Errorf("%d trailing bytes follow the last of %d entries", extra, count)
		if count == 0 {
			return fmt.Errorf("at offset %d: %w", r.offset, err)
		}
		return EntryError(string(s.key), r.offset, err)
	}
	r.offset, r.count, r.dims = CountSize, int(count), make([]int64, 0, dims)
	r.keys.Grow(keyBytes)
	return nil
}

// Len returns the number of entries.
func (r *Reader) Len() int { return r.count }

// Next returns the next key, and sets up a on its payload, which owner keeps
// alive. Strings are copied to Go memory.
func (r *Reader) Next(a *storage.Array, owner *storage.Buffer) (string, error) {
	var s span
	shape, err := r.scan(&s, r.dims[len(r.dims):])
	if err != nil {
		return "", err
	}
	r.dims = shape[len(shape):]
	start := r.keys.Len()
	r.keys.Write(s.key)
	key := r.keys.String()[start:]

	l := storage.Layout{DType: int32(s.dtype), Shape: slices.Clip(shape), Len: s.elements, Capacity: s.elements, Buffer: owner}
	if s.dtype == tensor.String {
		texts, err := splitStrings(s.payload, s.elements)
		if err != nil {
			return "", EntryError(key, r.offset-len(s.payload), err)
		}
		l.Data, l.Buffer = unsafe.Pointer(unsafe.SliceData(texts)), nil
	} else if len(s.payload) > 0 {
		l.Data = unsafe.Pointer(&s.payload[0])
	}
	a.Init(l)
	return key, nil
}

// scan checks the entry at the offset and steps over it. Its dimensions are
// appended to shape.
func (r *Reader) scan(s *span, shape tensor.Shape) (tensor.Shape, error) {
	length, ok := r.word()
	if !ok {
		return nil, r.keyError(s, r.truncated("key length", word))
	}
	key, ok := r.take(length)
	if !ok {
		return nil, r.keyError(s, r.truncated("key", length))
	}
	s.key = key

	at := r.offset
	fixed, ok := r.take(1 + word)
	if !ok {
		return nil, s.failed(at, r.truncated("dtype and rank", 1+word))
	}
	code, rank := fixed[0], binary.LittleEndian.Uint64(fixed[1:])
	if s.dtype = dialects[r.form].dtypes[code]; s.dtype == 0 {
		return nil, s.failed(at, r.form.unknownCode(code))
	}
	if rank > tensor.MaxRank {
		return nil, s.failed(at+1, fmt.Errorf("rank %d is over the limit of %d", rank, tensor.MaxRank))
	}

	at = r.offset
	dims, ok := r.take(rank * word)
	if !ok {
		return nil, s.failed(at, r.truncated("shape", rank*word))
	}
	for ; len(dims) >= word; dims = dims[word:] {
		shape = append(shape, int64(binary.LittleEndian.Uint64(dims)))
	}
	var err error
	if s.elements, err = shape.NumElements(); err != nil {
		return nil, s.failed(at, err)
	}

	at = r.offset
	if length, ok = r.word(); !ok {
		return nil, s.failed(at, r.truncated("data length", word))
	}
	if !s.agrees(length) {
		return nil, s.failed(at, fmt.Errorf("data length %d disagrees with %s%s", length, s.dtype, shape.String()))
	}
	r.offset = min(r.offset+r.form.padding(r.offset), len(r.data))
	if s.payload, ok = r.take(length); !ok {
		return nil, s.failed(r.offset, r.truncated("data", length))
	}
	return shape, nil
}

// agrees reports whether a payload of length bytes can hold the elements.
func (s *span) agrees(length uint64) bool {
	if s.dtype == tensor.String {
		return uint64(s.elements) <= length/word
	}
	high, size := bits.Mul64(uint64(s.elements), uint64(s.dtype.Size()))
	return high == 0 && size == length
}

func (s *span) failed(offset int, err error) error { return EntryError(string(s.key), offset, err) }

// keyError places a key that cannot be read by the one before it.
func (r *Reader) keyError(previous *span, err error) error {
	if previous.dtype == 0 {
		return fmt.Errorf("at offset %d: %w", r.offset, err)
	}
	return fmt.Errorf("after %w", previous.failed(r.offset, err))
}

func (r *Reader) take(n uint64) ([]byte, bool) {
	rest := r.data[r.offset:]
	if n > uint64(len(rest)) {
		return nil, false
	}
	r.offset += int(n)
	return rest[:n], true
}

func (r *Reader) word() (uint64, bool) {
	rest := r.data[r.offset:]
	if len(rest) < word {
		return 0, false
	}
	r.offset += word
	return binary.LittleEndian.Uint64(rest), true
}

func (r *Reader) truncated(field string, size uint64) error {
	return fmt.Errorf("the %s needs %d bytes and %d remain: %w", field, size, len(r.data)-r.offset, io.ErrUnexpectedEOF)
}

var errStringLengths = errors.New("the strings' lengths disagree with the data length")

// splitStrings copies out n strings, whose lengths the payload has room for.
func splitStrings(payload []byte, n int) ([]string, error) {
	texts, rest := make([]string, n), string(payload[n*word:])
	for i := range texts {
		length := binary.LittleEndian.Uint64(payload[i*word:])
		if length > uint64(len(rest)) {
			return nil, errStringLengths
		}
		texts[i], rest = rest[:length], rest[length:]
	}
	if rest != "" {
		return nil, errStringLengths
	}
	return texts, nil
}
