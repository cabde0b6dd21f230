package optimize

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/optimize/kernels"
	"github.com/tensorbridge/tensorbridge/internal/profile"
)

// tune picks the kernels for small calls and for large ones, and keeps each result
// that is faster than the graph as saved.
func (s *signature) tune(portable *candidate) error {
	sizes, bounds := []*testCase{s.small}, []int64{0, math.MaxInt64}
	if s.large != nil && meets(s.rewritten.Assumptions(), s.large.inputs) {
		between := math.Sqrt(float64(s.workOf(s.small.inputs)) * float64(s.workOf(s.large.inputs)))
		sizes, bounds = append(sizes, s.large), slices.Insert(bounds, 1, int64(between)+1)
	}
	wanted, err := s.fastestKernels(portable, sizes)
	if err != nil {
		return err
	}
	for i, size := range sizes {
		best, times, err := s.bestFor(size, wanted[i], portable)
		if err != nil {
			return err
		}
		timing := Timing{Shapes: size.shapes(), Before: times[0], After: times[1], Used: isFaster(times[1], times[0]) || s.IgnoreTimes, Kernels: map[string]int{}}
		for _, kernel := range best.kernels {
			timing.Kernels[kernel.Name]++
		}
		if s.report.Timings = append(s.report.Timings, timing); timing.Used {
			s.choices, s.report.Difference = append(s.choices, choice{candidate: best, from: bounds[i], to: bounds[i+1]}), max(s.report.Difference, best.difference)
		}
	}
	if len(s.choices) == 0 || s.portable && len(s.choices) < len(sizes) { // a file has one graph for all sizes
		return errors.New("it was no faster")
	}
	s.choices = withShapeLimits(s.choices, portable)
	return nil
}

// fastestKernels times each node in each kernel, and returns the winners for each
// size. It leaves out the nodes that Portable wins.
func (s *signature) fastestKernels(portable *candidate, sizes []*testCase) ([]map[int]*kernels.Kernel, error) {
	wanted := lists.Map(sizes, func(*testCase) map[int]*kernels.Kernel { return map[int]*kernels.Kernel{} })
	if s.portable || s.ir.HasGPU {
		return wanted, nil
	}
	least, err := s.costs(portable, sizes)
	if err != nil {
		return nil, err
	}
	for _, kernel := range kernels.Others {
		if !s.mayGain(kernel, least[0]) {
			continue
		}
		c, err := s.check(func(int) *kernels.Kernel { return kernel })
		if err != nil {
			s.report.Dropped = append(s.report.Dropped, fmt.Sprintf("%s's kernels: %s", kernel.Name, firstLine(err)))
			continue
		}
		costs, err := s.costs(c, sizes)
		if s.release(c); err != nil {
			return nil, err
		}
		for i := range sizes {
			for id := range c.kernels {
				if costs[i][id] < least[i][id] {
					wanted[i][id], least[i][id] = kernel, costs[i][id]
				}
			}
		}
	}
	return wanted, nil
}

// mayGain reports whether the nodes that a kernel can run take enough time to be worth a trial.
func (s *signature) mayGain(kernel *kernels.Kernel, costs map[int]time.Duration) bool {
	_, used := kernels.Lower(s.rewritten, func(int) *kernels.Kernel { return kernel })
	var its, all time.Duration
	for id, cost := range costs {
		if all += cost; used[id] != nil {
			its += cost
		}
	}
	return its > all/20 || s.IgnoreTimes && len(used) > 0
}

// costs returns, for each size, the time of each node of the rewritten graph.
func (s *signature) costs(c *candidate, sizes []*testCase) (all []map[int]time.Duration, err error) {
	for _, size := range sizes {
		nodes, err := profile.Nodes(s.ctx, c.prepared, size.named(s.req.Inputs), s.rounds(size))
		if err != nil {
			return nil, err
		}
		costs := map[int]time.Duration{}
		for _, n := range nodes {
			costs[c.program.Origins[n.Node]] += n.Time
		}
		all = append(all, costs)
	}
	return all, nil
}

// isFaster wants a margin, since each graph that is kept has its own copy of the weights.
func isFaster(a, b time.Duration) bool { return 1.03*float64(a) < float64(b) }

// bestFor returns the graph to use at one size, the time as saved, and its own.
func (s *signature) bestFor(size *testCase, wanted map[int]*kernels.Kernel, portable *candidate) (*candidate, []time.Duration, error) {
	contenders := []*candidate{portable}
	if len(s.choices) > 0 {
		contenders[0] = s.choices[0].candidate
	}
	if !maps.Equal(wanted, contenders[0].kernels) {
		if mixed, err := s.check(func(id int) *kernels.Kernel { return wanted[id] }); err == nil {
			contenders = append(contenders, mixed)
		} else {
			s.report.Dropped = append(s.report.Dropped, "the fastest kernels: "+firstLine(err))
		}
	}
	times, err := s.race(size, append([]*engine.Prepared{s.saved}, lists.Map(contenders, func(c *candidate) *engine.Prepared { return c.prepared })...))
	if err != nil {
		return nil, nil, err
	}
	if len(contenders) == 2 && (times[2] < times[1] && len(s.choices) == 0 || isFaster(times[2], times[1])) {
		return contenders[1], []time.Duration{times[0], times[2]}, nil
	}
	return contenders[0], times, nil
}

// rounds returns how many times a graph is timed on a case.
func (s *signature) rounds(size *testCase) int {
	const budget = 150 * time.Millisecond
	if s.IgnoreTimes {
		return 2
	}
	return int(min(max(budget/max(size.took, 1), 2), 30))
}

// race returns the least time of each call. They take turns, so that a busy spell slows them
// all. In its turn, a call runs several times, to find its weights in the cache as it will in use.
func (s *signature) race(size *testCase, calls []*engine.Prepared) ([]time.Duration, error) {
	const turns = 2
	least := slices.Repeat([]time.Duration{math.MaxInt64}, len(calls))
	for range turns {
		for i, p := range calls {
			for range s.rounds(size) / turns {
				_, took, err := s.run(p, size.inputs)
				if err != nil {
					return nil, err
				}
				least[i] = min(least[i], took)
			}
		}
	}
	return least, nil
}
