package flat

import (
	"bytes"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/storage"
)

// Directory lists the entries of a block that has been checked. Another process
// may be able to change the block, so whatever a tensor's safety rests on is read
// once, then checked, then kept here.
//
// An Array is large and full of pointers, and making one costs more than checking
// its entry. So the lists hold only numbers, which the collector skips, and Arrays
// are made from them a page at a time, when one is first asked for. After Read,
// any number of goroutines may use a Directory.
type Directory struct {
	Lists
	base      unsafe.Pointer // the block's first byte
	owner     *storage.Buffer
	firstPage page
	rest      *rest // nil for most small blocks
}

// rest holds what only a block with many entries or with strings needs.
type rest struct {
	pages   []page          // after the first
	strings []storage.Array // the values that Read copied to Go memory
}

// Lists is what a Directory knows of its entries. It never changes, and keeps
// neither the block nor its owner alive.
type Lists struct {
	Keys
	records []record
	kinds   []int64 // dtypes and shapes, each laid out as the kind constants say
}

type record struct {
	payloadAt int // an offset in the block, or for strings ^i, with i an index in rest.strings
	kindAt    int // an index in Lists.kinds
}

// A kind is a dtype and a shape. These are the offsets of its parts in Lists.kinds.
const (
	kindDType = iota
	kindRank
	kindElements
	kindDims
)

// A page points at the first of up to pageSize Arrays, once they are made.
type page = atomic.Pointer[storage.Array]

// pageSize Arrays just fit one of the allocator's size classes.
const pageSize = 448

// Keys is a list of keys.
type Keys struct {
	text []byte
	ends []uint32
}

// Len returns the number of keys.
func (k *Keys) Len() int { return len(k.ends) }

// Key returns key i.
func (k *Keys) Key(i int) string {
	var start uint32
	if i > 0 {
		start = k.ends[i-1]
	}
	key := k.text[start:k.ends[i]]
	return unsafe.String(unsafe.SliceData(key), len(key))
}

// Index returns the place of the first key that equals key, or -1. It looks at each in turn.
func (k *Keys) Index(key string) int {
	start := 0
	for i, end := range k.ends {
		// Keys of one length mostly differ at their ends.
		if n := int(end) - start; n == len(key) && (n == 0 || k.text[end-1] == key[n-1] && string(k.text[start:end]) == key) {
			return i
		}
		start = int(end)
	}
	return -1
}

// Equal reports whether the lists have the same keys in the same order.
func (k *Keys) Equal(other *Keys) bool {
	return bytes.Equal(k.text, other.text) && slices.Equal(k.ends, other.ends)
}

func (d *Directory) fill(r *reader, owner *storage.Buffer, earlier *Lists) {
	if earlier.Equal(&r.Keys) && slices.Equal(earlier.records, r.records) && slices.Equal(earlier.kinds, r.kinds) {
		d.Lists = *earlier
	} else {
		room := make([]int64, wordsIn(r.records)+wordsIn(r.kinds)+wordsIn(r.ends)+wordsIn(r.text))
		d.records, room = copyTo(room, r.records)
		d.kinds, room = copyTo(room, r.kinds)
		d.ends, room = copyTo(room, r.ends)
		d.text, _ = copyTo(room, r.text)
	}
	d.base, d.owner = unsafe.Pointer(&r.data[0]), owner
	if n := d.Len(); n > pageSize || r.strings != nil {
		d.rest = &rest{pages: make([]page, (n-1)/pageSize), strings: r.strings}
	}
	if owner != nil {
		owner.Lend(d.Len() - len(r.strings))
	}
}

// Shares reports whether Read reused the memory of ls for d.
func (d *Directory) Shares(ls *Lists) bool {
	return unsafe.SliceData(d.records) == unsafe.SliceData(ls.records)
}

func wordsIn[T any](list []T) int {
	return (len(list)*int(unsafe.Sizeof(list[0])) + word - 1) / word
}

// copyTo copies a list, whose type has no pointers, to the front of room.
func copyTo[T any](room []int64, list []T) (copied []T, left []int64) {
	copied = unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(room))), len(list))
	copy(copied, list)
	return copied, room[wordsIn(list):]
}

// Close closes every value of a Directory that has an owner, whether or not it
// has been made yet. The error is a release's panic.
func (d *Directory) Close() error {
	if d == nil {
		return nil
	}
	if d.rest != nil {
		_ = storage.CloseAll(d.rest.strings) // Go memory has no release to fail.
	}
	return d.owner.Recall()
}

// Value returns value i, which is the same Array every time.
func (d *Directory) Value(i int) *storage.Array {
	if at := d.records[i].payloadAt; at < 0 {
		return &d.rest.strings[^at]
	}
	p := &d.firstPage
	if i >= pageSize {
		p = &d.rest.pages[i/pageSize-1]
	}
	first := p.Load()
	if first == nil {
		p.CompareAndSwap(nil, d.makePage(i-i%pageSize))
		first = p.Load()
	}
	return &unsafe.Slice(first, i%pageSize+1)[i%pageSize]
}

func (d *Directory) makePage(start int) *storage.Array {
	arrays := make([]storage.Array, min(pageSize, len(d.records)-start))
	for i := range arrays {
		l := arrays[i].InitLent(d.owner)
		d.describe(start+i, l)
		if at := d.records[start+i].payloadAt; at >= 0 && l.Len > 0 {
			l.Data = unsafe.Add(d.base, at)
		}
	}
	return &arrays[0]
}

// describe gives l the dtype, shape and length of value i.
func (ls *Lists) describe(i int, l *storage.Layout) {
	kind := ls.kinds[ls.records[i].kindAt:]
	if end := kindDims + kind[kindRank]; end > kindDims {
		l.Shape = kind[kindDims:end:end]
	}
	l.DType, l.Len, l.Capacity = int32(kind[kindDType]), int(kind[kindElements]), int(kind[kindElements])
}
