package rest

import (
	"math/bits"
	"sync"
)

// Buffers are reused from 4 KiB to 8 MiB, which takes in an image as JSON. Each power of two
// has its own pool, so that a request holds no more than twice what it has taken from its Share.
const smallestBuffer, largestPooled = 12, 23

var pools [largestPooled + 1]sync.Pool

type buffer struct{ bytes []byte }

func newBuffer(size int) *buffer {
	power := max(bits.Len(uint(size-1)), smallestBuffer)
	if power > largestPooled {
		return &buffer{make([]byte, 0, size)}
	}
	if b, ok := pools[power].Get().(*buffer); ok {
		return b
	}
	return &buffer{make([]byte, 0, 1<<power)}
}

// grown frees b.
func (b *buffer) grown(size int) *buffer {
	larger := newBuffer(size)
	larger.bytes = append(larger.bytes, b.bytes...)
	b.free()
	return larger
}

// free leaves to the collector a buffer that an encoder has replaced.
func (b *buffer) free() {
	if power := bits.Len(uint(cap(b.bytes))) - 1; power >= smallestBuffer && power <= largestPooled && cap(b.bytes) == 1<<power {
		b.bytes = b.bytes[:0]
		pools[power].Put(b)
	}
}
