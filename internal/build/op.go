package build

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/tfgraph"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Op adds an operation. Each input is an Output, a constant, or a []any of those.
func (b *Builder) Op(opType string, attrs Attrs, inputs ...any) Output {
	return b.try(opType, func() (Output, error) { return b.op(opType, attrs, inputs...) })
}

// Const adds a constant.
func (b *Builder) Const(value any) Output {
	return b.try("Const", func() (Output, error) { return b.op("Const", Attrs{"value": value}) })
}

// Placeholder adds an input.
func (b *Builder) Placeholder(name string, dt tensor.DType, shape tensor.Shape) Output {
	return b.try("Placeholder", func() (Output, error) {
		return b.Named(cmp.Or(name, b.name)).op("Placeholder", Attrs{"dtype": dt, "shape": shape})
	})
}

func (b *Builder) op(opType string, attrs Attrs, inputs ...any) (Output, error) {
	if err := tfgraph.GuardOp(opType); err != nil {
		return Output{}, err
	}
	op, ok := graphdef.LookupOp(opType)
	if !ok {
		return Output{}, unknownOp(opType)
	}
	if args := op.Def.InputArg; len(inputs) != len(args) {
		return Output{}, fmt.Errorf("got %d inputs, want %d: %s", len(inputs), len(args), errs.QuoteAll(lists.Map(args, (*tfpb.OpDef_ArgDef).GetName)))
	}
	name, err := b.claimName(opType)
	if err != nil {
		return Output{}, err
	}
	return b.opNamed(name, op, attrs, inputs)
}

func (b *Builder) opNamed(name string, op *graphdef.Op, attrs Attrs, inputs []any) (_ Output, err error) {
	d, node := b.draft, &tfpb.NodeDef{Name: name, Op: op.Def.Name, Device: b.device}
	if _, err := graphdef.ParseDevice(b.device); err != nil {
		return Output{}, err
	}
	var controls []string
	for _, o := range b.after {
		if err := d.checkOperation(o); err != nil {
			return Output{}, fmt.Errorf("After: %w", err)
		}
		controls = append(controls, "^"+o.node.name)
	}
	if node.Attr, err = d.encodeAttrs(op, attrs); err != nil {
		return Output{}, err
	}
	if err := cmp.Or(tfgraph.GuardNode(node), d.checkCall(graphdef.Callee(node))); err != nil {
		return Output{}, err
	}
	args, err := b.under(name).resolveInputs(op, node, inputs)
	if err != nil {
		return Output{}, err
	}
	probes, err := d.addRankProbes(op, node, args)
	if err != nil {
		return Output{}, err
	}
	node.Input = slices.Concat(lists.Map(slices.Concat(args...), Output.Name), controls, probes)
	if err := d.graph.Add(node); err != nil {
		return Output{}, err
	}
	return d.outputOf(graphdef.Endpoint{Node: name})
}

func unknownOp(opType string) error {
	registered, err := graphdef.RegisteredOps()
	if err != nil {
		return err
	}
	near := errs.Suggest(opType, slices.Values(lists.Map(registered, (*tfpb.OpDef).GetName)))
	library, _ := cbridge.Load() // it has just listed its ops
	return fmt.Errorf("the library has no such op (it is TensorFlow %s)%s", library.Version, cmp.Or(near, "; load custom ops with tf.LoadOpLibrary"))
}

