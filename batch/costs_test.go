package batch

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tensorbridge/tensorbridge/internal/sched"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// simulate runs batches from a long queue, with times that are off by up to a fifth.
// It returns the share of the rows that went in each size.
func simulate(c *costs, runs int, millis func(rows float64) float64) map[int]float64 {
	random, shares, total := rand.New(rand.NewPCG(1, 2)), map[int]float64{}, 0.0
	for range runs {
		var sizes []size
		for rows := 1; rows <= min(64, c.reach(1)); rows++ {
			sizes = append(sizes, size{rows, float64(rows)})
		}
		s := sizes[c.choose(sizes)]
		c.record(s, time.Duration(millis(s.work)*(0.8+0.4*random.Float64())*float64(time.Millisecond)), false)
		shares[s.rows], total = shares[s.rows]+s.work, total+s.work
	}
	for rows := range shares {
		shares[rows] /= total
	}
	return shares
}

func linear(rows float64) float64 { return 20 * rows }

func mostlyFixed(rows float64) float64 { return 1 + rows/100 }

func TestTheCheapestSizeIsLearned(t *testing.T) {
	for name, c := range map[string]struct {
		millis func(rows float64) float64
		best   int
	}{
		"a fixed cost":       {mostlyFixed, 64},
		"no gain":            {linear, 1},
		"a fast single row":  {func(rows float64) float64 { return min(rows*rows/4, 1.2+rows/100) }, 64},
		"a cache that fills": {func(rows float64) float64 { return 3 + max(rows-16, 0) }, 16},
	} {
		assert.Greater(t, simulate(new(costs), 2000, c.millis)[c.best], 0.95, name)
	}
}

func TestLongRunsThatDoNotGainAreNotTriedInLargeBatches(t *testing.T) {
	assert.NotContains(t, simulate(new(costs), 2000, linear), 8)
}

func TestTheSizeFollowsAChangeInCosts(t *testing.T) {
	c := new(costs)
	for best, millis := range []func(float64) float64{linear, mostlyFixed, linear} {
		simulate(c, 5000, func(rows float64) float64 { return millis(rows) / millis(1) })
		shares := simulate(c, 1000, func(rows float64) float64 { return millis(rows) / millis(1) })
		assert.Greater(t, shares[[]int{1, 64, 1}[best]], 0.9, best)
	}
}

func TestASlowFirstRunDoesNotCountAgainstItsSize(t *testing.T) {
	compiled := map[float64]bool{}
	shares := simulate(new(costs), 200, func(rows float64) float64 {
		if !compiled[rows] {
			compiled[rows] = true
			return 500
		}
		return mostlyFixed(rows)
	})
	assert.Greater(t, shares[64], 0.9)
}

func TestRunsBesideALargerBatchDoNotMakeBatchingLookBetter(t *testing.T) {
	c := new(costs)
	simulate(c, 100, linear)
	for range 50 {
		c.record(size{1, 1}, 40*time.Millisecond, true)
	}
	assert.Zero(t, c.best(0, lastClass))
}

func TestTheFixedPartOfARunIsFound(t *testing.T) {
	c := new(costs)
	simulate(c, 2000, func(rows float64) float64 { return 10 + rows })
	assert.InDelta(t, 10, c.fixedWork(), 4)
}

// waiting returns the first of some calls that take an hour each. Their deadlines are in hours, or 0 for none.
func waiting(deadlines ...time.Duration) *request {
	g := &group{rows: len(deadlines)}
	for _, hours := range deadlines {
		r := &request{rows: 1, width: 1, group: g, hasWaited: true, deadline: never, alone: sched.Estimate{Mean: time.Hour}}
		if hours > 0 {
			r.deadline = sched.Now() + hours*time.Hour
		}
		r.inGroup = g.waiting.PushBack(r)
	}
	return g.waiting.Front().Value.(*request)
}

