package storage

import (
	"sync"
	"sync/atomic"
	"time"
)

// A Gate keeps uses away from a Buffer's memory while its owner replaces the pages.
type Gate struct {
	mu   sync.Mutex // held while the gate is shut
	lost error      // why the memory can no longer be used
	uses atomic.Int64
}

func (g *Gate) enter() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.lost == nil {
		g.uses.Add(1)
	}
	return g.lost
}

func (g *Gate) leave() { g.uses.Add(-1) }

// Shut holds back new uses, waits for those in progress, and runs fn. The wait
// has a limit, because a use may itself be waiting for fn. If fn fails, every
// later use gets its error.
func (g *Gate) Shut(patience time.Duration, fn func() error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for start := time.Now(); g.uses.Load() > 0 && time.Since(start) < patience; {
		time.Sleep(time.Millisecond)
	}
	g.lost = fn()
}