// resolveInputs returns the tensors of each argument. It adds the constants and
// the reads of variables that they need, and gives node the lengths of its lists.
func (b *Builder) resolveInputs(op *graphdef.Op, node *tfpb.NodeDef, inputs []any) ([][]Output, error) {
	elements := make([][]any, len(inputs))
	dtypes := map[string]tensor.DType{} // by the attribute that sets it
	for _, attr := range op.Def.Attr {
		dtypes[attr.Name] = tensor.DType(node.Attr[attr.Name].GetType())
	}
	learn := func(arg *tfpb.OpDef_ArgDef, dt tensor.DType) {
		if arg.TypeAttr != "" {
			dtypes[arg.TypeAttr] = cmp.Or(dtypes[arg.TypeAttr], dt)
		}
	}
	for i, arg := range op.Def.InputArg {
		var err error
		if elements[i], err = b.draft.elementsOf(arg, inputs[i]); err != nil {
			return nil, fmt.Errorf("input %q: %w", arg.Name, err)
		}
		for _, element := range elements[i] {
			learn(arg, ownDType(element))
		}
	}
	resolved := make([][]Output, len(inputs))
	for i, arg := range op.Def.InputArg {
		preferred := tensor.DType(op.Attr(arg.TypeAttr).GetDefaultValue().GetType())
		for _, element := range elements[i] {
			o, err := b.resolve(element, cmp.Or(tensor.DType(arg.Type), dtypes[arg.TypeAttr]), preferred)
			if err = cmp.Or(err, tfgraph.GuardedRanks(node)[arg.Name].Check(o.Spec())); err != nil {
				return nil, fmt.Errorf("input %q: %w", arg.Name, err)
			}
			learn(arg, o.dtype())
			resolved[i] = append(resolved[i], o)
		}
		if err := setListAttr(node, arg, resolved[i]); err != nil {
			return nil, err
		}
	}
	return resolved, nil
}

// setListAttr sets or checks the attribute that gives a list its length.
func setListAttr(node *tfpb.NodeDef, arg *tfpb.OpDef_ArgDef, list []Output) error {
	switch n, known := graphdef.ArgLength(arg, node.Attr); {
	case known && n != len(list):
		return fmt.Errorf("input %q has %d tensors, but attribute %q is for %d", arg.Name, len(list), arg.NumberAttr+arg.TypeListAttr, n)
	case !known && arg.NumberAttr != "":
		node.Attr[arg.NumberAttr] = graphdef.Int(int64(len(list)))
	case !known:
		node.Attr[arg.TypeListAttr] = graphdef.Types(lists.Map(list, Output.dtype)...)
	}
	return nil
}

// elementsOf returns the tensors that an input stands for, with its Outputs checked.
func (d *draft) elementsOf(arg *tfpb.OpDef_ArgDef, input any) ([]any, error) {
	elements, isList := input.([]any)
	switch {
	case graphdef.IsList(arg) && !isList:
		return nil, errors.New("got one tensor, want a list: a []tf.Output or a []any")
	case !graphdef.IsList(arg) && isList && (len(elements) == 0 || slices.ContainsFunc(elements, isOutput)):
		return nil, errors.New("got a list, want one tensor")
	case !graphdef.IsList(arg):
		elements = []any{input}
	}
	for _, element := range elements {
		if o, ok := element.(Output); ok {
			if err := d.checkTensors(o); err != nil {
				return nil, err
			}
		}
	}
	return elements, nil
}

func isOutput(input any) bool {
	_, ok := input.(Output)
	return ok
}

// ownDType returns 0 for a Go value, whose dtype depends on where it is used.
func ownDType(input any) tensor.DType {
	switch v := input.(type) {
	case Output:
		return v.dtype()
	case *tensor.Tensor:
		return v.DType()
	}
	return 0
}

// resolve turns one checked input into an Output. A Go value must take the needed
// dtype, if there is one, and otherwise takes the preferred one if it can.
func (b *Builder) resolve(input any, needed, preferred tensor.DType) (Output, error) {
	if o, ok := input.(Output); ok {
		switch {
		case o.handle != nil && needed == tensor.Resource:
			return o.asHandle(), nil
		case o.handle != nil && len(b.after) > 0:
			return b.op("ReadVariableOp", Attrs{"dtype": o.dtype()}, o)
		}
		return o, nil
	}
	t, err := constantOf(input, cmp.Or(needed, preferred))
	if err != nil && needed == 0 {
		t, err = constantOf(input, 0)
	}
	if err != nil {
		return Output{}, err
	}
	// TensorFlow's optimizer takes over the name OP/Const for a batch normalization's epsilon.
	name, err := b.claimName("Constant")
	if err != nil {
		return Output{}, err
	}
	op, _ := graphdef.LookupOp("Const")
	return b.opNamed(name, op, Attrs{"value": t}, nil)
}
