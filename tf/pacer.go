package tf

import (
	"math/bits"
	"sync/atomic"
	"time"
)

// A run is either inline, on the caller's thread, or on TensorFlow's pool. The
// pool costs some tens of microseconds to wake, and runs branches side by side.
type venue int

const (
	inline venue = iota
	pooled
)

const (
	// alwaysInline is a run too short for the pool to win.
	alwaysInline = 40 * time.Microsecond
	// The slower venue is tried again once the faster has run retrialRatio times
	// as long as a trial is expected to lose, or sooner, after one call for each
	// retrialStep of that loss: one disturbed timing must not decide for long.
	retrialRatio = 200
	retrialStep  = 10 * time.Microsecond
	// Trials also wait for a number of calls that doubles from firstTrial to maxBackoff.
	firstTrial = 4
	maxBackoff = 512
)

// pacer picks the venue for a route from the times of its earlier runs. Inputs
// of very different sizes are judged apart. Its races only cost a stray trial.
type pacer struct {
	warm    atomic.Bool
	classes [16]sizeClass
}

type sizeClass struct {
	estimates [2]atomic.Int64 // by venue, in nanoseconds; 0 until timed
	calls     atomic.Int64
	nextTrial atomic.Int64
	pooling   atomic.Bool // the pool is ahead
}

func (p *pacer) class(elements int) *sizeClass {
	return &p.classes[min(bits.Len(uint(elements))/2, len(p.classes)-1)]
}

func (c *sizeClass) choose() venue {
	inlineTime, poolTime := c.estimates[inline].Load(), c.estimates[pooled].Load()
	switch {
	case inlineTime != 0 && inlineTime < int64(alwaysInline):
		return inline
	case poolTime == 0: // first, because it can lose only a little
		return pooled
	case inlineTime == 0:
		return inline
	}
	faster, slower := inline, pooled
	// A near tie goes to the caller's thread, which uses less of the machine.
	pooling := poolTime+min(poolTime/16, int64(alwaysInline)) < inlineTime
	if pooling {
		faster, slower = pooled, inline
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

// record notes a successful run. Noise only ever adds time, so an estimate
// falls at once and rises slowly.
func (p *pacer) record(c *sizeClass, v venue, took time.Duration) {
	if !p.warm.Load() { // the first run compiles the graph
		p.warm.Store(true)
		return
	}
	sample, old := max(int64(took), 1), c.estimates[v].Load()
	if old != 0 && sample > old {
		sample = old + (min(sample, 2*old)-old)/8
	}
	c.estimates[v].Store(sample)
}

var processStart = time.Now()

// clock reads the monotonic clock alone, which is cheaper than time.Now.
func clock() time.Duration { return time.Since(processStart) }
