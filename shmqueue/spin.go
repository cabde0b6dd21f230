package shmqueue

import (
	"sync/atomic"
	"time"
)

// spinLimit is about what a sleep and its wake-up cost.
const spinLimit = 20 * time.Microsecond

// spin reports whether done comes true within spinLimit.
func spin(done func() bool) bool {
	const triesPerClock = 64
	for start := time.Now(); time.Since(start) < spinLimit; {
		for range triesPerClock {
			if done() {
				return true
			}
		}
	}
	return false
}

// spinner watches an empty or full queue for a moment before the sleep, so that
// a busy stream makes no system calls. It tries less and less often while that
// fails, as it does when the other side is slow or has no CPU.
type spinner struct {
	busy         atomic.Bool // One goroutine spins at a time.
	misses, skip uint
}

// while waits briefly for a word of the segment to stop holding value.
func (s *spinner) while(word *uint32, value uint32) {
	const mostMisses = 6
	if !s.busy.CompareAndSwap(false, true) {
		return
	}
	defer s.busy.Store(false)
	switch {
	case s.skip > 0:
		s.skip--
	case spin(func() bool { return atomic.LoadUint32(word) != value }):
		s.misses = 0
	default:
		s.skip = 1<<s.misses - 1
		s.misses = min(s.misses+1, mostMisses)
	}
}
