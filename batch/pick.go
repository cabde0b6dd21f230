package batch

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/sched"
)

// maxCompared is how many waiting calls are looked through for those of a similar length.
const maxCompared = 256

// costsLocked keeps rows of different widths apart: a loop over 100 steps costs
// more than ten rows of 10 steps.
func (q *queue) costsLocked(r *request) *costs {
	class := bits.Len(uint(r.width))
	if q.costs[class] == nil {
		q.costs[class] = new(costs)
	}
	return q.costs[class]
}

// pickLocked returns a job for first and others of its group, or nil if first is to
// run as it is. Starting from the oldest call is what keeps a rare shape from starving.
func (q *queue) pickLocked(first *request) *job {
	switch {
	case q.whyStopped() != nil:
		return nil
	case first.isRequeued && q.config.resizes(first.rows):
		return &job{queue: q, calls: []*request{first}, size: size{first.rows, first.work()}, costs: q.costsLocked(first), expected: first.alone.Mean}
	case first.group == nil:
		return nil
	}
	costs, isLearning := q.costsLocked(first), q.config.Wait == 0
	maxRows, maxPadding := q.maxRows, math.Inf(1)
	if isLearning {
		maxRows, maxPadding = min(maxRows, costs.reach(first.rows), q.shareLocked(first.group)), costs.fixedWork()
	}
	calls, sizes := gather(first, maxRows, maxPadding, costs)
	n := len(calls)
	if isLearning {
		n = costs.choose(sizes) + 1
	}
	if n == 1 && !q.config.resizes(first.rows) {
		return nil
	}
	return &job{queue: q, calls: calls[:n], key: first.group.key, size: sizes[n-1], costs: costs, expected: costs.estimate(first, sizes[n-1]).Mean}
}

// leastShare is a batch too small to be worth leaving part of for another core.
const leastShare = 16

// shareLocked returns one core's share of the rows that wait or run. Callers that come
// back at once would else settle into one large batch, with single rows beside it.
func (q *queue) shareLocked(g *group) int {
	rows := g.rows
	for _, t := range q.running {
		rows += t.rows
	}
	return max((rows+q.maxRunning-1)/q.maxRunning, leastShare)
}

// gather returns the calls that could join first, best first, with the size of the
// batch after each. It leaves out any that would make one of them late.
//
// With evenly spread lengths, the cost of a row is least when the padding of a batch
// costs as much as the fixed part of a run. That is what maxPadding should be.
func gather(first *request, maxRows int, maxPadding float64, costs *costs) ([]*request, []size) {
	calls, sizes := []*request{first}, []size{{first.rows, first.work()}}
	lengths, useful := lists.Map(first.lengths, slices.Clone), first.work()
	now, deadline := sched.Now(), first.deadline
	for _, r := range candidates(first, maxRows) {
		rows := sizes[len(sizes)-1].rows + r.rows
		next := size{rows, float64(rows) * widthOf(first.fixedWidth, lengths, r.lengths)}
		// A little padding is always allowed, so that its gain can be measured.
		allowed := min(max(maxPadding, next.work/8), next.work/2)
		if rows > maxRows || next.work-useful-r.work() > allowed {
			continue
		}
		earliest := min(deadline, r.deadline)
		if earliest != never && now+costs.estimate(first, next).ToStart() > earliest {
			continue
		}
		for i := range lengths {
			widen(lengths[i], r.lengths[i])
		}
		calls, sizes, useful, deadline = append(calls, r), append(sizes, next), useful+r.work(), earliest
	}
	return calls, sizes
}

// candidates returns others of first's group: the oldest, or with padding the nearest in size.
func candidates(first *request, maxRows int) []*request {
	limit, isPadded := maxRows-first.rows, len(first.lengths) > 0
	if isPadded {
		limit = max(limit, maxCompared)
	}
	others := make([]*request, 0, max(min(limit, first.group.waiting.Len()), 0))
	for e := first.inGroup.Next(); e != nil && len(others) < limit; e = e.Next() {
		others = append(others, e.Value.(*request))
	}
	if isPadded {
		slices.SortStableFunc(others, func(a, b *request) int {
			return cmp.Compare(math.Abs(a.width-first.width), math.Abs(b.width-first.width))
		})
	}
	return others
}
