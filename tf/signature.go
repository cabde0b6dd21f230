package tf

import (
	"cmp"
	"context"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Tensors holds a call's inputs or outputs by name.
type Tensors = map[string]*tensor.Tensor

// Signature is a prepared call: its names are resolved, its order is fixed and
// its options are chosen. It is safe for concurrent use, and works until its
// model or session is closed.
//
// Every way of calling borrows the inputs. They must not change during the
// call, and are the caller's again when it returns.
type Signature engine.Prepared

func (s *Signature) prepared() *engine.Prepared { return (*engine.Prepared)(s) }

// Inputs describes the inputs, in the order that [Signature.CallIndexed] takes them.
func (s *Signature) Inputs() []Spec { return specsOf(s.prepared().Inputs()) }

// Outputs describes the outputs, in the order that [Signature.CallIndexed] gives them.
func (s *Signature) Outputs() []Spec { return specsOf(s.prepared().Outputs()) }

// Call runs the signature. The results are new tensors in Go memory, apart from
// those that [KeepOutputs] names.
func (s *Signature) Call(ctx context.Context, in Tensors) (Tensors, error) {
	return s.call(ctx, in, Tensors{})
}

// call reuses the given map for up to 8 outputs. Its callers are small enough
// to inline, so that map can stay on the user's stack.
func (s *Signature) call(ctx context.Context, in, reuse Tensors) (Tensors, error) {
	c := s.prepared().NewCall(ctx)
	defer c.End()
	if err := c.Do(c.SetInputs(in), wrapCall); err != nil {
		return nil, err
	}
	return c.Results(reuse), nil
}

// CallInto runs the signature and copies each output into the tensor of its
// name in out, which must have the output's dtype and shape. Outputs that out
// lacks are added to it as new tensors. On error, out is unchanged.
func (s *Signature) CallInto(ctx context.Context, in, out Tensors) error {
	c := s.prepared().NewCall(ctx)
	defer c.End()
	if err := c.Do(cmp.Or(c.SetInputs(in), c.SetDestinations(out)), wrapCall); err != nil {
		return err
	}
	for i, result := range c.Out {
		if result != nil {
			out[c.Outputs()[i].Name] = result
		}
	}
	return nil
}

// CallIndexed is CallInto without maps, for models with many inputs. in and out
// follow the order of [Signature.Inputs] and [Signature.Outputs]. A nil element
// of out is set to a new tensor and any other is filled, so clear out before
// reusing it if the earlier results are still needed.
func (s *Signature) CallIndexed(ctx context.Context, in, out []*tensor.Tensor) error {
	c := s.prepared().NewCall(ctx)
	defer c.End()
	if err := c.Do(c.SetInOrder(in, out), wrapCall); err != nil {
		return err
	}
	for i, result := range c.Out {
		if result != nil {
			out[i] = result
		}
	}
	return nil
}

// CallView runs the signature and shows fn the outputs in TensorFlow's own
// memory, with no copy. Read them with [tensor.View], and do not write to them:
// one may be an input or a weight of the model. They, and any tensor that shares
// their storage, are closed when fn returns or panics. Strings, variants and
// kept outputs come as they do from Call. The error from fn is returned as it is.
func (s *Signature) CallView(ctx context.Context, in Tensors, fn func(out Tensors) error) error {
	c := s.prepared().NewCall(ctx)
	defer c.End()
	c.View = true
	err := c.SetInputs(in)
	if fn == nil {
		err = errs.Inputf("", "the function for the outputs is nil")
	}
	if err := c.Do(err, wrapCall); err != nil {
		return err
	}
	return fn(c.Results(nil))
}
