package flat

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Here a value is given by its Layout, whose Array the caller has acquired. Only
// AppendPayload reads elements, apart from the lengths of strings.

var errTooLarge = errors.New("the total size overflows")

// PayloadSize returns the bytes that a value's elements take in a block.
func PayloadSize(l *storage.Layout) int {
	if l.DType != int32(tensor.String) {
		return l.Len * tensor.DType(l.DType).Size()
	}
	size := l.Len * word
	for _, s := range unsafe.Slice((*string)(l.Data), l.Len) {
		size += len(s)
	}
	return size
}

// payloadAt returns the offset of the payload of an entry that starts at offset.
func (f Form) payloadAt(offset int, key string, l *storage.Layout) int {
	offset += fixedHeader + len(key) + word*len(l.Shape)
	return offset + f.padding(offset)
}

// End returns the offset after an entry that starts at offset, or an error if
// the form cannot hold the entry.
func (f Form) End(offset int, key string, l *storage.Layout) (int, error) {
	if dt := tensor.DType(l.DType); !f.carries(dt) {
		return 0, EntryError(key, offset, f.unsupportedDTypeError(dt))
	}
	at, size := f.payloadAt(offset, key, l), PayloadSize(l)
	if at < 0 || size > math.MaxInt-at {
		return 0, EntryError(key, offset, errTooLarge)
	}
	return at + size, nil
}

// AppendCount starts a block of n entries.
func AppendCount(dst []byte, n int) []byte { return binary.LittleEndian.AppendUint64(dst, uint64(n)) }

// AppendHeader appends all but the payload of an entry that [Form.End] has
// accepted, to the block that starts at dst[start].
func (f Form) AppendHeader(dst []byte, start int, key string, l *storage.Layout) []byte {
	at, end := len(dst), start+f.payloadAt(len(dst)-start, key, l)
	dst = slices.Grow(dst, end-at)[:end]
	putWord(dst, at, len(key))
	at += word + copy(dst[at+word:], key)
	dst[at] = dialects[f].codes[byte(l.DType)]
	putWord(dst, at+1, len(l.Shape))
	at += 1 + word
	for _, dim := range l.Shape {
		putWord(dst, at, dim)
		at += word
	}
	putWord(dst, at, PayloadSize(l))
	if at += word; at < end {
		clear(dst[at:])
	}
	return dst
}

// AppendPayload appends the elements of an acquired Array.
func AppendPayload(dst []byte, a *storage.Array) []byte {
	if dt := tensor.DType(a.Layout().DType); dt != tensor.String {
		return append(dst, a.Bytes(dt.Size())...)
	}
	texts := storage.Elements[string](a)
	for _, s := range texts {
		dst = AppendCount(dst, len(s))
	}
	for _, s := range texts {
		dst = append(dst, s...)
	}
	return dst
}

func putWord[T int | int64](dst []byte, at int, v T) {
	binary.LittleEndian.PutUint64(dst[at:at+word], uint64(v))
}
