package tf

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tensorbridge/tensorbridge/cbridge"
)

// Variable adds a variable with the dtype and shape of its initial value, which
// is an [Output] or a constant. Its name, under the Builder's scope, is also the
// one that a [GraphContext] shares it by. Without a name it is private.
//
// The result stands for the variable's value, and for the variable itself where
// an op takes a resource, as AssignVariableOp does. It has no value until
// [Builder.InitVariables] has run, or the context has set it.
func (b *Builder) Variable(name string, initial any) Output {
	return b.try("Variable", func() (Output, error) { return b.Named(cmp.Or(name, b.name)).variable(initial) })
}

func (b *Builder) variable(initial any) (Output, error) {
	b.after = nil // only its uses wait
	name, err := b.claimName("Variable")
	if err != nil {
		return Output{}, err
	}
	helpers := b.under(name)
	value, isOutput := initial.(Output)
	if isOutput {
		err = b.draft.checkTensors(value)
	} else {
		value, err = helpers.resolve(initial, 0, 0)
	}
	if err != nil {
		return Output{}, fmt.Errorf("the initial value: %w", err)
	}
	if value.handle != nil {
		return Output{}, fmt.Errorf("the initial value is the variable %q, which may not be set first; pass its initial value", value.handle.name)
	}
	spec := value.Spec()
	info, _ := lookupOp("VarHandleOp") // every library has it
	handle, err := b.addNode(name, info.def, Attrs{"dtype": spec.DType, "shape": spec.Shape, "shared_name": name}, nil)
	if err != nil {
		return Output{}, err
	}
	assign, err := helpers.op("AssignVariableOp", nil, handle, value)
	if err != nil {
		return Output{}, err
	}
	b.draft.initializers = append(b.draft.initializers, assign)
	read, err := helpers.op("ReadVariableOp", Attrs{"dtype": spec.DType}, handle)
	read.handle = handle.node
	return read, err
}

// InitVariables adds an operation that gives every variable so far its initial
// value, whatever value it has by then.
func (b *Builder) InitVariables() Output {
	return b.try("InitVariables", func() (Output, error) { return b.After(b.draft.initializers...).op("NoOp", nil) })
}

// Gradients returns the derivative of the sum of y by each of xs, which may be
// variables. Every op between them needs a gradient in TensorFlow's C++
// library, which has fewer than Python.
func (b *Builder) Gradients(y Output, xs ...Output) []Output {
	var gradients []Output
	failed := b.try("Gradients", func() (_ Output, err error) {
		gradients, err = b.gradients(y, xs)
		return Output{}, err
	})
	if gradients == nil {
		return slices.Repeat([]Output{failed}, len(xs))
	}
	return gradients
}

func (b *Builder) gradients(y Output, xs []Output) ([]Output, error) {
	d := b.draft
	for _, o := range append([]Output{y}, xs...) {
		if err := d.checkTensors(o); err != nil {
			return nil, err
		}
		if dt := o.dtype(); !isFloat(dt) && !isComplex(dt) {
			return nil, fmt.Errorf("%q is %s, which has no gradient", o.Name(), dt)
		}
	}
	if d.pastExit[y.node.op] {
		return nil, fmt.Errorf("%q depends on an Exit op, which has no gradient", y.Name())
	}
	if len(xs) == 0 {
		return nil, nil
	}
	// TensorFlow answers only once for a tensor that is asked for twice.
	var distinct []cbridge.Output
	positions := map[cbridge.Output]int{}
	for _, x := range xs {
		source := x.asHandle().native()
		if _, seen := positions[source]; !seen {
			positions[source] = len(distinct)
			distinct = append(distinct, source)
		}
	}
	scope, err := b.Named("").claimName("gradients")
	if err != nil {
		return nil, err
	}
	// TensorFlow's own starting value could not be differentiated a second time.
	start := b.under(scope)
	dy, err := start.op("OnesLike", nil, y)
	if err == nil {
		dy, err = start.op("StopGradient", nil, dy)
	}
	if err != nil {
		return nil, err
	}
	found, err := d.graph.AddGradients(scope+"/backward", y.native(), dy.native(), distinct)
	if err != nil {
		return nil, fromStatus(err)
	}
	// Identities give the results names that we know.
	results := b.under(scope + "/result")
	gradients := make([]Output, len(xs))
	for i, x := range xs {
		at := found[positions[x.asHandle().native()]]
		if at.Operation == (cbridge.Operation{}) {
			return nil, fmt.Errorf("no gradient flows from %q to %q", y.Name(), x.Name())
		}
		node := &builtNode{op: at.Operation}
		if node.outputs, err = outputSpecs(d.graph, at.Operation); err != nil {
			return nil, err
		}
		if gradients[i], err = results.op("Identity", nil, Output{draft: d, node: node, index: int(at.Index)}); err != nil {
			return nil, err
		}
	}
	return gradients, nil
}
