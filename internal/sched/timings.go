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
// It is safe for concurrent use: its races cost only a stray trial or sample.
type Timings struct {
	warm    atomic.Bool
	classes [64]SizeClass
}

// SizeClass holds the timings for inputs of about one size. Times are in
// nanoseconds, and 0 until there is one.
type SizeClass struct {
	best      [2]atomic.Int64 // by RunMode, with a core to spare
	calls     atomic.Int64
	nextTrial atomic.Int64
	pooling   atomic.Bool // the pool is ahead

	mean, deviation atomic.Int64 // of recent runs, under whatever load they met
	wary            atomic.Int64 // how many short runs must follow a very long one
}

// Class returns the timings for inputs of this many bytes. count is the largest
// of their numbers that could set a length, such as that of a loop.
func (t *Timings) Class(bytes int, count uint64) *SizeClass {
	return &t.classes[min(bits.Len(uint(bytes))+bits.Len64(count), len(t.classes)-1)]
}

// Warm reports whether a run has been recorded.
func (t *Timings) Warm() bool { return t.warm.Load() }

// Choose returns the mode that has been faster, or now and then the other.
func (c *SizeClass) Choose() RunMode {
	inlineTime, poolTime := c.best[Inline].Load(), c.best[Pooled].Load()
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

// Record notes a successful run, and reports whether it counts. The first does
// not, because it compiles the graph.
func (t *Timings) Record(c *SizeClass, took time.Duration) bool {
	if !t.warm.Load() {
		t.warm.Store(true)
		return false
	}
	if wary := c.wary.Load(); took >= lateness {
		c.wary.Store(waryRuns)
	} else if wary > 0 {
		c.wary.Store(wary - 1)
	}
	next := c.Estimate().After(took)
	c.mean.Store(int64(next.Mean))
	c.deviation.Store(int64(next.Deviation))
	return true
}

// RecordStopped notes a run that was stopped, and so would have taken longer.
func (t *Timings) RecordStopped(c *SizeClass, took time.Duration) {
	if int64(took) > c.mean.Load() {
		t.Record(c, took)
	}
}

// RecordMode notes a run in the mode that Choose gave. Noise only ever adds
// time, so this figure falls at once and rises slowly.
func (c *SizeClass) RecordMode(mode RunMode, took time.Duration) {
	sample, old := max(int64(took), 1), c.best[mode].Load()
	if old != 0 && sample > old {
		sample = old + (min(sample, 2*old)-old)/8
	}
	c.best[mode].Store(sample)
}

const (
	// lateness is how long after its context ends a call may return.
	lateness = 10 * time.Millisecond
	// longRun leaves room below that for noise, and for the largest inputs of a class.
	longRun  = 2 * time.Millisecond
	waryRuns = 8
	// copiedPerMicrosecond is a low figure for copying to fresh memory.
	copiedPerMicrosecond = 4000
)

// Estimate is how long a run is expected to take. It is zero if none has been timed.
type Estimate struct{ Mean, Deviation time.Duration }

// Estimate returns the expected time of the next run.
func (c *SizeClass) Estimate() Estimate {
	return Estimate{time.Duration(c.mean.Load()), time.Duration(c.deviation.Load())}
}

// After returns the Estimate once another run has taken this long.
func (e Estimate) After(took time.Duration) Estimate {
	if took = max(took, 1); e.Mean == 0 {
		return Estimate{Mean: took}
	}
	change := min(took, 2*e.Mean) - e.Mean // one stall must not count for long
	return Estimate{e.Mean + change/4, e.Deviation + (change.Abs()-e.Deviation)/4}
}

// IsLong reports whether a run is long enough to wait for a core.
func (e Estimate) IsLong() bool { return e.Mean >= longRun }

// WorthLeaving reports whether a caller should be able to leave a run early. That
// takes a copy of its inputs, which is no gain if the run is over sooner.
func (c *SizeClass) WorthLeaving(inputBytes int) bool {
	mean := time.Duration(c.mean.Load())
	copying := time.Duration(inputBytes/copiedPerMicrosecond) * time.Microsecond
	return mean == 0 || mean >= max(longRun, copying) || c.wary.Load() > 0 && copying < lateness
}

var processStart = time.Now()

// Now reads the monotonic clock alone, which is cheaper than time.Now.
func Now() time.Duration { return time.Since(processStart) }
