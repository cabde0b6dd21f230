package model

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/tensor"
)

const (
	// warmUpCalls is one cold call, then one to time in each run mode.
	warmUpCalls = 3
	// warmUpLimit ends the warm-up of a signature that is slow, or loops forever, on zeros.
	warmUpLimit = time.Second
)

// CheckKeepsDefault refuses a version that callers of the previous one's default signature could not call.
func (m *Model) CheckKeepsDefault(previous *Model) error {
	if previous == nil || previous.signatures[previous.defaultKey] == nil {
		return nil
	}
	if m.signatures[m.defaultKey] == nil || previous.defaultKey == servingDefault && m.defaultKey != servingDefault {
		return fmt.Errorf("the default signature, %q, is gone; the signatures are %s", previous.defaultKey, errs.QuoteAll(m.keys()))
	}
	return nil
}

// WarmUp compiles each signature, both plain and with the options that callers
// gave it on the previous version, which may be nil. With withZeros, it also
// calls those that can neither change the model nor block.
//
// It fails if the default signature can never run, or one that could before.
func (m *Model) WarmUp(ctx context.Context, previous *Model, withZeros bool) error {
	// All are prepared before any runs, so TensorFlow extends its graph only once.
	for _, p := range m.prepareAll(previous) {
		err := warmUp(ctx, p, withZeros)
		if ended := errs.OfContext(ctx); ended != nil {
			return ended
		}
		if s := m.signatures[p.Key()]; p == s.plain {
			s.neverRuns = err
		}
	}
	for _, key := range m.keys() {
		s := m.signatures[key]
		if s.plain == nil && !hasResourceOutput(s.request) { // OnlyOutputs gets round those
			s.neverRuns = s.err
		}
		ranBefore := previous != nil && previous.signatures[key] != nil && previous.signatures[key].neverRuns == nil
		if s.neverRuns != nil && (key == m.defaultKey || ranBefore) {
			return fmt.Errorf("signature %q can never run: %w", key, s.neverRuns)
		}
	}
	return nil
}

func hasResourceOutput(req engine.Request) bool {
	return slices.ContainsFunc(req.Outputs, func(p engine.Port) bool { return p.DType == tensor.Resource })
}

// warmUp returns an error only if no input could make the call succeed.
func warmUp(ctx context.Context, p *engine.Prepared, withZeros bool) error {
	if err := p.Compile(ctx); err != nil {
		return err
	}
	// Where a call is harmless, it is the better judge.
	takesVariant := slices.ContainsFunc(p.Inputs(), func(in engine.Port) bool { return in.DType == tensor.Variant && !in.Optional })
	if traits := p.Traits(); traits.HasEffects() || takesVariant { // no op accepts an empty variant
		return p.CheckComplete()
	}
	if !withZeros && p.CheckComplete() == nil {
		return nil
	}
	err := callWithZeros(ctx, p) // a sound model may well refuse them
	for _, text := range []string{"Could not find variable", "must feed a value", "No registered", "No OpKernel", "NHWC"} {
		if errs.Mentions(err, text) {
			return err
		}
	}
	return nil
}

func (m *Model) prepareAll(previous *Model) (all []*engine.Prepared) {
	for _, key := range m.keys() {
		choices := []*engine.Options{nil}
		if previous != nil && previous.signatures[key] != nil {
			for _, v := range previous.signatures[key].knownVariations() {
				choices = append(choices, &v.options)
			}
		}
		for _, choice := range choices {
			// Whether a version must have what the last one had is for the user's check to say.
			if p, err := m.Signature(key, choice); err == nil {
				all = append(all, p)
			}
		}
	}
	return all
}

// callWithZeros gives each free dimension the size 1.
func callWithZeros(ctx context.Context, p *engine.Prepared) (err error) {
	zeros := make([]*tensor.Tensor, len(p.Inputs())) // nil stands for an input's default
	for i, in := range p.Inputs() {
		if in.Optional {
			continue
		}
		shape := lists.Map(in.Shape, func(size int64) int64 {
			if size < 0 {
				return 1
			}
			return size
		})
		if zeros[i], err = tensor.Zeros(in.DType, shape); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, warmUpLimit)
	defer cancel()
	for range warmUpCalls {
		results, err := p.Run(ctx, zeros...)
		if err != nil {
			return err
		}
		native.CloseAll(results)
	}
	return nil
}
