package tensormap

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/flat"
	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

var errUnnamedKey = errors.New("the key is not a scalar string")

// flatCodec converts between maps and one form of flat block.
type flatCodec struct{ form flat.Form }

var torchCodec = flatCodec{flat.Torch}

func init() { flat.AlignedMaps = flatCodec{flat.Aligned} }

// acquire describes the entry in h and returns its value, which the caller releases.
func (e *entry) acquire(h *flat.Header) (*storage.Array, error) {
	if !e.named {
		return nil, errUnnamedKey
	}
	value := (*storage.Array)(e.value)
	if err := value.Acquire(); err != nil {
		return nil, err
	}
	h.Describe(e.key, value)
	return value, nil
}

// Size returns the size of m's block, or why it can have none.
func (c flatCodec) Size(m *Map) (int, error) {
	size, _, err := c.measure(m, nil)
	return size, err
}

// measure is Size, and also reports whether any of m's values lies in room.
func (c flatCodec) measure(m *Map, room []byte) (size int, overlaps bool, err error) {
	if err := m.usable(); err != nil {
		return 0, false, err
	}
	size = flat.CountSize
	var h flat.Header
	for i := range m.entries {
		e := &m.entries[i]
		if e.value == nil {
			continue
		}
		value, err := e.acquire(&h)
		if err != nil {
			return 0, false, fmt.Errorf("key %s at offset %d: %w", e.label(), size, err)
		}
		overlaps = overlaps || storage.Overlap(value.Layout().Data, h.Payload, unsafe.Pointer(unsafe.SliceData(room)), len(room))
		value.Release()
		if size, err = c.form.End(size, &h); err != nil {
			return 0, false, err
		}
	}
	return size, overlaps, nil
}

// Append appends the block of a map that Size has accepted.
func (c flatCodec) Append(dst []byte, m *Map) ([]byte, error) {
	start := len(dst)
	dst = flat.AppendCount(dst, len(m.entries)-m.erased)
	var h flat.Header
	for i := range m.entries {
		e := &m.entries[i]
		if e.value == nil {
			continue
		}
		value, err := e.acquire(&h)
		if err != nil {
			return nil, fmt.Errorf("key %s: %w", e.label(), err)
		}
		dst = flat.AppendPayload(c.form.AppendHeader(dst, start, &h), value)
		value.Release()
	}
	return dst, nil
}

// Parse returns a map on data. With an owner, the map owns its tensors.
func (c flatCodec) Parse(data []byte, owner *storage.Buffer) (*Map, error) {
	var r flat.Reader
	if err := r.Open(c.form, data); err != nil {
		return nil, err
	}
	m := New()
	m.reserve(r.Len())
	// The spare Array holds the block until Close, even if no value does.
	values := make([]storage.Array, r.Len()+1)
	if owner != nil {
		m.owned = values
		values[r.Len()].Init(storage.Layout{Buffer: owner})
	}
	for i := range r.Len() {
		key, err := r.Next(&values[i], owner)
		if err != nil {
			return nil, errors.Join(err, m.Close())
		}
		m.add(entry{key: key, named: true, value: (*tensor.Tensor)(&values[i])})
	}
	return m, nil
}
