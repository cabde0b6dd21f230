package flat

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/bits"
	"slices"
	"sync"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// These limits keep positions among the keys within 32 bits.
const (
	maxEntries  = 1 << 30
	maxKeyBytes = math.MaxInt32
)

// A reader gathers a block's lists in memory that it reuses, so that the
// Directory gets one allocation of the exact size.
type reader struct {
	Lists
	strings []storage.Array
	form    Form
	data    []byte
}

var idleReaders = sync.Pool{New: func() any { return new(reader) }}

// Read checks a whole block, and fills a zero Directory with its entries. On
// success it lends the caller's hold on owner, if any, to the values in the block.
// If the block has the same Lists as earlier, d shares those.
func (d *Directory) Read(f Form, data []byte, owner *storage.Buffer, earlier *Lists) error {
	r := idleReaders.Get().(*reader)
	defer r.recycle()
	r.form, r.data = f, data
	if err := r.readBlock(); err != nil {
		return err
	}
	d.fill(r, owner, earlier)
	return nil
}

// recycle empties r and returns it to the pool.
func (r *reader) recycle() {
	r.data, r.strings = nil, nil
	r.text, r.ends, r.records, r.kinds = emptied(r.text), emptied(r.ends), emptied(r.records), emptied(r.kinds)
	idleReaders.Put(r)
}

// emptied returns list with no elements. It keeps the capacity unless that is far
// more than the last block needed.
func emptied[T any](list []T) []T {
	const alwaysKept = 64 << 10
	if cap(list) > max(alwaysKept, 8*len(list)) {
		return nil
	}
	return list[:0]
}

func (r *reader) readBlock() error {
	if len(r.data) < CountSize {
		return r.keyError(0, r.truncated(0, "entry count", word))
	}
	count := wordAt(r.data, 0)
	end, err := r.readEntries(min(count, maxEntries))
	switch {
	case err != nil:
		return err
	case count > maxEntries:
		return r.keyError(end, fmt.Errorf("%d entries are over the limit of %d", count, maxEntries))
	case end == len(r.data):
		return nil
	case count == 0:
		return r.keyError(end, r.trailing(end))
	}
	return r.failed(len(r.records)-1, end, r.trailing(end))
}

// readEntries returns the offset after count entries.
func (r *reader) readEntries(count uint64) (int, error) {
	data, at, dialect := r.data, CountSize, &dialects[r.form]
	has := func(n uint64) bool { return n <= uint64(len(data)-at) }
	var (
		kind             []int64 // the last entry's, which the next one often shares
		kindAt, elements int
	)
	for i := range int(count) {
		if !has(word) {
			return 0, r.keyError(at, r.truncated(at, "key length", word))
		}
		length := wordAt(data, at)
		if at += word; !has(length) {
			return 0, r.keyError(at, r.truncated(at, "key", length))
		}
		if length > uint64(maxKeyBytes-len(r.text)) {
			return 0, r.keyError(at, fmt.Errorf("the keys are over the limit of %d bytes in all", maxKeyBytes))
		}
		r.text = append(r.text, data[at:at+int(length)]...)
		r.ends = append(r.ends, uint32(len(r.text)))

		if at += int(length); !has(1 + word) {
			return 0, r.failed(i, at, r.truncated(at, "dtype and rank", 1+word))
		}
		code, rank := data[at], wordAt(data, at+1)
		dtype := dialect.dtypes[code]
		if dtype == 0 {
			return 0, r.failed(i, at, r.form.unknownCode(code))
		}
		if rank > tensor.MaxRank {
			return 0, r.failed(i, at+1, fmt.Errorf("rank %d is over the limit of %d", rank, tensor.MaxRank))
		}

		if at += 1 + word; !has(rank * word) {
			return 0, r.failed(i, at, r.truncated(at, "shape", rank*word))
		}
		if dims := data[at : at+int(rank)*word]; !sameKind(kind, dtype, dims) {
			var err error
			kindAt = len(r.kinds)
			if elements, err = r.addKind(dtype, dims); err != nil {
				return 0, r.failed(i, at, err)
			}
			kind = r.kinds[kindAt:]
		}

		if at += int(rank) * word; !has(word) {
			return 0, r.failed(i, at, r.truncated(at, "data length", word))
		}
		if length = wordAt(data, at); !lengthFits(dtype, elements, length) {
			return 0, r.failed(i, at, fmt.Errorf("data length %d disagrees with %s%s", length, dtype, tensor.Shape(kind[kindDims:])))
		}
		at += word
		if at = min(at+r.form.padding(at), len(data)); !has(length) {
			return 0, r.failed(i, at, r.truncated(at, "data", length))
		}
		r.records = append(r.records, record{payloadAt: at, kindAt: kindAt})
		if dtype == tensor.String || dtype == tensor.Bool {
			if err := r.readPayload(i, data[at:at+int(length)]); err != nil {
				return 0, r.failed(i, at, err)
			}
		}
		at += int(length)
	}
	return at, nil
}

