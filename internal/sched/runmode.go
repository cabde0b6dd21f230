package sched

import (
	"math/bits"
	"sync/atomic"
	"time"
)

// RunMode says which threads run a call. A pool costs some tens of microseconds
// to wake, and runs branches side by side.
type RunMode int

// The run modes.
const (
	Inline RunMode = iota // on the caller's thread
	Pooled
)

const (
	// alwaysInline is a run too short for the pool to win.
	alwaysInline = 40 * time.Microsecond
	// The slower mode is tried again once the faster has run retrialRatio times
	// as long as a trial is expected to lose, or sooner, after one call for each
	// retrialStep of that loss: one disturbed timing must not decide for long.
	retrialRatio = 200
	retrialStep  = 10 * time.Microsecond
	// Trials also wait for a number of calls that doubles from firstTrial to maxBackoff.
	firstTrial = 4
	maxBackoff = 512
)

// Timings remembers how long the runs of one graph took, for each size of input.
// It is safe for concurrent use: its races cost only a stray trial.
type Timings struct {
	warm    atomic.Bool
	classes [16]SizeClass
}

// SizeClass holds the timings for inputs of about one size.
type SizeClass struct {
	estimates [2]atomic.Int64 // by RunMode, in nanoseconds; 0 until timed
	calls     atomic.Int64
	nextTrial atomic.Int64
	pooling   atomic.Bool // the pool is ahead
}

// Class returns the timings for inputs of this many elements.
func (t *Timings) Class(elements int) *SizeClass {
	return &t.classes[min(bits.Len(uint(elements))/2, len(t.classes)-1)]
}

// Warm reports whether a run has been recorded.
func (t *Timings) Warm() bool { return t.warm.Load() }

// Choose returns the mode that has been faster, or now and then the other.
func (c *SizeClass) Choose() RunMode {
	inlineTime, poolTime := c.estimates[Inline].Load(), c.estimates[Pooled].Load()
	switch {
	case inlineTime != 0 && inlineTime < int64(alwaysInline):
		return Inline
	case poolTime == 0: // first, because it can lose only a little
		return Pooled
	case inlineTime == 0:
		return Inline
	}
	faster, slower := Inline, Pooled
	// A near tie goes to the caller's thread, which uses less of the machine.
	pooling := poolTime+min(poolTime/16, int64(alwaysInline)) < inlineTime
	if pooling {
		faster, slower = Pooled, Inline
	}
	if c.pooling.Load() != pooling { // a spell of noise may have done this, so check soon
		c.pooling.Store(pooling)
		c.calls.Store(0)
		c.nextTrial.Store(firstTrial)
	}
	best := min(inlineTime, poolTime)
	loss := max(inlineTime, poolTime) - best
	calls := c.calls.Add(1)
	if calls-c.nextTrial.Load() < min(retrialRatio*loss/best, loss/int64(retrialStep)) {
		return faster
	}
	c.nextTrial.Store(calls + min(calls, maxBackoff))
	return slower
}

// Record notes a successful run. Noise only ever adds time, so an estimate
// falls at once and rises slowly.
func (t *Timings) Record(c *SizeClass, mode RunMode, took time.Duration) {
	if !t.warm.Load() { // the first run compiles the graph
		t.warm.Store(true)
		return
	}
	sample, old := max(int64(took), 1), c.estimates[mode].Load()
	if old != 0 && sample > old {
		sample = old + (min(sample, 2*old)-old)/8
	}
	c.estimates[mode].Store(sample)
}

var processStart = time.Now()

// Now reads the monotonic clock alone, which is cheaper than time.Now.
func Now() time.Duration { return time.Since(processStart) }
