package shmqueue

import (
	"sync/atomic"
	"time"
)

const (
	// spinLimit is longer than a peer takes to wake. With less, two peers that have
	// both slept once would go on putting each other to sleep.
	spinLimit = 50 * time.Microsecond
	// quickTries take longer than a critical section that makes no system call.
	quickTries = 256
)

// spinBriefly reports whether done comes true within a few hundred nanoseconds.
func spinBriefly(done func() bool) bool {
	for range quickTries {
		if done() {
			return true
		}
	}
	return false
}

// spinner waits for a moment before a sleep, so that a busy stream makes no
// system calls. It tries less and less often while that fails, as it does when
// the other side is slow, or needs the very CPU that is spinning.
type spinner struct {
	busy         atomic.Bool // One goroutine spins at a time.
	misses, skip uint
}

// until reports whether done came true.
func (s *spinner) until(done func() bool) bool {
	const mostMisses = 7
	if !s.busy.CompareAndSwap(false, true) {
		return false
	}
	defer s.busy.Store(false)
	if s.skip > 0 {
		s.skip--
		return false
	}
	for start := time.Now(); time.Since(start) < spinLimit; {
		if spinBriefly(done) {
			s.misses = 0
			return true
		}
	}
	s.skip = 1<<s.misses - 1
	s.misses = min(s.misses+1, mostMisses)
	return false
}

// while waits briefly for a word of the segment to stop holding value.
func (s *spinner) while(word *uint32, value uint32) {
	s.until(func() bool { return atomic.LoadUint32(word) != value })
}
