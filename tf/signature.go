package tf

import (
	"context"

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
type Signature struct {
	engine          *engine
	route           *route
	member          *membership // nil outside a graph context
	forwarding      *forwarding // the same
	key             string
	inputs, outputs []port
	ignoreExtra     bool
	forcePool       bool
	couldKeepInputs bool
}

var zeroSignature Signature

// orZero lets a nil Signature describe itself as empty, and fail its calls.
func (s *Signature) orZero() *Signature {
	if s == nil {
		return &zeroSignature
	}
	return s
}

// Inputs describes the inputs, in the order that [Signature.CallIndexed] takes them.
func (s *Signature) Inputs() []Spec { return specsOf(s.orZero().inputs) }

// Outputs describes the outputs, in the order that [Signature.CallIndexed] gives them.
func (s *Signature) Outputs() []Spec { return specsOf(s.orZero().outputs) }

// Call runs the signature. The results are new tensors in Go memory, apart from
// those that [KeepOutputs] names.
func (s *Signature) Call(ctx context.Context, in Tensors) (Tensors, error) {
	return s.call(ctx, in, Tensors{})
}

// call returns room, filled, if the results are few. Its callers are small
// enough to inline, so that map can stay on the user's stack.
func (s *Signature) call(ctx context.Context, in, room Tensors) (Tensors, error) {
	c := s.newCall(ctx)
	defer c.end()
	if err := c.do(c.gatherInputs(in)); err != nil {
		return nil, err
	}
	return c.namedResults(room), nil
}

// CallInto runs the signature and copies each output into the tensor of its
// name in out, which must have the output's dtype and shape. Outputs that out
// lacks are added to it as new tensors. On error, out is unchanged.
func (s *Signature) CallInto(ctx context.Context, in, out Tensors) error {
	c := s.newCall(ctx)
	defer c.end()
	err := c.gatherInputs(in)
	if err == nil {
		err = c.gatherDestinations(out)
	}
	if err := c.do(err); err != nil {
		return err
	}
	for i, result := range c.results {
		if result != nil {
			out[s.outputs[i].Name] = result
		}
	}
	return nil
}

// CallIndexed is CallInto without maps, for models with many inputs. in and out
// follow the order of [Signature.Inputs] and [Signature.Outputs]. A nil element
// of out is set to a new tensor and any other is filled, so clear out before
// reusing it if the earlier results are still needed.
func (s *Signature) CallIndexed(ctx context.Context, in, out []*tensor.Tensor) error {
	c := s.newCall(ctx)
	defer c.end()
	var err error
	if len(in) != len(c.inputs) || len(out) != len(c.outputs) {
		err = inputErrorf("", "got %d inputs and %d outputs; the inputs are %s and the outputs are %s",
			len(in), len(out), namesOf(c.inputs), namesOf(c.outputs))
	}
	copy(c.given, in)
	copy(c.destinations, out)
	if err := c.do(err); err != nil {
		return err
	}
	for i, result := range c.results {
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
	c := s.newCall(ctx)
	defer c.end()
	c.viewing = true
	err := c.gatherInputs(in)
	if fn == nil {
		err = inputErrorf("", "the function for the outputs is nil")
	}
	if err := c.do(err); err != nil {
		return err
	}
	return fn(c.namedResults(nil))
}
