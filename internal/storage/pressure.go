package storage

import (
	"runtime"
	"sync/atomic"
)

// minCollectAt is the least foreign memory that starts a collection.
const minCollectAt = 64 << 20

// pressure starts collections as foreign memory grows. A forgotten tensor is a
// few dozen bytes to Go, however much it holds, so Go alone would collect too late.
type pressure struct {
	bytes      atomic.Int64
	survived   atomic.Int64 // what was held at the last collection, less what has gone since
	collecting atomic.Bool
}

var foreign pressure

func (p *pressure) add(size int) {
	held := p.bytes.Add(int64(size))
	if held > max(minCollectAt, 2*p.survived.Load()) && p.collecting.CompareAndSwap(false, true) {
		p.survived.Store(held)
		go p.collect()
	}
}

func (p *pressure) remove(size int) {
	// Without this, one large peak would put off collections for good.
	if held := p.bytes.Add(-int64(size)); held < p.survived.Load() {
		p.survived.Store(held)
	}
}

// removeForgotten is remove for memory that a cleanup released. It always lowers
// survived, because memory added since the collection may keep bytes high.
func (p *pressure) removeForgotten(size int) {
	p.survived.Add(-int64(size))
	p.remove(size)
}

func (p *pressure) collect() {
	runtime.GC()
	p.collecting.Store(false)
}
