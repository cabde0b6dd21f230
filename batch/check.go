package batch

import (
	"context"
	"errors"
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/tensorbridge/tensorbridge/internal/errs"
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

// checks counts what has been compared.
type checks struct {
	passes  [traitCount]atomic.Int64
	batches atomic.Uint64
}

// sample is a copy of one call's inputs, since its caller may leave.
type sample struct {
	call   int
	inputs []*tensor.Tensor
}

// takeSamples picks the calls of b to compare, while they are being read.
func (q *queue) takeSamples(b *joined) (samples []sample, err error) {
	isUnproven := func(trait int) bool { return q.checks.passes[trait].Load() < passesNeeded }
	b.traits = batchTraits{
		joinsCalls:        len(b.calls) > 1,
		hasDifferentCalls: isUnproven(hasDifferentCalls) && haveDifferentInputs(b.calls),
		hasDifferentRows:  isUnproven(hasDifferentRows) && q.rowsDiffer(b),
		pads:              b.isPadded,
		fillsUp:           b.filled > b.rows,
		runsInParts:       b.rows > q.maxRows,
	}
	n, number := 0, q.checks.batches.Add(1)
	if number >= firstSpotCheck && bits.OnesCount64(number) == 1 {
		n = 1
	}
	for trait, has := range b.traits {
		if has && isUnproven(trait) {
			n = min(maxSamples, len(b.calls))
		}
	}
	for _, call := range spread(b.calls, n) {
		s := sample{call, slices.Clone(b.calls[call].inputs)}
		for i, t := range s.inputs {
			if s.inputs[i], err = copyOf(t); err != nil {
				return nil, err
			}
		}
		samples = append(samples, s)
	}
	return samples, nil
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

func haveDifferentInputs(calls []*request) bool {
	return slices.ContainsFunc(calls[1:], func(r *request) bool { return !slices.EqualFunc(r.inputs, calls[0].inputs, tensor.Equal) })
}

// rowsDiffer compares each row with the next.
func (p *plan) rowsDiffer(b *joined) bool {
	upper, err := p.part(b, 0, b.rows-1)
	lower, otherErr := p.part(b, 1, b.rows)
	return err == nil && otherErr == nil && !slices.EqualFunc(upper, lower, tensor.Equal)
}

// compare runs the samples alone. If the batch's results for them differ, its error matches ErrUnbatchable.
func (q *queue) compare(ctx context.Context, b *joined, samples []sample, results [][]*tensor.Tensor) error {
	if len(samples) == 0 {
		return nil
	}
	alone := make([][]*tensor.Tensor, len(samples))
	for k, s := range samples {
		var err error
		switch alone[k], err = q.runOnHost(ctx, s.inputs); {
		case err == nil:
		case ctx.Err() != nil || errors.Is(err, errs.ErrModelClosed) || errors.Is(err, errs.ErrOverloaded):
			return err
		default:
			return unbatchable("a call that worked in a batch fails alone: %w", err)
		}
	}
	for i, out := range q.signature.Outputs() {
		scale := typicalSize(lists.Map(alone, func(outputs []*tensor.Tensor) *tensor.Tensor { return outputs[i] }))
		for k, s := range samples {
			if got, want := results[s.call][i], alone[k][i]; !isClose(got, want, scale) {
				return differs(out.Name, got, want, b.isPadded)
			}
		}
	}
	for trait, has := range b.traits {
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
