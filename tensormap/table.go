package tensormap

import (
	"hash/maphash"
	"math/bits"

	"github.com/tensorbridge/tensorbridge/tensor"
)

// linearLimit is the most entries that are searched without an index.
const linearLimit = 8

// entry is one key and its value. Keys are Go strings, so nothing that a caller
// does to a key tensor can reach them.
type entry struct {
	key   string         // the text of a named key, else what appendKey wrote
	value *tensor.Tensor // nil once erased
	named bool           // the key is a scalar string
}

// table keeps entries in insertion order and finds them by key. Reads change
// nothing, so they may run concurrently.
type table struct {
	entries []entry // erased ones included
	erased  int
	// slots is an open-addressed index, at most half full, or nil for a small
	// table. A slot holds 32 bits of hash above an entry's position plus one.
	slots []uint64
}

var seed = maphash.MakeSeed()

// reserve makes room for n entries in an empty table.
func (t *table) reserve(n int) {
	t.entries = make([]entry, 0, n)
	t.reindex(n)
}

// find returns the entry that has the key, or nil.
func (t *table) find(key string, named bool) *entry {
	if t.slots == nil {
		for i := range t.entries {
			if e := &t.entries[i]; e.key == key && e.named == named && e.value != nil {
				return e
			}
		}
		return nil
	}
	if _, _, e := t.probe(key, named); e != nil && e.value != nil {
		return e
	}
	return nil
}

// probe returns the key's slot, the hash bits for it, and the entry that the
// slot points at, which may be erased. The entry is nil if the slot is free.
func (t *table) probe(key string, named bool) (slot *uint64, tag uint64, e *entry) {
	hash := maphash.String(seed, key)
	tag = hash >> 32 << 32
	for mask := uint64(len(t.slots) - 1); ; hash++ {
		slot = &t.slots[hash&mask]
		if *slot == 0 {
			return slot, tag, nil
		}
		if *slot>>32<<32 == tag {
			if e = &t.entries[uint32(*slot)-1]; e.key == key && e.named == named {
				return slot, tag, e
			}
		}
	}
}

// add appends e and returns nil, unless its key is taken. Then it changes
// nothing and returns the entry that has the key.
func (t *table) add(e entry) (taken *entry) {
	n := len(t.entries) + 1
	if n > linearLimit && 2*n > len(t.slots) {
		t.reindex(n)
	}
	if t.slots == nil {
		if taken = t.find(e.key, e.named); taken != nil {
			return taken
		}
	} else {
		slot, tag, old := t.probe(e.key, e.named)
		if old != nil && old.value != nil {
			return old
		}
		*slot = tag | uint64(n)
	}
	t.entries = append(t.entries, e)
	return nil
}

// erase removes what find returned, in constant amortized time, and reports
// whether that was an entry.
func (t *table) erase(e *entry) bool {
	if e == nil {
		return false
	}
	e.value = nil
	if t.erased++; 2*t.erased > len(t.entries) {
		t.replace(t.present())
	}
	return true
}

// present returns a copy of the entries that are not erased.
func (t *table) present() []entry {
	kept := make([]entry, 0, len(t.entries)-t.erased)
	for _, e := range t.entries {
		if e.value != nil {
			kept = append(kept, e)
		}
	}
	return kept
}

// replace takes entries, whose keys differ, as the whole contents. It leaves the
// old slice alone, for any iteration that is walking it.
func (t *table) replace(entries []entry) {
	t.entries, t.erased = entries, 0
	t.reindex(len(entries))
}

// reindex builds an index with room for n entries.
func (t *table) reindex(n int) {
	if n <= linearLimit {
		t.slots = nil
		return
	}
	t.slots = make([]uint64, 1<<bits.Len(uint(2*n-1)))
	for i, e := range t.entries {
		if e.value != nil {
			slot, tag, _ := t.probe(e.key, e.named)
			*slot = tag | uint64(i+1)
		}
	}
}

// each yields the entries that were present when it began and still are, so
// yield may change the table.
func (t *table) each(yield func(*entry) bool) {
	began := t.entries
	for i := range began {
		e := &began[i]
		if moved := i >= len(t.entries) || e != &t.entries[i]; moved && e.value != nil {
			e = t.find(e.key, e.named)
		}
		if e != nil && e.value != nil && !yield(e) {
			return
		}
	}
}
