package tensormap

import (
	"errors"
	"fmt"
	"sync/atomic"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/flat"
	"github.com/tensorbridge/tensorbridge/internal/storage"
)

var errUnnamedKey = errors.New("the key is not a scalar string")

// flatCodec converts between maps and one form of flat block.
type flatCodec struct {
	form flat.Form
	last *atomic.Pointer[lastBlock] // nil unless ForStream
}

var torchCodec = flatCodec{form: flat.Torch}

func init() { flat.AlignedMaps = flatCodec{form: flat.Aligned} }

// acquire readies an entry to be written. The caller releases its value.
func (e entry) acquire() error {
	if !e.named {
		return errUnnamedKey
	}
	return (*storage.Array)(e.value).Acquire()
}

// canSkipAcquire reports whether acquire would do nothing. Unlike acquire, it is inlined.
func (e entry) canSkipAcquire() bool { return e.named && (*storage.Array)(e.value).Unowned() }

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
	for e := range m.each() {
		if !e.canSkipAcquire() {
			if err := e.acquire(); err != nil {
				return 0, false, fmt.Errorf("key %s at offset %d: %w", e.label(), size, err)
			}
		}
		value := (*storage.Array)(e.value)
		l := value.Layout()
		size, err = c.form.End(size, e.key, l)
		value.Release()
		if err != nil {
			return 0, false, err
		}
		overlaps = overlaps || storage.Overlap(unsafe.Pointer(unsafe.SliceData(room)), len(room), l.Data, l.Len*e.value.DType().Size())
	}
	return size, overlaps, nil
}

const largePayload = 64 << 10

// Append appends the block of a map that Size has accepted.
func (c flatCodec) Append(dst []byte, m *Map) ([]byte, error) {
	start := len(dst)
	dst = flat.AppendCount(dst, m.len())
	// For the queue, large payloads are copied last, on several cores. AppendFlat
	// cannot do that: it promises not to allocate, and its dst may be reallocated.
	var large flat.Copies
	defer large.Finish()
	for e := range m.each() {
		if !e.canSkipAcquire() {
			if err := e.acquire(); err != nil {
				return nil, fmt.Errorf("key %s: %w", e.label(), err)
			}
		}
		value := (*storage.Array)(e.value)
		l := value.Layout()
		dst = c.form.AppendHeader(dst, start, e.key, l)
		switch at, payload := len(dst), value.Bytes(e.value.DType().Size()); {
		case len(payload) == 0:
			dst = flat.AppendPayload(dst, value) // strings, if anything
		case len(payload) < largePayload || c.form != flat.Aligned || len(payload) > cap(dst)-at:
			dst = append(dst, payload...)
		default:
			dst = dst[:at+len(payload)]
			large.Add(dst[at:], payload, value)
			continue
		}
		value.Release()
	}
	return dst, nil
}

// lastBlock caches the lists and the index of the last block that had no duplicate keys.
type lastBlock struct {
	lists flat.Lists
	slots []uint32
}

var noLastBlock lastBlock

// ForStream returns a codec that remembers the last block. A stream nearly always
// repeats its keys, and then none is hashed. If it repeats its shapes too, the
// lists are not allocated again.
func (c flatCodec) ForStream() flat.Codec[*Map] {
	c.last = new(atomic.Pointer[lastBlock])
	c.last.Store(&noLastBlock)
	return c
}

// Parse returns a map on data. With an owner, the map owns its tensors, and on
// success it takes over the caller's hold.
func (c flatCodec) Parse(data []byte, owner *storage.Buffer) (*Map, error) {
	last := &noLastBlock
	if c.last != nil {
		last = c.last.Load()
	}
	both := new(struct {
		m Map
		d flat.Directory
	})
	m, d := &both.m, &both.d
	if err := d.Read(c.form, data, owner, &last.lists); err != nil {
		return nil, err
	}
	if owner != nil {
		m.owned = d
	}
	shared := d.Shares(&last.lists)
	if shared || d.Equal(&last.lists.Keys) {
		m.parsed, m.slots = d, last.slots
	} else {
		m.adopt(d)
	}
	if c.last != nil && !shared && m.parsed != nil {
		c.last.Store(&lastBlock{d.Lists, m.slots})
	}
	return m, nil
}
