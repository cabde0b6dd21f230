package storage

import "unsafe"

// MinCopyPart is the least that is worth waking another core for.
const MinCopyPart = 1 << 20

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
