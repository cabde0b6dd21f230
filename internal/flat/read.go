package flat

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/bits"
	"strings"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// trustedCount is the most entries that memory is allocated for on the word of
// the count alone.
const trustedCount = 4096

// Reader parses a block. Another process may be able to change the bytes, so
// whatever a tensor's safety rests on is read once, then checked, then kept in
// Go memory.
type Reader struct {
	form   Form
	data   []byte
	offset int
	count  int
	left   int // entries not yet scanned

	// The entry last scanned.
	keyAt, keyEnd, payloadAt int
	shape                    []int64
	elements                 int
	dtype                    tensor.DType

	// Keys and shapes share allocations.
	keys strings.Builder
	dims []int64 // unused room
}

// Open puts r at a block's first entry.
func (r *Reader) Open(f Form, data []byte) error {
	*r = Reader{form: f, data: data, offset: CountSize}
	if len(data) < CountSize {
		return r.keyError(0, r.truncated(0, "entry count", word))
	}
	count := binary.LittleEndian.Uint64(data)
	r.count = int(min(count, math.MaxInt))
	r.left = r.count
	if count == 0 && len(data) > CountSize {
		return r.keyError(CountSize, r.trailing())
	}
	if count > trustedCount {
		for trial := *r; trial.left > 0; {
			if err := trial.scan(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Len returns the number of entries.
func (r *Reader) Len() int { return r.count }

// Next reads an entry into a zero Layout. Its Buffer is owner if the elements lie
// in the block; strings are copied to Go memory. Call it exactly Len times.
func (r *Reader) Next(l *storage.Layout, owner *storage.Buffer) error {
	if err := r.scan(); err != nil {
		return err
	}
	l.DType, l.Shape, l.Len, l.Capacity = int32(r.dtype), r.shape, r.elements, r.elements
	payload := r.data[r.payloadAt:r.offset]
	if r.dtype == tensor.String {
		texts, err := splitStrings(payload, r.elements)
		if err != nil {
			return r.failed(r.payloadAt, err)
		}
		l.Data = unsafe.Pointer(unsafe.SliceData(texts))
		return nil
	}
	if r.dtype == tensor.Bool && r.form == Torch && !storage.AllBools(payload) { // the other form is always our own writing
		return r.failed(r.payloadAt, errors.New("a bool is neither 0 nor 1"))
	}
	if l.Buffer = owner; len(payload) > 0 {
		l.Data = unsafe.Pointer(&payload[0])
	}
	return nil
}

// KeyIs reports whether the entry that Next read has the key.
func (r *Reader) KeyIs(key string) bool { return string(r.key()) == key }

// Key returns a copy of the key of the entry that Next read.
func (r *Reader) Key() string {
	const usualKey = 8
	if r.keys.Cap() == 0 {
		r.keys.Grow(usualKey * (r.left + 1))
	}
	start := r.keys.Len()
	r.keys.Write(r.key())
	return r.keys.String()[start:]
}

func (r *Reader) key() []byte { return r.data[r.keyAt:r.keyEnd] }

// scan checks the entry at the offset and steps over it.
func (r *Reader) scan() error {
	data, at := r.data, r.offset
	has := func(n uint64) bool { return n <= uint64(len(data)-at) }

	if !has(word) {
		return r.keyError(at, r.truncated(at, "key length", word))
	}
	length := binary.LittleEndian.Uint64(data[at:])
	if at += word; !has(length) {
		return r.keyError(at, r.truncated(at, "key", length))
	}
	r.keyAt, r.keyEnd = at, at+int(length)

	if at += int(length); !has(1 + word) {
		return r.failed(at, r.truncated(at, "dtype and rank", 1+word))
	}
	code, rank := data[at], binary.LittleEndian.Uint64(data[at+1:])
	if r.dtype = dialects[r.form].dtypes[code]; r.dtype == 0 {
		return r.failed(at, r.form.unknownCode(code))
	}
	if rank > tensor.MaxRank {
		return r.failed(at+1, fmt.Errorf("rank %d is over the limit of %d", rank, tensor.MaxRank))
	}

	if at += 1 + word; !has(rank * word) {
		return r.failed(at, r.truncated(at, "shape", rank*word))
	}
	if dims := data[at : at+int(rank)*word]; !r.sameShape(dims) {
		if err := r.readShape(dims); err != nil {
			return r.failed(at, err)
		}
	}

	if at += int(rank) * word; !has(word) {
		return r.failed(at, r.truncated(at, "data length", word))
	}
	if length = binary.LittleEndian.Uint64(data[at:]); !r.agrees(length) {
		return r.failed(at, fmt.Errorf("data length %d disagrees with %s%s", length, r.dtype, tensor.Shape(r.shape)))
	}
	at += word
	if at = min(at+r.form.padding(at), len(data)); !has(length) {
		return r.failed(at, r.truncated(at, "data", length))
	}
	r.payloadAt, r.offset = at, at+int(length)
	if r.left--; r.left == 0 && r.offset < len(data) {
		return r.failed(r.offset, r.trailing())
	}
	return nil
}

// sameShape reports whether the last entry's shape will do for this one.
func (r *Reader) sameShape(dims []byte) bool {
	if len(dims) != word*len(r.shape) || r.left == r.count {
		return false
	}
	for i, dim := range r.shape {
		if binary.LittleEndian.Uint64(dims[i*word:]) != uint64(dim) {
			return false
		}
	}
	return true
}

func (r *Reader) readShape(dims []byte) (err error) {
	const batch = 64
	rank := len(dims) / word
	if rank > len(r.dims) {
		r.dims = make([]int64, max(rank, min(rank*min(r.left, batch), batch)))
	}
	r.shape, r.dims = r.dims[:rank:rank], r.dims[rank:]
	for i := range r.shape {
		r.shape[i] = int64(binary.LittleEndian.Uint64(dims[i*word:]))
	}
	r.elements, err = tensor.Shape(r.shape).NumElements()
	return err
}

// agrees reports whether a payload of length bytes can hold the elements.
func (r *Reader) agrees(length uint64) bool {
	if r.dtype == tensor.String {
		return uint64(r.elements) <= length/word
	}
	high, size := bits.Mul64(uint64(r.elements), uint64(r.dtype.Size()))
	return high == 0 && size == length
}

func (r *Reader) failed(offset int, err error) error { return EntryError(string(r.key()), offset, err) }

// keyError is for a place that has no key of its own. It names the one before.
func (r *Reader) keyError(offset int, err error) error {
	if r.left == r.count {
		return fmt.Errorf("at offset %d: %w", offset, err)
	}
	return fmt.Errorf("after %w", r.failed(offset, err))
}

func (r *Reader) truncated(offset int, field string, size uint64) error {
	return fmt.Errorf("the %s needs %d bytes and %d remain: %w", field, size, len(r.data)-offset, io.ErrUnexpectedEOF)
}

func (r *Reader) trailing() error {
	return fmt.Errorf("%d trailing bytes follow the last of %d entries", len(r.data)-r.offset, r.count)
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
