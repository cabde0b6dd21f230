package storage

import (
	"fmt"
	"math"
	"strings"
	"unsafe"
)

// Alignment is the boundary at which TensorFlow uses a buffer without copying it.
const Alignment = 64

// defaultMaxAlloc stands in where the size of memory is unknown.
const defaultMaxAlloc = 64 << 30

// CheckAlloc returns an error if n elements of width bytes cannot fit in memory.
func CheckAlloc(n, width int) error {
	if limit := min(MaxAlloc(), math.MaxInt-Alignment); int64(n) > limit/int64(width) {
		return fmt.Errorf("too large: the limit on this machine is %d bytes", limit)
	}
	return nil
}

// Alloc returns n zeroed bytes of Go memory that start at a multiple of Alignment.
func Alloc(n int) []byte {
	if n == 0 {
		return nil
	}
	// Go's size classes keep nearly every multiple of 64 aligned, so padding is
	// only a fallback.
	b := make([]byte, (n+Alignment-1)&^(Alignment-1))
	if !Aligned(unsafe.Pointer(&b[0]), Alignment) {
		b = make([]byte, n+Alignment)
		b = b[-uintptr(unsafe.Pointer(&b[0]))%Alignment:]
	}
	return b[:n:n]
}

// AllocDirty is Alloc for a caller that overwrites every byte before anyone can
// read one. Zeroing would add about a quarter to a call with a 4 MiB result.
func AllocDirty(n int) []byte {
	const largeObject = 32 << 10 // page-aligned, and worth not zeroing first
	if n <= largeObject {
		return Alloc(n)
	}
	// A Builder is the standard library's only source of unzeroed memory.
	var source strings.Builder
	source.Grow(n)
	source.WriteByte(0)
	first := unsafe.StringData(source.String())
	if !Aligned(unsafe.Pointer(first), Alignment) {
		return Alloc(n)
	}
	return unsafe.Slice(first, n)
}

// Clone returns an aligned copy of src in Go memory.
func Clone(src []byte) []byte {
	b := AllocDirty(len(src))
	Copy(b, src)
	return b
}

// Aligned reports whether p is a multiple of boundary, a power of two.
func Aligned(p unsafe.Pointer, boundary uintptr) bool {
	return uintptr(p)&(boundary-1) == 0
}

// Overlap reports whether two ranges of memory have a byte in common.
func Overlap(p unsafe.Pointer, pSize int, q unsafe.Pointer, qSize int) bool {
	return pSize > 0 && qSize > 0 &&
		uintptr(p) < uintptr(q)+uintptr(qSize) && uintptr(q) < uintptr(p)+uintptr(pSize)
}

// As reinterprets bytes, which must be aligned for T, as a type without pointers.
func As[T any](b []byte) []T {
	var element T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/int(unsafe.Sizeof(element)))
}
