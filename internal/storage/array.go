package storage

import (
	"errors"
	"sync/atomic"
	"unsafe"
)

var (
	// ErrClosed reports the use of something after its Close.
	ErrClosed = errors.New("use after Close")
	// ErrOpaque reports a read of a value that only TensorFlow can see.
	ErrOpaque = errors.New("the value is held by TensorFlow; copy it with tf.ToHost to read it")
	// ErrNil reports a nil or zero-valued tensor.
	ErrNil = errors.New("nil tensor")
)

// Array is the representation of tensor.Tensor; convert between the two with
// (*storage.Array)(t) and (*tensor.Tensor)(a). Only its closed flag ever changes.
//
// Its elements are raw little-endian values for fixed-width dtypes, Go strings
// for strings, and tensor.VariantData for variants.
type Array struct {
	layout Layout
	closed atomic.Bool
	lent   bool // see Buffer.Lend
}

// Layout describes an Array. Nothing in it is checked here.
type Layout struct {
	Shape    []int64        // never modified, so Arrays may share it
	Data     unsafe.Pointer // the first element; may be nil when Capacity is 0
	Buffer   *Buffer        // nil for Go memory
	Len      int            // elements in Shape
	Capacity int            // elements that Data has room for
	DType    int32
}

// New returns an Array whose Shape is a copy of shape, in one allocation for common ranks.
// Like [Array.Init], it takes its own hold on l.Buffer.
func New(l Layout, shape []int64) *Array {
	var a *Array
	switch rank := len(shape); {
	case rank == 0:
		a, l.Shape = new(Array), nil
	case rank == 1:
		block := new(struct {
			Array
			dims [1]int64
		})
		a, l.Shape = &block.Array, block.dims[:]
	case rank <= 5:
		block := new(struct {
			Array
			dims [5]int64
		})
		a, l.Shape = &block.Array, block.dims[:rank:rank]
	default:
		a, l.Shape = new(Array), make([]int64, rank)
	}
	copy(l.Shape, shape)
	a.Init(l)
	return a
}

// Init sets up a zero Array in place, so that a parser can allocate many at
// once. It takes its own hold on l.Buffer, which the caller must be holding.
func (a *Array) Init(l Layout) {
	a.layout = l
	if b := l.Buffer; b != nil && !b.scoped {
		b.holds.Add(1)
	}
}

// InitLent marks a zero Array as one of those that [Buffer.Lend] counted, and
// returns its Layout to fill in.
func (a *Array) InitLent(b *Buffer) *Layout {
	a.layout.Buffer, a.lent = b, true
	return &a.layout
}

// Layout returns the Array's description, which the caller must not modify.
// The memory at Data may be touched only between Acquire and Release.
func (a *Array) Layout() *Layout { return &a.layout }

// Opaque reports whether the value is TensorFlow's and has no readable Data.
func (a *Array) Opaque() bool {
	return a.layout.Buffer != nil && a.layout.Buffer.Native != nil
}

// Acquire keeps the memory alive until Release. It fails for a nil or closed
// Array, and for an opaque one.
func (a *Array) Acquire() error { return a.acquire(false) }

// AcquireAny is Acquire for callers that also handle opaque Arrays.
func (a *Array) AcquireAny() error { return a.acquire(true) }

func (a *Array) acquire(evenOpaque bool) error {
	if a == nil || a.layout.DType == 0 {
		return ErrNil
	}
	b := a.layout.Buffer
	switch {
	case a.closed.Load():
		return ErrClosed
	case b == nil:
		return nil
	case (a.lent || b.scoped) && b.revoked.Load() || !b.retain():
		return ErrClosed
	}
	if b.Native != nil && !evenOpaque {
		b.Drop()
		return ErrOpaque
	}
	return nil
}

// Unowned reports whether a set-up Array is open and in Go memory, so that a hot
// loop can skip Acquire. Release then does nothing.
func (a *Array) Unowned() bool { return a.layout.Buffer == nil && !a.closed.Load() }

// Release ends one successful Acquire or AcquireAny.
func (a *Array) Release() {
	if b := a.layout.Buffer; b != nil {
		b.Drop()
	}
}

// Close gives up the Array's hold, once. The error is a release's panic.
func (a *Array) Close() error {
	if b := a.markClosed(); b != nil {
		return b.drop()
	}
	return nil
}

// markClosed returns the Buffer whose hold the caller must now drop, if any.
func (a *Array) markClosed() *Buffer {
	if a == nil || !a.closed.CompareAndSwap(false, true) {
		return nil
	}
	b := a.layout.Buffer
	if b == nil || b.scoped || a.lent && (b.loans.Add(-1) > 0 || b.revoked.Swap(true)) {
		return nil
	}
	return b
}

// Elements returns an acquired Array's elements as T, which must be the Go type
// of its dtype.
func Elements[T any](a *Array) []T {
	return unsafe.Slice((*T)(a.layout.Data), a.layout.Len)
}

// Bytes returns the memory of an acquired Array whose elements are width bytes wide.
func (a *Array) Bytes(width int) []byte {
	return unsafe.Slice((*byte)(a.layout.Data), a.layout.Len*width)
}
