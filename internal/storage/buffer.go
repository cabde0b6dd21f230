package storage

import (
	"fmt"
	"log/slog"
	"sync/atomic"
)

// Buffer is the one owner of a piece of foreign memory.
type Buffer struct {
	// Native is the TensorFlow value behind an opaque tensor, else nil.
	Native any
	// Allocator is the tensor.Allocator that the memory came from, else nil.
	Allocator any

	holds   atomic.Int64
	loans   atomic.Int64 // lent Arrays that are not closed
	revoked atomic.Bool  // lent and scoped Arrays count as closed
	scoped  bool         // see NewScopedBuffer
	release func()
	watch   *watch  // nil for a scoped or group Buffer
	members []Array // see NewGroupBuffer
}

// NewBuffer returns a Buffer with one hold, which the caller drops when it has
// made its Arrays. If the Buffer becomes unreachable first, a cleanup runs
// release, so release must not refer to the Buffer or its Arrays. size is the
// memory that the collector cannot see, in bytes.
func NewBuffer(size int, release func()) *Buffer {
	b := &Buffer{release: release, watch: startWatch(size, release)}
	b.holds.Store(1)
	return b
}

// NewScopedBuffer returns a Buffer for memory that is lent to a callback. Its
// Arrays take no holds, and all of them end together at [Buffer.Revoke].
func NewScopedBuffer(release func()) *Buffer {
	b := &Buffer{scoped: true, release: release}
	b.holds.Store(1)
	return b
}

// Revoke ends a scoped Buffer. The release runs now, or when the last use in
// progress ends.
func (b *Buffer) Revoke() { logPanic(b.Recall()) }

// Lend turns the caller's hold into one that n Arrays share, which it may make
// later with [Array.InitLent]. The hold ends at [Buffer.Recall], or when the
// last of them is closed. Call it at most once.
func (b *Buffer) Lend(n int) { b.loans.Store(int64(n)) }

// Recall closes every lent Array at once. Arrays that were made from them have
// their own holds, and go on. The error is a release's panic.
func (b *Buffer) Recall() error {
	if b.revoked.Swap(true) {
		return nil
	}
	return b.drop()
}

// Hold adds a hold, for a caller that has one already.
func (b *Buffer) Hold() { b.holds.Add(1) }

// Drop gives up one hold. A panic in the release is logged, because whoever
// happens to drop last is rarely the code that could handle it.
func (b *Buffer) Drop() {
	if b.holds.Add(-1) == 0 {
		logPanic(b.free())
	}
}

// retain adds a hold, unless the memory is gone.
func (b *Buffer) retain() bool {
	for {
		n := b.holds.Load()
		if n == 0 {
			return false
		}
		if b.holds.CompareAndSwap(n, n+1) {
			return true
		}
	}
}

func (b *Buffer) drop() error {
	if b.holds.Add(-1) != 0 {
		return nil
	}
	return b.free()
}

func (b *Buffer) free() error {
	if b.members != nil {
		return CloseAll(b.members)
	}
	if w := b.watch; w != nil {
		b.watch = nil // A closed Array must not keep the next Buffer's watch alive.
		w.stop()
	}
	return runRelease(b.release)
}

func runRelease(release func()) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("release callback panicked: %v", r)
		}
	}()
	release()
	return nil
}

func logPanic(err error) {
	if err != nil {
		slog.Error("tensorbridge: releasing a tensor's memory", "error", err)
	}
}
