package tensormap

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/flat"
	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

var errUnnamedKey = errors.New("the key is not a scalar string")

// flatCodec converts between maps and one form of flat block.
type flatCodec struct {
	form flat.Form
	last *atomic.Pointer[keyList] // nil unless ForStream
}

var torchCodec = flatCodec{form: flat.Torch}

func init() { flat.AlignedMaps = flatCodec{form: flat.Aligned} }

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

const largePayload = 64 << 10

// Append appends the block of a map that Size has accepted.
func (c flatCodec) Append(dst []byte, m *Map) ([]byte, error) {
	start := len(dst)
	dst = flat.AppendCount(dst, len(m.entries)-m.erased)
	// Large payloads are copied last, on several cores. That allocates, which
	// AppendFlat promises not to, and only a queue's block is sure not to move.
	var large storage.Copies
	defer large.Finish()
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
		dst = c.form.AppendHeader(dst, start, &h)
		if at := len(dst); c.form == flat.Aligned && h.Payload >= largePayload && h.DType != tensor.String && h.Payload <= cap(dst)-at {
			dst = dst[:at+h.Payload]
			large.Add(dst[at:], value)
			continue
		}
		dst = flat.AppendPayload(dst, value)
		value.Release()
	}
	return dst, nil
}

// keyList is the keys of a parsed block, which differ, and the index on them.
type keyList struct {
	keys  []string
	slots []uint64
}

// ForStream returns a codec that remembers the last block's keys. A stream
// nearly always repeats them, and then none is copied or hashed.
func (c flatCodec) ForStream() flat.Codec[*Map] {
	c.last = new(atomic.Pointer[keyList])
	return c
}

// Parse returns a map on data. With an owner, the map owns its tensors.
func (c flatCodec) Parse(data []byte, owner *storage.Buffer) (*Map, error) {
	var r flat.Reader
	if err := r.Open(c.form, data); err != nil {
		return nil, err
	}
	m, n := New(), r.Len()
	m.entries = make([]entry, 0, n)
	known := c.recall(n) // nil once a key differs
	if known == nil {
		m.reindex(n)
	}
	values, holds := make([]storage.Array, n), 0
	for i := range values {
		l := values[i].Layout()
		if err := r.Next(l, owner); err != nil {
			return nil, err
		}
		if l.Buffer != nil {
			holds++
		}
		value := (*tensor.Tensor)(&values[i])
		if known != nil {
			if r.KeyIs(known.keys[i]) {
				m.entries = append(m.entries, entry{key: known.keys[i], named: true, value: value})
				continue
			}
			known = nil
			m.reindex(n)
		}
		m.add(entry{key: r.Key(), named: true, value: value})
	}
	if known != nil {
		m.slots = slices.Clone(known.slots)
	} else {
		c.remember(&m.table)
	}
	if owner != nil {
		m.own(values, holds, owner)
	}
	return m, nil
}

// own makes m the owner of values, of which holds are on owner.
func (m *Map) own(values []storage.Array, holds int, owner *storage.Buffer) {
	m.owned = values
	if holds > 0 {
		owner.HoldFor(holds)
		return
	}
	// No value needs the block, but it is the map's until Close all the same.
	m.owned = make([]storage.Array, 1)
	m.owned[0].Init(storage.Layout{Buffer: owner})
}

// recall returns the last block's keys, if there were n.
func (c flatCodec) recall(n int) *keyList {
	if c.last != nil {
		if last := c.last.Load(); last != nil && len(last.keys) == n {
			return last
		}
	}
	return nil
}

func (c flatCodec) remember(t *table) {
	if c.last == nil {
		return
	}
	last := &keyList{keys: make([]string, len(t.entries)), slots: slices.Clone(t.slots)}
	for i := range t.entries {
		last.keys[i] = t.entries[i].key
	}
	c.last.Store(last)
}
