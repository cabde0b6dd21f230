// Package storage holds the memory behind tensors and the private counts that
// decide when foreign memory is released.
//
// An [Array] is a typed, shaped window on memory. On the Go heap it needs
// nothing more. On foreign memory it also points at a [Buffer], which counts
// one hold for each open Array and one for each use in progress, and runs its
// release when the count reaches zero. Code that touches an Array's memory
// brackets the access with [Array.Acquire] and [Array.Release], so a
// concurrent Close can delay the release but never pull memory from under it.
package storage

import (
	"fmt"
	"log/slog"
	"runtime"
	"sync/atomic"
)

// Buffer is the one owner of a piece of foreign memory.
type Buffer struct {
	// Native is the TensorFlow value behind an opaque tensor, else nil.
	Native any
	// Allocator is the tensor.Allocator that the memory came from, else nil.
	Allocator any

	holds   atomic.Int64
	revoked atomic.Bool
	scoped  bool
	size    int
	release func()
	cleanup runtime.Cleanup
	members []Array // see NewGroupBuffer
}

// NewBuffer returns a Buffer with one hold, which the caller drops when it has
// made its Arrays. If the Buffer becomes unreachable first, a cleanup runs
// release, so release must not refer to the Buffer or its Arrays. size is the
// memory that the collector cannot see, in bytes.
func NewBuffer(size int, release func()) *Buffer {
	b := &Buffer{size: size, release: release}
	b.holds.Store(1)
	b.cleanup = runtime.AddCleanup(b, releaseForgotten, forgotten{size, release})
	foreign.add(size)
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
func (b *Buffer) Revoke() {
	if b.revoked.CompareAndSwap(false, true) {
		b.Drop()
	}
}

// Hold adds a hold, for a caller that has one already.
func (b *Buffer) Hold() { b.holds.Add(1) }

// Drop gives up one hold. A panic in the release is logged, because whoever
// happens to drop last is rarely the code that could handle it.
func (b *Buffer) Drop() {
	logPanic(b.drop())
}

// HoldFor takes the holds of n Arrays at once, for a parser that filled in their
// Layouts itself in place of calling [Array.Init]. The caller must be holding b.
func (b *Buffer) HoldFor(n int) { b.holds.Add(int64(n)) }

// retain adds a hold, unless the memory is gone or revoked.
func (b *Buffer) retain() bool {
	for !b.revoked.Load() {
		n := b.holds.Load()
		if n == 0 {
			break
		}
		if b.holds.CompareAndSwap(n, n+1) {
			return true
		}
	}
	return false
}

func (b *Buffer) drop() error {
	if b.holds.Add(-1) != 0 {
		return nil
	}
	if b.members != nil {
		return CloseAll(b.members)
	}
	if !b.scoped {
		b.cleanup.Stop()
		runtime.KeepAlive(b) // Stop only works on a reachable object.
		foreign.remove(b.size)
	}
	return runRelease(b.release)
}

type forgotten struct {
	size    int
	release func()
}

var forgottenBuffers atomic.Int64

// Forgotten returns how many Buffers have been released by their cleanup.
func Forgotten() int64 { return forgottenBuffers.Load() }

func releaseForgotten(f forgotten) {
	forgottenBuffers.Add(1)
	foreign.remove(f.size)
	logPanic(runRelease(f.release))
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
