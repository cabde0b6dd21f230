package build

import (
	"cmp"
	"fmt"

	"github.com/tensorbridge/tensorbridge/internal/graphdef"
)

// Variable adds a variable, whose initial value is an Output or a constant.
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
	value, ok := initial.(Output)
	if ok {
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
	op, _ := graphdef.LookupOp("VarHandleOp") // every library has it
	handle, err := b.opNamed(name, op, Attrs{"dtype": spec.DType, "shape": spec.Shape, "shared_name": name}, nil)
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

// InitVariables adds an operation that initializes every variable so far.
func (b *Builder) InitVariables() Output {
	return b.try("InitVariables", func() (Output, error) { return b.After(b.draft.initializers...).op("NoOp", nil) })
}
