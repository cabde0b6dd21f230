package build

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/tfgraph"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

var functionName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]*$`)

// Function adds the function that body builds, and returns its name.
func (b *Builder) Function(name string, body func(f *Builder) (args, results []Output)) string {
	var inner *draft
	b.try("Function", func() (Output, error) {
		_, isOp := graphdef.LookupOp(name)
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
		return Output{}, inner.root.graph.Native.AddFunction(name, inner.graph.Native, inner.nativeOutputs(args...), inner.nativeOutputs(results...))
	})
	return name
}

// checkCall checks a node of the graph itself, and remembers one of a function,
// whose callees TensorFlow does not see until the graph calls it.
func (d *draft) checkCall(called string) error {
	switch {
	case !d.functions[called]:
		return nil
	case d == d.root:
		return d.calls.CheckDepth(called)
	}
	d.callees = append(d.callees, called)
	return nil
}

// addRankProbes guards the ranks of a node's inputs in a function, where they
// change with the arguments of each call. It returns control inputs for the node.
func (d *draft) addRankProbes(op *graphdef.Op, node *tfpb.NodeDef, args [][]Output) (controls []string, err error) {
	if d == d.root {
		return nil, nil
	}
	first := len(d.probes.List)
	for i, arg := range op.Def.InputArg {
		for _, input := range args[i] {
			if allowed, guarded := tfgraph.GuardedRanks(node)[arg.Name]; guarded {
				controls = append(controls, "^"+allowed.AddProbe(&d.probes, graphdef.Type(input.dtype()), input.Name()))
			}
		}
	}
	return controls, d.graph.Add(d.probes.List[first:]...)
}
