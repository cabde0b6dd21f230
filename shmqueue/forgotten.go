package shmqueue

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/storage"
)

// A message that nobody closes is released by a cleanup, after a collection. But
// a process that waits on a queue full of such messages allocates nothing, so no
// collection would come. The goroutines that wait therefore start one.
//
// The messages may also be in real use, so a collection that frees nothing
// doubles the delay before the next.
const (
	firstCollectDelay = 200 * time.Millisecond
	maxCollectDelay   = 2 * time.Minute // when the runtime collects anyway
	// minCollectDelay applies while collections do free something.
	minCollectDelay = time.Millisecond
)

type collector struct {
	held atomic.Int64 // messages that this process has received and not released

	mu      sync.Mutex // protects the fields below
	backoff time.Duration
	cost    time.Duration // of the last collection
	found   int64         // storage.Forgotten before it
}

var forgotten = collector{backoff: firstCollectDelay}

// delay returns how long to wait on a stalled queue before a collection.
func (c *collector) delay() time.Duration {
	if c.held.Load() == 0 {
		return maxCollectDelay
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if storage.Forgotten() != c.found {
		return max(minCollectDelay, c.cost)
	}
	return c.backoff
}

// collectAfter runs a collection if the wait has been long enough, and reports whether it did.
func (c *collector) collectAfter(waited time.Duration) bool {
	if c.held.Load() == 0 || waited < c.delay() {
		return false
	}
	found, start := storage.Forgotten(), time.Now()
	runtime.GC()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.backoff = min(2*c.backoff, maxCollectDelay); found != c.found {
		c.backoff = firstCollectDelay
	}
	c.found, c.cost = found, time.Since(start)
	return true
}
