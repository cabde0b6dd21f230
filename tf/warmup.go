package tf

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/tensor"
)

const (
	// warmUpCalls is one cold call, then one for the pacer to time in each venue.
	warmUpCalls = 3
	// warmUpLimit ends the warm-up of a signature that is slow, or loops forever, on zeros.
	warmUpLimit = time.Second
)

// warmUp readies each of a model's signatures, both plain and with the options
// that callers gave it on the previous version, if there is one.
func warmUp(ctx context.Context, m, previous *Model, custom func(context.Context, *Model) error) error {
	// All are prepared before any runs, so TensorFlow extends its graph only once.
	var signatures []*Signature
	for _, key := range m.keys() {
		choices := [][]CallOption{nil}
		if previous != nil && previous.signatures[key] != nil {
			choices = append(choices, previous.signatures[key].varied.options()...)
		}
		for _, choice := range choices {
			// Whether a version must have what the last one had is for Check to say.
			if s, err := m.signature(key, choice); err == nil {
				signatures = append(signatures, s)
			}
		}
	}
	for _, s := range signatures {
		if ctx.Err() != nil {
			return contextError(ctx)
		}
		if err := s.compile(ctx); err != nil {
			return err
		}
		if custom != nil || s.route.keepsFeeds || len(s.route.blockers) > 0 {
			continue
		}
		// A sound model may well refuse zeros, but it has its variables.
		if err := s.callWithZeros(ctx); s.key == m.byDefault && errors.Is(err, errUnsavedVariable) {
			return err
		}
	}
	if custom != nil {
		return custom(ctx, m)
	}
	return nil
}

// refusedRun names a pool that does not exist. TensorFlow finds that out after
// it has optimized the graph and made its kernels, and before it runs any.
var refusedRun = runOptions(math.MaxInt32, 0)

// compile does the slow part of a first call, and runs none of the model's ops.
func (s *Signature) compile(ctx context.Context) error {
	e, r := s.engine, s.route
	if e.remote() { // a worker ignores the pool, and would run the graph
		return nil
	}
	c := s.newCall(ctx)
	defer c.end()
	if err := c.admit(); err != nil {
		return err
	}
	defer c.dismiss()
	c.frame = cbridge.NewFrame(&r.plan)
	for i := range s.inputs {
		if err := c.feedOne(i, tensor.Scalar(false), false); err != nil {
			return err
		}
	}
	_ = r.run(ctx, e, c.frame, refusedRun) // always fails
	return nil
}

// callWithZeros makes calls that the observer does not see, with size 1 for
// each free dimension.
func (s *Signature) callWithZeros(ctx context.Context) error {
	zeros := make([]*tensor.Tensor, len(s.inputs)) // nil stands for an input's default
	for i, spec := range s.Inputs() {
		if spec.Optional {
			continue
		}
		if spec.DType == tensor.Variant { // no op accepts an empty one
			return nil
		}
		for d, size := range spec.Shape {
			if size < 0 {
				spec.Shape[d] = 1
			}
		}
		var err error
		if zeros[i], err = tensor.Zeros(spec.DType, spec.Shape); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, warmUpLimit)
	defer cancel()
	results := make([]*tensor.Tensor, len(s.outputs))
	for range warmUpCalls {
		if err := s.callUnobserved(ctx, zeros, results); err != nil {
			return err
		}
		for _, result := range results {
			_ = result.Close() // our own releases do not panic
		}
	}
	return nil
}
