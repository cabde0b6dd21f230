package model

import (
	"context"
	"errors"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/savedmodel"
	"github.com/tensorbridge/tensorbridge/tensor"
)

const (
	// warmUpCalls is one cold call, then one to time in each run mode.
	warmUpCalls = 3
	// warmUpLimit ends the warm-up of a signature that is slow, or loops forever, on zeros.
	warmUpLimit = time.Second
)

// WarmUp compiles each signature, both plain and with the options that callers
// gave it on the previous version, which may be nil. With withZeros, it also
// calls those that can neither change the model nor block.
func (m *Model) WarmUp(ctx context.Context, previous *Model, withZeros bool) error {
	// All are prepared before any runs, so TensorFlow extends its graph only once.
	for _, p := range m.prepareAsIn(previous) {
		if err := errs.OfContext(ctx); err != nil {
			return err
		}
		if err := p.Compile(ctx); err != nil {
			return err
		}
		if traits := p.Traits(); !withZeros || traits.KeepsFeeds || len(traits.Blockers) > 0 {
			continue
		}
		// A sound model may well refuse zeros, but it has its variables.
		if err := callWithZeros(ctx, p); p.Key() == m.defaultKey && errors.Is(err, savedmodel.ErrUnsavedVariable) {
			return err
		}
	}
	return nil
}

func (m *Model) prepareAsIn(previous *Model) (all []*engine.Prepared) {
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
		if in.DType == tensor.Variant { // no op accepts an empty one
			return nil
		}
		shape := lists.Map(in.Shape, func(size int64) int64 { return max(size, -size) })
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
