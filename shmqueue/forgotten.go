package shmqueue

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/storage"
)

// A message that nobody closes is released by a cleanup, after a collection. But
// a process that is stuck on a jammed queue allocates nothing, so no collection
// would come. The goroutines that are stuck start one.
//
// A jam may just as well be honest back-pressure, so a collection that finds
// nothing doubles the wait for the next.
const (
	firstPatience = 200 * time.Millisecond
	lastPatience  = 2 * time.Minute // when the runtime collects anyway
	// eagerPatience applies while collections do find something.
	eagerPatience = time.Millisecond
)

type collector struct {
	held atomic.Int64 // messages that this process has received and not released

	mu      sync.Mutex
	backoff time.Duration
	cost    time.Duration // of the last collection
	found   int64         // storage.Forgotten before it
}

var forgotten = collector{backoff: firstPatience}

// patience returns how long a jam may last before a collection.
func (c *collector) patience() time.Duration {
	if c.held.Load() == 0 {
		return lastPatience
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if storage.Forgotten() != c.found {
		return max(eagerPatience, c.cost)
	}
	return c.backoff
}

// collectAfter runs a collection if a jam has lasted long enough, and reports whether it did.
func (c *collector) collectAfter(jam time.Duration) bool {
	if c.held.Load() == 0 || jam < c.patience() {
		return false
	}
	found, start := storage.Forgotten(), time.Now()
	runtime.GC()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.backoff = min(2*c.backoff, lastPatience); found != c.found {
		c.backoff = firstPatience
	}
	c.found, c.cost = found, time.Since(start)
	return true
}
