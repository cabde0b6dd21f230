package sched

import (
	"sync"
	"time"
)

// Claims counts, by queue, the elements that started runs are about to take.
type Claims struct {
	mu             sync.Mutex // guards the rest
	made, released map[string]int
	changed        chan struct{} // closed when a queue may have grown; nil if nobody waits
}

// claimTime is how long a run is given to take what it has claimed. Nothing shows
// when it has, and it may go on for long afterwards.
const claimTime = 100 * time.Millisecond

// NewClaims returns Claims with none made.
func NewClaims() *Claims { return &Claims{made: map[string]int{}, released: map[string]int{}} }

// Notify wakes the calls that wait for elements.
func (c *Claims) Notify() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
}

// Snapshot comes before asking for the queues' sizes, so that a claim which ends meanwhile still counts.
func (c *Claims) Snapshot(wanted map[string]int) (released map[string]int, changed <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.changed == nil {
		c.changed = make(chan struct{})
	}
	released = map[string]int{}
	for name := range wanted {
		released[name] = c.released[name]
	}
	return released, c.changed
}

// Claim returns nil unless each queue has spare elements beyond the others' claims.
func (c *Claims) Claim(wanted, spare, released map[string]int) (release func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, n := range spare {
		if n < c.made[name]-released[name] {
			return nil
		}
	}
	for name, n := range wanted {
		c.made[name] += n
	}
	once := sync.OnceFunc(func() {
		defer c.Notify()
		c.mu.Lock()
		defer c.mu.Unlock()
		for name, n := range wanted {
			c.released[name] += n
		}
	})
	timer := time.AfterFunc(claimTime, once)
	return func() {
		timer.Stop()
		once()
	}
}
