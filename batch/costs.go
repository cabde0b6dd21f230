package batch

import (
	"math"
	"math/bits"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/sched"
)

const (
	// A batch makes its first caller wait longer. So it is chosen only if a row is
	// this much cheaper in it than alone, and this much cheaper than in a smaller one.
	minGain, minStep = 0.15, 0.05
	// Twice the best size is always tried, and up to lookAhead doublings if they would
	// take less than longTrial. One row can have a fast kernel, which two do not beat.
	lookAhead, longTrial = 3, 50 * time.Millisecond
	// firstRuns is how often a size is run before it is judged. The first may compile.
	firstRuns   = 2
	longestMean = 16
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
	classes [lastClass + 1]class // for 1 row, 2, up to 4, up to 8 and so on
	busy    time.Duration        // the time of all runs so far
}

// class holds the runs of about one size.
type class struct {
	// rate is the time for one element, which decides between sizes. It is the mean
	// of up to longestMean runs, so that a spell of noise does not change the choice.
	rate     float64
	averaged int

	time sched.Estimate // of the last few runs, for deadlines
	work float64        // what time is for

	runs    int
	lastRun time.Duration // what costs.busy was then
	pause   time.Duration // a factor
}

const lastClass = 24

func classOf(rows int) int { return min(bits.Len(uint(rows-1)), lastClass) }

func (k *class) isKnown() bool { return k.runs >= firstRuns }

func (c *costs) isDue(k *class) bool {
	return !k.isKnown() || c.busy-k.lastRun > max(k.pause, firstPause)*k.time.Mean
}

// record notes a run. A larger batch beside it takes more than its share of the
// cores, so a crowded run's time would make batching look better than it is.
func (c *costs) record(s size, took time.Duration, wasCrowded bool) {
	k, rate := &c.classes[classOf(s.rows)], float64(took)/s.work
	isTrial := k.isKnown() && c.isDue(k)
	if isTrial { // it counts as much as all the older runs
		k.averaged, k.pause = 1, min(2*max(k.pause, firstPause), longestPause)
	}
	switch {
	case k.runs == 0 || k.averaged == 1 && rate < k.rate/2: // the earlier figure was of a compilation, or is stale
		k.rate, k.averaged, k.time, k.work = rate, 1, sched.Estimate{}.After(took), s.work
	case !wasCrowded || rate < k.rate:
		k.average(s.work, rate)
	}
	c.busy += took
	k.runs, k.lastRun = k.runs+1, c.busy
}

func (k *class) average(work, rate float64) {
	if k.averaged = min(k.averaged+1, longestMean); k.averaged == longestMean {
		k.pause = firstPause // it has been in use, so it is worth trying soon if it loses
	}
	k.rate += (min(rate, 2*k.rate) - k.rate) / float64(k.averaged) // one stall must not count for long
	work = k.work + (work-k.work)/4
	k.time, k.work = scaled(k.time, work/k.work).After(time.Duration(rate*work)), work
}

func scaled(e sched.Estimate, by float64) sched.Estimate {
	return sched.Estimate{Mean: time.Duration(float64(e.Mean) * by), Deviation: time.Duration(float64(e.Deviation) * by)}
}

// best returns the known class in a range that is cheapest for a row, or else from.
func (c *costs) best(from, to int) int {
	best, toBeat := from, math.Inf(1)
	if k := &c.classes[from]; k.isKnown() {
		toBeat = (1 - minGain) * k.rate
	}
	for i := from + 1; i <= to; i++ {
		if k := &c.classes[i]; k.isKnown() && k.rate < toBeat {
			best, toBeat = i, (1-minStep)*k.rate
		}
	}
	return best
}

// reach returns the most rows that choose could want, starting with so many.
func (c *costs) reach(rows int) int {
	best, ahead := c.best(classOf(rows), lastClass), lookAhead
	for ahead > 1 && c.classes[best].time.Mean<<ahead > longTrial {
		ahead--
	}
	return 1 << (best + ahead)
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
	small, large := &c.classes[0], &c.classes[c.best(0, lastClass)]
	if !small.isKnown() || large.work <= small.work {
		return 0
	}
	slope := (large.rate*large.work - small.rate*small.work) / (large.work - small.work)
	if slope <= 0 {
		return math.Inf(1)
	}
	return small.rate*small.work/slope - small.work
}
