package cbridge

import (
	"runtime"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/storage"
)

const (
	minArena = 4 << 10
	// maxArena bounds what an idle Frame keeps. Larger copies go to malloc.
	maxArena = 4 << 20
)

// arena hands out aligned, pinned Go memory, and reuses it after reset.
type arena struct {
	pinner runtime.Pinner
	chunk  []byte
	used   int // of chunk; 0 while it is not pinned
	total  int // handed out since the last reset
}

// take returns size bytes that are not zeroed. Even for 0 the address is valid.
func (a *arena) take(size int) unsafe.Pointer {
	size = max(storage.Alignment, (size+storage.Alignment-1)&^(storage.Alignment-1))
	a.total += size
	if a.used+size > len(a.chunk) {
		a.chunk, a.used = storage.Alloc(max(minArena, size, min(2*a.total, maxArena))), 0
	}
	if a.used == 0 {
		a.pinner.Pin(&a.chunk[0])
	}
	p := unsafe.Pointer(&a.chunk[a.used])
	a.used += size
	return p
}

func (a *arena) reset() {
	a.pinner.Unpin()
	a.used, a.total = 0, 0
}

// takeZeroed returns n zero Ts. No Go pointer may be stored in them.
func takeZeroed[T any](a *arena, n int) []T {
	var element T
	size := n * int(unsafe.Sizeof(element))
	p := a.take(size)
	clear(unsafe.Slice((*byte)(p), size))
	return unsafe.Slice((*T)(p), n)
}
