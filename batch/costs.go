package batch

import (
	"math"
	"math/bits"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/sched"
)

const (
	// minGain is how much cheaper a row must be in a larger batch, for that to be chosen.
	minGain = 0.05
	// lookAhead is how many doublings past the best size are tried. One is too few: a
	// single row can have a fast kernel of its own, which two rows do not beat.
	lookAhead = 3
	// firstRuns is how often a size is run before it is judged. The first may compile.
	firstRuns = 2
	// A size that lost is tried again once the others have run this many times as
	// long as it takes. The factor doubles with each trial that it loses.
	firstPause, longestPause = 16, 1024
)

// size is that of a batch. Its work counts the input elements, with their padding.
type size struct {
	rows int
	work float64
}

// costs learns how long batches take. It sees only runs that had to wait, since a run
// on an idle machine has more cores to use.
type costs struct {
	classes [32]class     // for 1 row, 2, up to 4, up to 8 and so on
	busy    time.Duration // the time of all runs so far
}

// class holds the recent runs of about one size.
type class struct {
	time    sched.Estimate
	work    float64
	runs    int
	lastRun time.Duration // what costs.busy was then
	pause   time.Duration // a factor
}

func classOf(rows int) int { return min(bits.Len(uint(rows-1)), len(costs{}.classes)-1) }

func (c *class) isKnown() bool { return c.runs >= firstRuns }

// rate is the time for one element.
func (c *class) rate() float64 { return float64(c.time.Mean) / c.work }

func (c *costs) isDue(k *class) bool {
	return !k.isKnown() || c.busy-k.lastRun > max(k.pause, firstPause)*k.time.Mean
}

func (c *costs) record(rows int, work float64, took time.Duration) {
	k := &c.classes[classOf(rows)]
	isTrial := c.isDue(k)
	switch {
	case k.runs == 0 || isTrial && float64(took)/work < k.rate(): // noise only ever adds time
		k.time, k.work = sched.Estimate{}.After(took), work
	case k.isKnown():
		// The time is scaled to the new mean of the work, so that only the rate is averaged.
		mean := k.work + (work-k.work)/4
		k.time = scaled(k.time, mean/k.work).After(time.Duration(float64(took) * mean / work))
		k.work = mean
	}
	if isTrial && k.isKnown() {
		k.pause = min(2*max(k.pause, firstPause), longestPause)
	}
	c.busy += took
	k.runs, k.lastRun = k.runs+1, c.busy
}

func scaled(e sched.Estimate, by float64) sched.Estimate {
	return sched.Estimate{Mean: time.Duration(float64(e.Mean) * by), Deviation: time.Duration(float64(e.Deviation) * by)}
}

// best returns the known class in a range that is cheapest for a row, or else from.
func (c *costs) best(from, to int) int {
	best := from
	for i := from + 1; i <= to; i++ {
		if k, b := &c.classes[i], &c.classes[best]; k.isKnown() && (!b.isKnown() || k.rate() < (1-minGain)*b.rate()) {
			best = i
		}
	}
	return best
}

// reach returns the most rows that choose could want, starting with so many.
func (c *costs) reach(rows int) int {
	last := len(c.classes) - 1
	return 1 << min(c.best(classOf(rows), last)+lookAhead, last-1)
}

// choose returns the index of the best of some rising sizes, or now and then that of one to try.
func (c *costs) choose(sizes []size) (chosen int) {
	best := c.best(classOf(sizes[0].rows), classOf(sizes[len(sizes)-1].rows))
	for i, s := range sizes {
		class := classOf(s.rows)
		switch {
		case i+1 < len(sizes) && classOf(sizes[i+1].rows) == class:
		case c.isDue(&c.classes[class]):
			return i
		case class <= best:
			chosen = i
		}
	}
	return chosen
}

// estimate returns the time of a batch that starts with first, from the nearest smaller one that is known.
func (c *costs) estimate(first *request, s size) sched.Estimate {
	// The engine times every run, so this bound cannot go stale while calls are refused.
	oneByOne := scaled(first.alone, s.work/first.work())
	for i := classOf(s.rows); i >= 0; i-- {
		if k := &c.classes[i]; k.isKnown() {
			if e := scaled(k.time, max(s.work/k.work, 1)); e.Mean < oneByOne.Mean || oneByOne.Mean == 0 {
				return e
			}
			break
		}
	}
	return oneByOne
}

// predict returns the time of the batch that r would be in, if so many rows waited, and r's share of it.
func (c *costs) predict(r *request, rows int) (sched.Estimate, time.Duration) {
	rows = max(min(rows, 1<<c.best(classOf(r.rows), classOf(rows))), r.rows)
	e := c.estimate(r, size{rows, float64(rows) * r.width})
	return e, e.Mean * time.Duration(r.rows) / time.Duration(rows)
}

// fixedWork returns how many elements cost as much as the part of a run that does not grow with them.
func (c *costs) fixedWork() float64 {
	small, large := &c.classes[0], &c.classes[c.best(0, len(c.classes)-1)]
	if !small.isKnown() || large.work <= small.work {
		return 0
	}
	slope := float64(large.time.Mean-small.time.Mean) / (large.work - small.work)
	if slope <= 0 {
		return math.Inf(1)
	}
	return float64(small.time.Mean)/slope - small.work
}
