package flat

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

var errTooLarge = errors.New("the total size overflows")

// Header is everything in an entry but its payload.
type Header struct {
	Key     string
	Shape   []int64
	Payload int // in bytes
	DType   tensor.DType
}

// Describe sets h to the header of an acquired Array.
func (h *Header) Describe(key string, a *storage.Array) {
	l := a.Layout()
	h.Key, h.Shape, h.DType = key, l.Shape, tensor.DType(l.DType)
	h.Payload = l.Len * h.DType.Size()
	if h.DType == tensor.String {
		h.Payload = l.Len*word + (*tensor.Tensor)(a).NumBytes()
	}
}

// End returns the offset after an entry that starts at offset, or an error if
// the form cannot hold the entry.
func (f Form) End(offset int, h *Header) (int, error) {
	if err := f.carries(h.DType); err != nil {
		return 0, EntryError(h.Key, offset, err)
	}
	payloadAt := offset + fixedHeader + len(h.Key) + word*len(h.Shape)
	payloadAt += f.padding(payloadAt)
	if payloadAt < 0 || h.Payload > math.MaxInt-payloadAt {
		return 0, EntryError(h.Key, offset, errTooLarge)
	}
	return payloadAt + h.Payload, nil
}

// AppendCount starts a block of n entries.
func AppendCount(dst []byte, n int) []byte { return appendWord(dst, n) }

// AppendHeader appends a header that [Form.End] has accepted, and its padding,
// to the block that starts at dst[start].
func (f Form) AppendHeader(dst []byte, start int, h *Header) []byte {
	dst = append(appendWord(dst, len(h.Key)), h.Key...)
	dst = append(dst, dialects[f].codes[byte(h.DType)])
	dst = appendWord(dst, len(h.Shape))
	for _, dim := range h.Shape {
		dst = appendWord(dst, dim)
	}
	dst = appendWord(dst, h.Payload)
	var zeros [storage.Alignment]byte
	return append(dst, zeros[:f.padding(len(dst)-start)]...)
}

// AppendPayload appends the elements of an acquired Array.
func AppendPayload(dst []byte, a *storage.Array) []byte {
	if dt := tensor.DType(a.Layout().DType); dt != tensor.String {
		return append(dst, a.Bytes(dt.Size())...)
	}
	texts := storage.Elements[string](a)
	for _, s := range texts {
		dst = appendWord(dst, len(s))
	}
	for _, s := range texts {
		dst = append(dst, s...)
	}
	return dst
}

func appendWord[T int | int64](dst []byte, v T) []byte {
	return binary.LittleEndian.AppendUint64(dst, uint64(v))
}
