package tensormap

import (
	"hash/maphash"
	"iter"
	"math/bits"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/flat"
	"github.com/tensorbridge/tensorbridge/tensor"
)

const (
	// linearLimit is the most entries that are searched without an index.
	linearLimit = 8
	// absent is the position of a key that the table lacks.
	absent = -1
)

// entry is one key and its value. Keys are Go strings, so nothing that a caller
// does to a key tensor can reach them.
type entry struct {
	key   string         // the text of a named key, else what appendKey wrote
	value *tensor.Tensor // nil once erased
	named bool           // the key is a scalar string
}

// table keeps entries in insertion order and finds them by key. Reads may run
// concurrently.
type table struct {
	entries []entry // erased ones included
	erased  int
	// parsed is used in place of entries, from parsing until the first change.
	// Until then, other tables may share slots.
	parsed *flat.Directory
	// slots is an open-addressed index, at most half full, or nil for a small
	// table. The bits that number the slots hold an entry's position plus one,
	// and the bits above them are from its hash.
	slots []uint32
}

var seed = maphash.MakeSeed()

// positions counts the entries, erased ones included.
func (t *table) positions() int {
	if t.parsed != nil {
		return t.parsed.Len()
	}
	return len(t.entries)
}

func (t *table) len() int { return t.positions() - t.erased }

// valueAt returns nil for an erased or absent entry.
func (t *table) valueAt(i int) *tensor.Tensor {
	switch {
	case i == absent:
		return nil
	case t.parsed != nil:
		return (*tensor.Tensor)(t.parsed.Value(i))
	}
	return t.entries[i].value
}

// reserve makes room for n entries in an empty table.
func (t *table) reserve(n int) {
	t.entries = make([]entry, 0, n)
	t.reindex(n)
}

// find returns the position of the entry that has the key, or absent.
func (t *table) find(key string, named bool) int {
	if t.slots != nil {
		if _, _, i := t.probe(key, named); i != absent && !t.isErased(i) {
			return i
		}
		return absent
	}
	if t.parsed != nil && named {
		return t.parsed.Index(key)
	}
	for i := range t.entries {
		if t.hasKey(i, key, named) && !t.isErased(i) {
			return i
		}
	}
	return absent
}

func (t *table) isErased(i int) bool { return t.erased > 0 && t.entries[i].value == nil }

func (t *table) hasKey(i int, key string, named bool) bool {
	if t.parsed != nil {
		return named && t.parsed.Key(i) == key
	}
	return t.entries[i].key == key && t.entries[i].named == named
}

// probe returns the key's slot, the hash bits for it, and the position that the
// slot holds, which may be of an erased entry. It is absent if the slot is free.
func (t *table) probe(key string, named bool) (slot *uint32, tag uint32, i int) {
	hash, mask := maphash.String(seed, key), uint32(len(t.slots)-1)
	tag = uint32(hash>>32) &^ mask
	for at := uint32(hash); ; at++ {
		slot = &t.slots[at&mask]
		if i = int(*slot&mask) - 1; i == absent || *slot&^mask == tag && t.hasKey(i, key, named) {
			return slot, tag, i
		}
	}
}

// add appends e and returns nil, unless its key is taken. Then it changes
// nothing and returns the entry that has the key.
func (t *table) add(e entry) (taken *entry) {
	t.makeMutable()
	n := len(t.entries) + 1
	if n > linearLimit && 2*n > len(t.slots) {
		t.reindex(n)
	}
	if i := t.indexKey(e.key, e.named, n-1); i != absent {
		return &t.entries[i]
	}
	t.entries = append(t.entries, e)
	return nil
}

// indexKey records in the index that entry i has the key, and returns absent. If an
// earlier entry has the key, it returns that one's position instead.
func (t *table) indexKey(key string, named bool, i int) (earlier int) {
	if t.slots == nil {
		if earlier = t.find(key, named); earlier == i {
			return absent
		}
		return earlier
	}
	slot, tag, earlier := t.probe(key, named)
	if earlier != absent && !t.isErased(earlier) {
		return earlier
	}
	*slot = tag | uint32(i+1)
	return absent
}

// erase removes what find returned, in constant amortized time, and reports
// whether that was an entry.
func (t *table) erase(i int) bool {
	if i == absent {
		return false
	}
	t.makeMutable()
	t.entries[i].value = nil
	if t.erased++; 2*t.erased > len(t.entries) {
		t.replace(t.present())
	}
	return true
}

// makeMutable copies a parsed table into entries, before a change. Positions stay as they are.
func (t *table) makeMutable() {
	if t.parsed != nil {
		*t = table{entries: t.present(), slots: slices.Clone(t.slots)}
	}
}

// present returns a copy of the entries that are not erased.
func (t *table) present() []entry {
	kept := make([]entry, 0, t.len())
	for e := range t.each() {
		kept = append(kept, e)
	}
	return kept
}

// replace takes entries, whose keys differ, as the whole contents. It leaves the
// old slice alone, for any iteration that is walking it.
func (t *table) replace(entries []entry) {
	*t = table{entries: entries}
	t.reindex(len(entries))
}

// reindex builds an index with room for n entries.
func (t *table) reindex(n int) {
	if n <= linearLimit {
		t.slots = nil
		return
	}
	t.slots = make([]uint32, 1<<bits.Len(uint(2*n-1)))
	for i, e := range t.entries {
		if e.value != nil {
			t.indexKey(e.key, e.named, i)
		}
	}
}

// adopt makes d the contents of an empty table. Of equal keys the first is kept.
func (t *table) adopt(d *flat.Directory) {
	t.parsed = d
	t.reindex(d.Len())
	// In a small table, a key whose length and last byte are new is no duplicate.
	var endings uint64
	for i := range d.Len() {
		key := d.Key(i)
		if t.slots == nil && key != "" {
			ending := uint64(1) << (uint(len(key)+int(key[len(key)-1])) % 64)
			if endings&ending == 0 {
				endings |= ending
				continue
			}
		}
		if t.indexKey(key, true, i) != absent {
			all := t.present()
			*t = table{}
			for _, e := range all {
				t.add(e)
			}
			return
		}
	}
}

// each yields the entries that were present when it began and still are, so the
// loop may change the table.
func (t *table) each() iter.Seq[entry] {
	return func(yield func(entry) bool) {
		entries, parsed := t.entries, t.parsed
		for i := range t.positions() {
			var e entry
			var moved bool
			if parsed != nil {
				e, moved = entry{parsed.Key(i), (*tensor.Tensor)(parsed.Value(i)), true}, t.parsed != parsed
			} else {
				e, moved = entries[i], i >= len(t.entries) || &entries[i] != &t.entries[i]
			}
			if moved && e.value != nil {
				e.value = t.valueAt(t.find(e.key, e.named))
			}
			if e.value != nil && !yield(e) {
				return
			}
		}
	}
}
