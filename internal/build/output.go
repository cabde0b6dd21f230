package build

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Output is a tensor of a draft, or an operation that has no outputs. It has no
// exported field, because tf.Output is defined as this type.
type Output struct {
	draft  *draft
	node   *builtNode // nil if the operation failed
	index  int
	handle *builtNode // set if this is the value of a variable
}

type builtNode struct {
	name    string
	outputs []graphdef.Spec
}

func (d *draft) outputOf(at graphdef.Endpoint) (Output, error) {
	specs, err := d.graph.DescribeAll(at.Node)
	return Output{draft: d, node: &builtNode{name: at.Node, outputs: specs}, index: at.Index}, err
}

// Name returns the name to feed, fetch or run. It is empty if the operation failed.
func (o Output) Name() string {
	switch {
	case o.node == nil:
		return ""
	case len(o.node.outputs) == 0:
		return o.node.name
	}
	return graphdef.Endpoint{Node: o.node.name, Index: o.index}.String()
}

// Spec returns the dtype, and what TensorFlow can infer of the shape.
func (o Output) Spec() graphdef.Spec {
	var spec graphdef.Spec
	if o.node != nil && len(o.node.outputs) > 0 {
		spec = o.node.outputs[o.index]
	}
	spec.Name, spec.Shape = o.Name(), slices.Clone(spec.Shape)
	return spec
}

// Nth returns output i of the same operation.
func (o Output) Nth(i int) Output {
	return (&Builder{draft: o.draft}).try("Nth", func() (Output, error) {
		if o.node == nil {
			return o, errReported
		}
		if i < 0 || i >= len(o.node.outputs) {
			return o, fmt.Errorf("operation %q has %d outputs, so there is no output %d", o.node.name, len(o.node.outputs), i)
		}
		o.index = i
		return o, nil
	})
}

// Handle returns a variable's resource handle.
func (o Output) Handle() Output {
	return (&Builder{draft: o.draft}).try("Handle", func() (Output, error) {
		switch {
		case o.node == nil:
			return o, errReported
		case o.handle == nil:
			return o, fmt.Errorf("%q is not a variable", o.Name())
		}
		return o.asHandle(), nil
	})
}

func (o Output) asHandle() Output {
	if o.handle == nil {
		return o
	}
	return Output{draft: o.draft, node: o.handle}
}

func (o Output) dtype() tensor.DType { return o.node.outputs[o.index].DType }

// nativeOutputs takes outputs that have passed checkTensors.
func (d *draft) nativeOutputs(outputs ...Output) []cbridge.Output {
	found, _ := d.graph.Outputs(lists.Map(outputs, func(o Output) graphdef.Endpoint { return graphdef.ParseEndpoint(o.Name()) })...)
	return found
}

// checkOperation refuses an operation that failed or belongs to another draft.
func (d *draft) checkOperation(o Output) error {
	switch {
	case o.draft == nil:
		return errors.New("the Output is the zero value")
	case o.draft.shared == d.shared && o.node == nil:
		return errReported
	case o.draft.shared != d.shared:
		return fmt.Errorf("%q belongs to another builder", o.Name())
	case o.draft != d:
		return fmt.Errorf("%q is on the other side of a function's boundary; pass it as an argument or a result", o.Name())
	}
	return nil
}

func (d *draft) checkTensors(outputs ...Output) error {
	for _, o := range outputs {
		if err := d.checkOperation(o); err != nil {
			return err
		}
		if len(o.node.outputs) == 0 {
			return fmt.Errorf("operation %q has no outputs; to wait for it, use After", o.node.name)
		}
	}
	return nil
}
