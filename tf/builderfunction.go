package tf

import (
	"errors"
	"fmt"
	"regexp"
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
		return Output{}, fromStatus(inner.root.graph.AddFunction(name, inner.graph, mapped(args, Output.native), mapped(results, Output.native)))
	})
	return name
}
