package storage

import (
	"runtime"
	"sync/atomic"
	"time"
)

const (
	// minCollectAt is the least foreign memory that starts a collection.
	minCollectAt = 64 << 20
	// cleanupGrace lets the cleanups that a collection queued run before what
	// is left is taken to be in real use.
	cleanupGrace = 2 * time.Millisecond
)

// pressure paces the collector by foreign memory. A forgotten tensor is a few
// dozen bytes to Go, however much it holds, so Go alone would collect too late.
type pressure struct {
	buffers, bytes atomic.Int64
	survived       atomic.Int64 // the fewest bytes held since the last collection
	collecting     atomic.Bool
}

var foreign pressure

// Live returns the number of unreleased Buffers and their bytes.
func Live() (buffers, bytes int64) {
	return foreign.buffers.Load(), foreign.bytes.Load()
}

func (p *pressure) add(size int) {
	p.buffers.Add(1)
	held := p.bytes.Add(int64(size))
	if held > max(minCollectAt, 2*p.survived.Load()) && p.collecting.CompareAndSwap(false, true) {
		go p.collect(held)
	}
}

func (p *pressure) remove(size int) {
	p.buffers.Add(-1)
	// Without this, one large peak would put off collections for good.
	if held := p.bytes.Add(-int64(size)); held < p.survived.Load() {
		p.survived.Store(held)
	}
}

func (p *pressure) collect(before int64) {
	runtime.GC()
	time.Sleep(cleanupGrace)
	// What arrived during the collection has not been judged by it.
	p.survived.Store(min(before, p.bytes.Load()))
	p.collecting.Store(false)
}
