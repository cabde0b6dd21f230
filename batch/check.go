package batch

import (
	"context"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// A batch proves nothing about what it does not do: equal rows can hide that they
// affect each other, and equal lengths hide what padding does. So each of these is
// checked until it has passed a few times.
const (
	joinsCalls = iota
	hasDifferentCalls
	hasDifferentRows
	pads
	fillsUp
	runsInParts
	traitCount
)

type batchTraits [traitCount]bool

const (
	passesNeeded = 3
	// maxSamples is how many calls of an early batch are run alone.
	maxSamples = 4
	// Later, one call is checked in the batches whose number is a power of two from this on.
	firstSpotCheck = 64
)

// maxRemembered bounds checks.shapes.
const maxRemembered = 256

// checks holds what has been compared.
type checks struct {
	passes  [traitCount]atomic.Int64
	batches atomic.Uint64

	mu     sync.Mutex           // guards shapes
	shapes map[string][][]int64 // of the outputs of a run, by its group and the shapes of its rows
}

// checkRows does for a run what checkBatchable could not do for outputs of unknown shape.
func (p *plan) checkRows(outputs []*tensor.Tensor, rows int) error {
	for i, t := range outputs {
		if shape := dims(t); len(shape) == 0 || shape[0] != int64(rows) {
			return unbatchable("output %q is %s for %d rows", p.signature.Outputs()[i].Name, graphdef.SpecOf(t), rows)
		}
	}
	return nil
}

// checkShapes finds an output whose shape depends on the values, as that of split text
// does. If two runs that could have been one differ in it, one shape cannot suit every call.
func (q *queue) checkShapes(group string, inputs, outputs []*tensor.Tensor) error {
	if group == "" || !slices.ContainsFunc(q.signature.Outputs(), rowsMayVary) {
		return nil
	}
	key := []byte(group)
	for i, t := range inputs {
		if q.hasRows(i, t) {
			key = appendSizes(key, dims(t)[1:])
		}
	}
	q.checks.mu.Lock()
	defer q.checks.mu.Unlock()
	for i, earlier := range q.checks.shapes[string(key)] {
		if !slices.Equal(earlier[1:], dims(outputs[i])[1:]) {
			return unbatchable("output %q is %s, and was %v for rows of the same shape, so it depends on other rows",
				q.signature.Outputs()[i].Name, graphdef.SpecOf(outputs[i]), tensor.Shape(earlier))
		}
	}
	if q.checks.shapes == nil || len(q.checks.shapes) == maxRemembered {
		q.checks.shapes = map[string][][]int64{}
	}
	q.checks.shapes[string(key)] = lists.Map(outputs, func(t *tensor.Tensor) []int64 { return t.Shape() })
	return nil
}

// chooseSamples returns the positions of the calls of b to compare, and what b would prove.
func (q *queue) chooseSamples(b *joined) ([]int, batchTraits) {
	isUnproven := func(trait int) bool { return q.checks.passes[trait].Load() < passesNeeded }
	traits := batchTraits{
		joinsCalls:        len(b.calls) > 1,
		hasDifferentCalls: isUnproven(hasDifferentCalls) && q.callsDiffer(b),
		hasDifferentRows:  isUnproven(hasDifferentRows) && q.differ(b, 0, 1, b.rows-1),
		pads:              b.isPadded,
		fillsUp:           b.filled > b.rows,
		runsInParts:       b.rows > q.maxRows,
	}
	n, number := 0, q.checks.batches.Add(1)
	if number >= firstSpotCheck && bits.OnesCount64(number) == 1 {
		n = 1
	}
	for trait, has := range traits {
		if has && isUnproven(trait) {
			n = min(maxSamples, len(b.calls))
		}
	}
	return spread(b.calls, n), traits
}

// spread returns the positions of n calls from the last back. The narrowest is among
// them, since it has the most padding.
func spread(calls []*request, n int) (positions []int) {
	if n == 0 {
		return nil
	}
	narrowest := len(calls) - 1
	for i, r := range calls {
		if r.width < calls[narrowest].width {
			narrowest = i
		}
	}
	for i := range n {
		positions = append(positions, (narrowest+len(calls)-i*len(calls)/n)%len(calls))
	}
	return positions
}

func (p *plan) callsDiffer(b *joined) bool {
	rows := b.calls[0].rows
	hasOtherRows := func(r *request) bool { return r.rows != rows }
	return slices.ContainsFunc(b.calls, hasOtherRows) || p.differ(b, 0, rows, b.rows-rows)
}

// differ compares the n rows that start at one row with those that start at another.
func (p *plan) differ(b *joined, one, another, n int) bool {
	upper, err := p.part(b, one, one+n)
	lower, otherErr := p.part(b, another, another+n)
	return err == nil && otherErr == nil && !slices.EqualFunc(upper, lower, tensor.Equal)
}

// sample holds the outputs for some rows, from a batch and from a run of their own.
type sample struct{ joined, alone []*tensor.Tensor }

// runSample runs call k by itself. Of one that ran in parts it takes no more than
// MaxSize rows, from both sides of the first cut.
func (q *queue) runSample(ctx context.Context, b *joined, k int, outputs []*tensor.Tensor) (s sample, err error) {
	from, to := 0, b.calls[k].rows
	if to > q.maxRows && q.config.MaxSize > 0 {
		from, to = 1, 1+q.maxRows
	}
	s.joined = make([]*tensor.Tensor, len(outputs))
	for i, t := range outputs {
		if s.joined[i], err = t.Slice(from, to); err != nil {
			return s, err
		}
	}
	inputs, err := q.unpadded(b, k, from, to)
	if err != nil {
		return s, err
	}
	if s.alone, err = q.runOnHost(ctx, inputs); err != nil && ctx.Err() == nil && !isRefusal(err) {
		return s, unbatchable("a call that worked in a batch fails alone: %w", err)
	}
	return s, err
}

// compare now and then runs some of b's calls alone. If the batch's results for them
// differ, its error matches ErrUnbatchable.
func (q *queue) compare(ctx context.Context, b *joined, results [][]*tensor.Tensor) (err error) {
	chosen, traits := q.chooseSamples(b)
	if len(chosen) == 0 {
		return nil
	}
	samples := make([]sample, len(chosen))
	for i, k := range chosen {
		if samples[i], err = q.runSample(ctx, b, k, results[k]); err != nil {
			return err
		}
	}
	for i, out := range q.signature.Outputs() {
		scale := typicalSize(lists.Map(samples, func(s sample) *tensor.Tensor { return s.alone[i] }))
		for _, s := range samples {
			if !isClose(s.joined[i], s.alone[i], scale) {
				return differs(out.Name, s.joined[i], s.alone[i], b.isPadded)
			}
		}
	}
	for trait, has := range traits {
		if has {
			q.checks.passes[trait].Add(1)
		}
	}
	return nil
}

// differs quotes no values: they are one caller's, and the message is logged.
func differs(name string, got, want *tensor.Tensor, isPadded bool) error {
	switch hasShape := slices.Equal(dims(got), dims(want)); {
	case !hasShape && isPadded:
		return unbatchable("output %q is %s in a padded batch, and %s alone; name it in Trim, or leave it out with tf.OnlyOutputs",
			name, graphdef.SpecOf(got), graphdef.SpecOf(want))
	case !hasShape:
		return unbatchable("output %q is %s in a batch, and %s alone", name, graphdef.SpecOf(got), graphdef.SpecOf(want))
	case isPadded:
		return unbatchable("output %q has other values in a padded batch than alone, so it depends on the padding, on other rows or on chance", name)
	}
	return unbatchable("output %q has other values in a batch than alone, so it depends on other rows or on chance", name)
}