func TestUnderOverloadTheFirstInLineNeedsTimeForAFullBatch(t *testing.T) {
	q, first := &queue{maxRows: 100, costs: map[int]*costs{}}, waiting(2, 9, 9, 9, 9, 9, 9, 9)
	for range firstRuns {
		q.costsLocked(first).record(size{1, 1}, time.Hour, false)
		q.costsLocked(first).record(size{8, 8}, 3*time.Hour, false)
	}
	assert.False(t, q.isTooLateLocked(first))
	assert.True(t, q.isTooLateLocked(waiting(1)))
	q.lastRefusal = sched.Now()
	assert.True(t, q.isTooLateLocked(first))
}

func TestABatchGrowsOnlyAsFarAsItsDeadlinesAllow(t *testing.T) {
	for want, first := range map[int]*request{
		6: waiting(0, 0, 0, 0, 0, 0),
		3: waiting(4, 0, 0, 0, 0, 0),
		2: waiting(0, 3, 0, 0, 0, 0),
		5: waiting(0, 0, 0, 2, 0, 0), // the one in a hurry is left for another run
	} {
		calls, _ := gather(first, 100, 0, new(costs))
		assert.Len(t, calls, want)
	}
}

func TestWaitLeavesACallHalfOfItsSpareTime(t *testing.T) {
	q := &queue{config: &Config{Wait: 100 * time.Hour}, maxRunning: 1, maxWaiting: 9, maxRows: 9, groups: map[string]*group{}, costs: map[int]*costs{}}
	for deadline, want := range map[time.Duration]time.Duration{8 * time.Hour: 4 * time.Hour, never: 100 * time.Hour} {
		hold, err := q.enter(&request{rows: 1, width: 1, deadline: deadline}, []byte("key"))
		assert.NoError(t, err)
		assert.Equal(t, want, hold)
	}
}

func TestWaitingRowsAreSharedAmongTheCores(t *testing.T) {
	q := &queue{maxRunning: 2, running: []*turn{{rows: 1}}}
	assert.Equal(t, 32, q.shareLocked(&group{rows: 63}))
	assert.GreaterOrEqual(t, q.shareLocked(&group{rows: 7}), 7, "a few are not worth two runs")
	q.running[0].rows = 100
	assert.GreaterOrEqual(t, q.shareLocked(&group{rows: 63}), 63)
}

func TestALoneCallerSeldomYields(t *testing.T) {
	q := &queue{maxRunning: 2}
	yields := func(calls int) (n int) {
		for range calls {
			turn := q.tryStart(time.Millisecond)
			if q.finishAlone(turn, nil, 0); turn.yields {
				n++
			}
		}
		return n
	}
	yields(loneYields)
	assert.Equal(t, 10, yields(10*loneYields))
	q.tryStart(time.Hour)
	assert.Equal(t, 10, yields(10))
}

func TestOnlyRoundingCountsAsTheSameAnswer(t *testing.T) {
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	for _, c := range []struct {
		got, want any
		isSame    bool
	}{
		{[]float32{1.00001, 1e-7, 2}, []float32{1, -1e-7, 2}, true},
		{[]float32{1.01, 2}, []float32{1, 2}, false},
		{[]float32{1e-12, 2e-12}, []float32{2e-12, 2e-12}, false},
		{[]float32{-1e9, -1e9, -1e9, 1}, []float32{-1e9, -1e9, -1e9, 2}, false},
		{[]float32{nan, inf, 1.00001}, []float32{nan, inf, 1}, true},
		{[]float32{nan}, []float32{1}, false},
		{[]float32{inf}, []float32{1}, false},
		{[]float32{inf}, []float32{-inf}, false},
		{[]complex64{1 + 1.00001i}, []complex64{1 + 1i}, true},
		{[]complex64{1 + 2i}, []complex64{1 + 1i}, false},
		{[]tensor.BF16{0x3f81}, []tensor.BF16{0x3f80}, true},
		{[]int64{1_000_001}, []int64{1_000_000}, false},
	} {
		got, _ := tensor.Of(c.got)
		want, _ := tensor.Of(c.want)
		assert.Equal(t, c.isSame, isClose(got, want, typicalSize([]*tensor.Tensor{want})), "%v and %v", got, want)
	}
}
