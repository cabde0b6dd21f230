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
// It allocates only if dst lacks room, or if the map's own tensors lie in that
// room. On error it returns dst.
func AppendFlat(dst []byte, m *Map) ([]byte, error) {
	size, overlaps, err := torchCodec.measure(m, dst[len(dst):cap(dst)])
	out := dst
	if err == nil {
		if overlaps || size > cap(dst)-len(dst) {
			out = regrow(dst, size)
		}
		out, err = torchCodec.Append(out, m)
	}
	if err != nil {
		return dst, fmt.Errorf("tensormap: append flat: %w", err)
	}
	return out, nil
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
	_, _ = out.Write(flat.AppendCount(out.AvailableBuffer(), len(m.entries)-m.erased))
	var h flat.Header
	for i := range m.entries {
		e := &m.entries[i]
		if e.value == nil {
			continue
		}
		value, err := e.acquire(&h)
		if err != nil {
			return fmt.Errorf("key %s: %w", e.label(), err)
		}
		if err := writeEntry(out, &h, value); err != nil {
			return err
		}
	}
	return out.Flush()
}

// writeEntry writes and releases an acquired value, even if the writer panics.
func writeEntry(out *bufio.Writer, h *flat.Header, value *storage.Array) error {
	defer value.Release()
	_, _ = out.Write(flat.Torch.AppendHeader(out.AvailableBuffer(), 0, h))
	_, err := out.Write(value.Bytes(h.DType.Size()))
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
	m, err := adoptFlat(data, release)
	if err != nil {
		return nil, fmt.Errorf("tensormap: adopt flat: %w", err)
	}
	return m, nil
}

func adoptFlat(data []byte, release func()) (*Map, error) {
	if release == nil {
		return torchCodec.Parse(data, nil)
	}
	adopted := false
	owner := storage.NewBuffer(len(data), func() {
		if adopted {
			release()
		}
	})
	defer owner.Drop()
	m, err := torchCodec.Parse(data, owner)
	adopted = err == nil
	return m, err
}