func wordAt(data []byte, at int) uint64 { return binary.LittleEndian.Uint64(data[at : at+word]) }

func sameKind(kind []int64, dtype tensor.DType, dims []byte) bool {
	if len(kind) != kindDims+len(dims)/word || kind[kindDType] != int64(dtype) {
		return false
	}
	for i, dim := range kind[kindDims:] {
		if wordAt(dims, i*word) != uint64(dim) {
			return false
		}
	}
	return true
}

func (r *reader) addKind(dtype tensor.DType, dims []byte) (elements int, err error) {
	at, rank := len(r.kinds), len(dims)/word
	r.kinds = append(r.kinds, int64(dtype), int64(rank), 0)
	for i := range rank {
		r.kinds = append(r.kinds, int64(wordAt(dims, i*word)))
	}
	elements, err = tensor.Shape(r.kinds[at+kindDims:]).NumElements()
	r.kinds[at+kindElements] = int64(elements)
	return elements, err
}

// lengthFits reports whether a payload of length bytes can hold the elements.
func lengthFits(dtype tensor.DType, elements int, length uint64) bool {
	if dtype == tensor.String {
		return uint64(elements) <= length/word
	}
	high, size := bits.Mul64(uint64(elements), uint64(dtype.Size()))
	return high == 0 && size == length
}

// readPayload checks entry i's bools, or copies its strings to Go memory.
func (r *reader) readPayload(i int, payload []byte) error {
	var l storage.Layout
	r.describe(i, &l)
	if tensor.DType(l.DType) == tensor.Bool {
		if r.form == Torch && !storage.AllBools(payload) { // the other form is always our own writing
			return errors.New("a bool is neither 0 nor 1")
		}
		return nil
	}
	texts, err := splitStrings(payload, l.Len)
	if err != nil {
		return err
	}
	l.Data, l.Shape = unsafe.Pointer(unsafe.SliceData(texts)), slices.Clone(l.Shape)
	r.records[i].payloadAt = ^len(r.strings)
	r.strings = append(r.strings, storage.Array{})
	r.strings[len(r.strings)-1].Init(l)
	return nil
}

func (r *reader) failed(entry, offset int, err error) error {
	return EntryError(r.Key(entry), offset, err)
}

// keyError describes an error at an offset where no key has been read. It names
// the previous entry's key.
func (r *reader) keyError(offset int, err error) error {
	if len(r.records) == 0 {
		return fmt.Errorf("at offset %d: %w", offset, err)
	}
	return fmt.Errorf("after %w", r.failed(len(r.records)-1, offset, err))
}

func (r *reader) truncated(offset int, field string, size uint64) error {
	return fmt.Errorf("the %s needs %d bytes and %d remain: %w", field, size, len(r.data)-offset, io.ErrUnexpectedEOF)
}

func (r *reader) trailing(offset int) error {
	return fmt.Errorf("%d trailing bytes follow the last of %d entries", len(r.data)-offset, len(r.records))
}

var errStringLengths = errors.New("the strings' lengths disagree with the data length")

// splitStrings copies out n strings, whose lengths the payload has room for.
func splitStrings(payload []byte, n int) ([]string, error) {
	texts, rest := make([]string, n), string(payload[n*word:])
	for i := range texts {
		length := wordAt(payload, i*word)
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
