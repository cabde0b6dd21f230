package tf

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

var functionName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]*$`)

// Function adds a function for ops such as If, While and MapDataset, and returns
// its name for their attributes. body builds it with f, and returns the
// placeholders that are its arguments, and its results.
func (b *Builder) Function(name string, body func(f *Builder) (args, results []Output)) string {
	var inner *draft
	b.try("Function", func() (Output, error) {
		_, isOp := lookupOp(name)
		switch {
		case body == nil:
			return Output{}, errors.New("the body is nil")
		case !functionName.MatchString(name):
			return Output{}, fmt.Errorf("%q cannot name a function: use letters, digits and _, starting with a letter", name)
		case isOp || b.draft.functions[name]:
			return Output{}, fmt.Errorf("the name %q is taken", name)
		}
		b.draft.functions[name] = true
		inner = b.draft.newDraft()
		return Output{}, nil
	})
	if inner == nil {
		return name
	}
	args, results := body(&Builder{draft: inner})
	b.try("Function", func() (Output, error) {
		defer inner.finish()
		if err := inner.checkTensors(args...); err != nil {
			return Output{}, fmt.Errorf("an argument: %w", err)
		}
		if err := inner.checkTensors(results...); err != nil {
			return Output{}, fmt.Errorf("a result: %w", err)
		}
		if inner.root.graph == nil {
			return Output{}, errFinished
		}
		inner.calls[name] = inner.callees
		return Output{}, fromStatus(inner.root.graph.AddFunction(name, inner.graph, mapped(args, Output.native), mapped(results, Output.native)))
	})
	return name
}

// noteCall checks a node of the graph itself, and remembers one of a function,
// whose callees TensorFlow does not see until the graph calls it.
func (d *draft) noteCall(called string) error {
	switch {
	case !d.functions[called]:
		return nil
	case d == d.root:
		return d.calls.checkDepth(called, 0, map[string]int{})
	}
	d.callees = append(d.callees, called)
	return nil
}

// addProbes guards the ranks of a node's inputs in a function, where they change
// with the arguments of each call.
func (d *draft) addProbes(def *tfpb.OpDef, given attrs, spec *cbridge.OpSpec) error {
	add := &nodeAdder{graph: d.graph, serial: &d.probes}
	for i, arg := range def.InputArg {
		if allowed := guardedRanks(def.Name, given)[arg.Name]; allowed != (ranks{}) && d != d.root {
			for _, input := range spec.Inputs[i].Outputs {
				probe := allowed.probe(typeAttr(tensor.DType(input.DType())))
				spec.After = append(spec.After, add.add(probe.Op, probe.Attr, inputs(input)).Operation)
			}
		}
	}
	return add.err
}
