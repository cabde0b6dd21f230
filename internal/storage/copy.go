package storage

import (
	"runtime"
	"sync"
	"unsafe"
)

// MinCopyPart is the least that is worth waking another core for.
const MinCopyPart = 1 << 20

// Split calls do on ranges that cover [0, n), side by side if each can have at
// least minPart.
func Split(n, minPart int, do func(from, to int)) {
	if n < 2*minPart {
		do(0, n)
		return
	}
	const maxParts = 8 // more only queue for the memory bus
	part := n/min(runtime.GOMAXPROCS(0), n/minPart, maxParts) + 1
	var others sync.WaitGroup
	for from := part; from < n; from += part {
		others.Go(func() { do(from, min(from+part, n)) })
	}
	do(0, min(part, n))
	others.Wait()
}

// Copy is the built-in copy, on several cores if there is much to copy. One core
// cannot fill the memory bus, nor fault in new pages as fast.
func Copy(dst, src []byte) int {
	n := min(len(dst), len(src))
	if n < 2*MinCopyPart || Overlap(unsafe.Pointer(&dst[0]), n, unsafe.Pointer(&src[0]), n) {
		return copy(dst, src)
	}
	Split(n, MinCopyPart, func(from, to int) { copy(dst[from:to], src[from:to]) })
	return n
}
