package storage

import (
	"runtime"
	"sync/atomic"
)

// minCollectAt is the least foreign memory that starts a collection.
const minCollectAt = 64 << 20

// pressure paces the collector by foreign memory. A forgotten tensor is a few
// dozen bytes to Go, however much it holds, so Go alone would collect too late.
type pressure struct {
	buffers, bytes atomic.Int64
	survived       atomic.Int64 // what was held at the last collection, less what has gone since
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
		p.survived.Store(held)
		go p.collect()
	}
}

func (p *pressure) remove(size int) {
	p.buffers.Add(-1)
	// Without this, one large peak would put off collections for good.
	if held := p.bytes.Add(-int64(size)); held < p.survived.Load() {
		p.survived.Store(held)
	}
}

// removeForgotten does not go by the bytes now held, since a fast producer may
// have replaced them with others that no collection has judged.
func (p *pressure) removeForgotten(size int) {
	p.survived.Add(-int64(size))
	p.remove(size)
}

func (p *pressure) collect() {
	runtime.GC()
	p.collecting.Store(false)
}
