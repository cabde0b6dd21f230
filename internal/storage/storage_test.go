package storage

import (
	"bytes"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// counted returns an Array that is the only holder of a Buffer of size bytes.
func counted(size int, releases *atomic.Int32) *Array {
	b := NewBuffer(size, func() { releases.Add(1) })
	defer b.Drop()
	return New(Layout{DType: 1, Buffer: b}, nil)
}

func TestAllocationsAreAlignedAndExact(t *testing.T) {
	for n := 1; n < 1<<17; n += 1 + n/16 {
		src := bytes.Repeat([]byte{7}, n)
		zeroed, clone := Alloc(n), Clone(src)
		for _, b := range [][]byte{zeroed, clone, AllocDirty(n)} {
			require.True(t, Aligned(unsafe.Pointer(&b[0]), Alignment), n)
			require.Equal(t, [2]int{n, n}, [2]int{len(b), cap(b)})
		}
		require.Equal(t, n, bytes.Count(zeroed, []byte{0}))
		require.True(t, bytes.Equal(src, clone))
	}
	assert.Empty(t, Clone(nil))
}

func TestCheckAllocRefusesMoreThanMemory(t *testing.T) {
	assert.NoError(t, CheckAlloc(1<<20, 16))
	assert.ErrorContains(t, CheckAlloc(int(MaxAlloc()/16)+1, 16), "too large")
}

func TestOnlyRangesWithACommonByteOverlap(t *testing.T) {
	b := make([]byte, 8)
	at := func(i int) unsafe.Pointer { return unsafe.Pointer(&b[i]) }
	assert.True(t, Overlap(at(0), 4, at(3), 1))
	assert.True(t, Overlap(at(3), 1, at(0), 4))
	assert.False(t, Overlap(at(0), 4, at(4), 4))
	assert.False(t, Overlap(at(0), 8, at(2), 0))
}

func TestNewCopiesTheShapeAtEveryRank(t *testing.T) {
	for rank := 1; rank < 8; rank++ {
		shape := make([]int64, rank)
		a := New(Layout{DType: 1}, shape)
		shape[rank-1] = 9
		assert.Equal(t, make([]int64, rank), a.Layout().Shape)
	}
	assert.Empty(t, New(Layout{DType: 1, Shape: []int64{1}}, nil).Layout().Shape)
}

func TestAUseInProgressDelaysTheRelease(t *testing.T) {
	var releases atomic.Int32
	a := counted(0, &releases)
	require.NoError(t, a.Acquire())
	require.NoError(t, a.Close())
	require.NoError(t, a.Close())
	assert.ErrorIs(t, a.Acquire(), ErrClosed)
	assert.Zero(t, releases.Load())
	a.Release()
	assert.EqualValues(t, 1, releases.Load())
}

func TestRacingUsesAndClosesReleaseOnce(t *testing.T) {
	for range 300 {
		var releases atomic.Int32
		a := counted(0, &releases)
		var wg sync.WaitGroup
		for range 3 {
			wg.Go(func() {
				for a.Acquire() == nil {
					shared := New(*a.Layout(), nil)
					a.Release()
					runtime.Gosched()
					assert.Zero(t, releases.Load())
					assert.NoError(t, shared.Close())
				}
			})
			wg.Go(func() { assert.NoError(t, a.Close()) })
		}
		wg.Wait()
		require.EqualValues(t, 1, releases.Load())
	}
}

func TestAScopedBufferEndsAllItsArraysAtOnce(t *testing.T) {
	releases := 0
	b := NewScopedBuffer(func() { releases++ })
	closed, inUse, kept := New(Layout{DType: 1, Buffer: b}, nil), New(Layout{DType: 1, Buffer: b}, nil), New(Layout{DType: 1, Buffer: b}, nil)
	require.NoError(t, closed.Close())
	require.NoError(t, inUse.Acquire())
	b.Revoke()
	b.Revoke()
	assert.ErrorIs(t, kept.Acquire(), ErrClosed)
	assert.Zero(t, releases)
	inUse.Release()
	require.NoError(t, kept.Close())
	assert.Equal(t, 1, releases)
}

func TestARefusedReadOfAnOpaqueArrayKeepsNoHold(t *testing.T) {
	var releases atomic.Int32
	a := counted(0, &releases)
	a.Layout().Buffer.Native = 1
	assert.ErrorIs(t, a.Acquire(), ErrOpaque)
	require.NoError(t, a.Close())
	assert.EqualValues(t, 1, releases.Load())
}

func TestTheCollectorReleasesOnlyWhatWasForgotten(t *testing.T) {
	var forgotten, closed, kept atomic.Int32
	before := foreign.bytes.Load()
	require.NoError(t, counted(1, &closed).Close())
	counted(10, &forgotten)
	held := counted(100, &kept)
	require.Eventually(t, func() bool { runtime.GC(); return forgotten.Load() == 1 }, 10*time.Second, time.Millisecond)
	assert.EqualValues(t, 1, closed.Load())
	assert.Zero(t, kept.Load())
	assert.Equal(t, before+100, foreign.bytes.Load())
	require.NoError(t, held.Close())
}

func TestForgottenMemoryStartsACollectionEvenAfterALargePeak(t *testing.T) {
	var releases atomic.Int32
	idle := func() bool { return !foreign.collecting.Load() }
	peak := counted(16*minCollectAt, new(atomic.Int32))
	require.Eventually(t, idle, 10*time.Second, time.Millisecond)
	require.NoError(t, peak.Close())

	counted(minCollectAt, &releases)
	last := counted(1, new(atomic.Int32))
	assert.Eventually(t, func() bool { return releases.Load() == 1 && idle() }, 10*time.Second, time.Millisecond)
	require.NoError(t, last.Close())
}

func TestMemoryThatArrivesDuringACollectionDoesNotPutOffTheNext(t *testing.T) {
	var p pressure
	idle := func() bool { return !p.collecting.Load() }
	p.add(2 * minCollectAt)
	require.Eventually(t, idle, 10*time.Second, time.Millisecond)
	p.add(2 * minCollectAt)
	p.removeForgotten(2 * minCollectAt)
	assert.Zero(t, p.survived.Load())
}

func TestAClosedArrayDoesNotKeepALaterForgottenBufferAlive(t *testing.T) {
	var releases atomic.Int64
	var closed []*Array
	for range 100 {
		b := NewBuffer(0, func() {})
		a := New(Layout{DType: 1, Buffer: b}, nil)
		b.Drop()
		require.NoError(t, a.Close())
		closed = append(closed, a)
		NewBuffer(0, func() { releases.Add(1) })
	}
	require.Eventually(t, func() bool { runtime.GC(); return releases.Load() == 100 }, time.Minute, time.Millisecond)
	runtime.KeepAlive(closed)
}
