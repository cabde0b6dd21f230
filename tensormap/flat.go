package tensormap

import (
	"bufio"
	"fmt"
	"io"

	"github.com/tensorbridge/tensorbridge/internal/flat"
	"github.com/tensorbridge/tensorbridge/internal/storage"
)

// FlatSize returns the size of the map's flat form, which is the layout of
// graphlearn_torch's TensorMapSerializer. It is an error if a key is not a
// scalar string, or if torch lacks a value's dtype.
func FlatSize(m *Map) (int, error) {
	size, err := torchCodec.Size(m)
	if err != nil {
		return 0, fmt.Errorf("tensormap: flat size: %w", err)
	}
	return size, nil
}

// AppendFlat appends the map's flat form to dst, in the order of its entries.
// It allocates only if dst lacks room, if the map's own tensors lie in that
// room, or to make a parsed map's tensors on their first use. On error it returns dst.
func AppendFlat(dst []byte, m *Map) ([]byte, error) {
	out, err := appendFlat(dst, m)
	if err != nil {
		return dst, fmt.Errorf("tensormap: append flat: %w", err)
	}
	return out, nil
}

func appendFlat(dst []byte, m *Map) ([]byte, error) {
	size, overlaps, err := torchCodec.measure(m, dst[len(dst):cap(dst)])
	if err != nil {
		return nil, err
	}
	if overlaps || size > cap(dst)-len(dst) {
		dst = regrow(dst, size)
	}
	return torchCodec.Append(dst, m)
}

// regrow copies b to new memory with room for n more bytes, or for as many as
// it has, so that appending many maps takes linear time.
func regrow(b []byte, n int) []byte {
	return append(make([]byte, 0, len(b)+max(n, len(b))), b...)
}

// WriteFlat writes the map's flat form to w. It writes nothing if the map has
// no flat form. Large payloads go to w straight from their tensors.
func WriteFlat(w io.Writer, m *Map) error {
	if err := writeFlat(w, m); err != nil {
		return fmt.Errorf("tensormap: write flat: %w", err)
	}
	return nil
}

func writeFlat(w io.Writer, m *Map) error {
	const largestBuffer = 32 << 10
	size, err := torchCodec.Size(m)
	if err != nil {
		return err
	}
	// A bufio.Writer keeps its first error for Flush.
	out := bufio.NewWriterSize(w, min(size, largestBuffer))
	_, _ = out.Write(flat.AppendCount(out.AvailableBuffer(), m.len()))
	for e := range m.each() {
		if err := e.writeTo(out); err != nil {
			return err
		}
	}
	return out.Flush()
}

func (e entry) writeTo(out *bufio.Writer) error {
	if err := e.acquire(); err != nil {
		return fmt.Errorf("key %s: %w", e.label(), err)
	}
	value := (*storage.Array)(e.value)
	defer value.Release() // even if the writer panics
	_, _ = out.Write(flat.Torch.AppendHeader(out.AvailableBuffer(), 0, e.key, value.Layout()))
	_, err := out.Write(value.Bytes(e.value.DType().Size()))
	return err
}

// ParseFlat reads a flat form without copying: the tensors share data, which
// counts as Go memory. Of entries with the same key the first is kept, as in
// graphlearn_torch.
func ParseFlat(data []byte) (*Map, error) {
	m, err := torchCodec.Parse(data, nil)
	if err != nil {
		return nil, fmt.Errorf("tensormap: parse flat: %w", err)
	}
	return m, nil
}

// AdoptFlat is [ParseFlat] for memory that must be released. The map owns data,
// and release runs exactly once: when the map and every tensor that shares data
// is closed or collected, and no call or view is using it. On error, release
// does not run and data is still the caller's.
func AdoptFlat(data []byte, release func()) (*Map, error) {
	m, err := adoptFlat(data, len(data), release)
	if err != nil {
		return nil, fmt.Errorf("tensormap: adopt flat: %w", err)
	}
	return m, nil
}

// adoptFlat leaves data with the caller if it fails. foreignBytes is how much of
// data the collector cannot see.
func adoptFlat(data []byte, foreignBytes int, release func()) (*Map, error) {
	if release == nil {
		return torchCodec.Parse(data, nil)
	}
	adopted := false
	owner := storage.NewBuffer(foreignBytes, func() {
		if adopted {
			release()
		}
	})
	m, err := torchCodec.Parse(data, owner)
	if err != nil {
		owner.Drop()
		return nil, err
	}
	adopted = true
	return m, nil
}
