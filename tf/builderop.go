package tf

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Op adds an operation of any type that the library has registered, and returns
// its first output. Python's tf.raw_ops documents their inputs and attributes.
//
// Each input is an [Output], a []Output or []any where the op takes a list, or a
// constant: a *[tensor.Tensor], or anything that [tensor.Of] takes. A Go number
// takes the dtype that the op needs there, if it fits. Attributes that follow
// from the inputs or have defaults can be left out.
func (b *Builder) Op(opType string, attrs Attrs, inputs ...any) Output {
	return b.try(opType, func() (Output, error) { return b.op(opType, attrs, inputs...) })
}

// Const adds a copy of a *[tensor.Tensor], or of anything that [tensor.Of] takes.
func (b *Builder) Const(value any) Output {
	return b.try("Const", func() (Output, error) { return b.op("Const", Attrs{"value": value}) })
}

// Placeholder adds an input. In its shape, -1 stands for any size; a nil shape
// allows any rank, and an empty one is a scalar's.
func (b *Builder) Placeholder(name string, dt tensor.DType, shape tensor.Shape) Output {
	return b.try("Placeholder", func() (Output, error) {
		return b.Named(cmp.Or(name, b.name)).op("Placeholder", Attrs{"dtype": dt, "shape": shape})
	})
}

func (b *Builder) op(opType string, attrs Attrs, inputs ...any) (Output, error) {
	if unsoundOps.MatchString(opType) {
		return Output{}, errUnsoundOp
	}
	info, ok := lookupOp(opType)
	if !ok {
		return Output{}, unknownOp(opType)
	}
	if args := info.def.InputArg; len(inputs) != len(args) {
		return Output{}, fmt.Errorf("got %d inputs, want %d: %s", len(inputs), len(args), quoteAll(mapped(args, (*tfpb.OpDef_ArgDef).GetName)))
	}
	name, err := b.claimName(opType)
	if err != nil {
		return Output{}, err
	}
	return b.addNode(name, info.def, attrs, inputs)
}

func (b *Builder) addNode(name string, def *tfpb.OpDef, attrs Attrs, inputs []any) (Output, error) {
	d := b.draft
	if _, err := parseDevice(b.device); err != nil {
		return Output{}, err
	}
	spec := cbridge.OpSpec{Type: def.Name, Name: name, Device: b.device}
	for _, o := range b.after {
		if err := d.checkOperation(o); err != nil {
			return Output{}, fmt.Errorf("After: %w", err)
		}
		spec.After = append(spec.After, o.node.op)
	}
	encoded, err := d.encodeAttrs(def, attrs)
	if err == nil {
		err = checkAttrs(def, encoded)
	}
	if err == nil {
		err = d.noteCall(callee(def.Name, encoded))
	}
	if err != nil {
		return Output{}, err
	}
	if spec.Inputs, err = b.under(name).resolveInputs(def, encoded, inputs); err != nil {
		return Output{}, err
	}
	if err := d.addProbes(def, encoded, &spec); err != nil {
		return Output{}, err
	}
	if spec.Attrs, err = marshalAttrs(encoded); err != nil {
		return Output{}, err
	}
	node := &builtNode{name: name}
	if node.op, err = d.graph.Add(spec); err != nil {
		return Output{}, fromStatus(err)
	}
	d.pastExit[node.op] = def.Name == "Exit" || def.Name == "RefExit" || slices.ContainsFunc(spec.Inputs, func(in cbridge.Input) bool {
		return slices.ContainsFunc(in.Outputs, func(o cbridge.Output) bool { return d.pastExit[o.Operation] })
	})
	node.outputs, err = outputSpecs(d.graph, node.op)
	return Output{draft: d, node: node}, err
}

func unknownOp(opType string) error {
	registered := new(tfpb.OpList)
	if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(cbridge.RegisteredOps(), registered); err != nil {
		return err
	}
	return fmt.Errorf("the library has no such op%s", cmp.Or(
		suggestion(opType, slices.Values(mapped(registered.Op, (*tfpb.OpDef).GetName))), "; load custom ops with tf.LoadOpLibrary"))
}

func takesList(arg *tfpb.OpDef_ArgDef) bool { return arg.NumberAttr != "" || arg.TypeListAttr != "" }

// resolveInputs adds the constants and the reads of variables that the inputs need.
func (b *Builder) resolveInputs(def *tfpb.OpDef, given attrs, inputs []any) ([]cbridge.Input, error) {
	elements := make([][]any, len(inputs))
	dtypes := map[string]tensor.DType{} // by the attribute that sets it
	for _, attr := range def.Attr {
		dtypes[attr.Name] = tensor.DType(given[attr.Name].GetType())
	}
	for i, arg := range def.InputArg {
		var err error
		if elements[i], err = b.draft.elementsOf(arg, inputs[i]); err != nil {
			return nil, fmt.Errorf("input %q: %w", arg.Name, err)
		}
		for _, element := range elements[i] {
			if dt := ownDType(element); arg.TypeAttr != "" {
				dtypes[arg.TypeAttr] = cmp.Or(dtypes[arg.TypeAttr], dt)
			}
		}
	}
	resolved := make([]cbridge.Input, len(inputs))
	for i, arg := range def.InputArg {
		resolved[i].List = takesList(arg)
		for _, element := range elements[i] {
			o, err := b.resolve(element, cmp.Or(tensor.DType(arg.Type), dtypes[arg.TypeAttr]), defaultDType(def, arg.TypeAttr))
			if err == nil {
				err = guardedRanks(def.Name, given)[arg.Name].check(o)
			}
			if err != nil {
				return nil, fmt.Errorf("input %q: %w", arg.Name, err)
			}
			if arg.TypeAttr != "" {
				dtypes[arg.TypeAttr] = cmp.Or(dtypes[arg.TypeAttr], o.dtype())
			}
			resolved[i].Outputs = append(resolved[i].Outputs, o.native())
		}
	}
	return resolved, nil
}

// elementsOf returns the tensors that an input stands for, with its Outputs checked.
func (d *draft) elementsOf(arg *tfpb.OpDef_ArgDef, input any) ([]any, error) {
	elements := []any{input}
	outputs, isOutputs := input.([]Output)
	mixed, isMixed := input.([]any)
	switch list := takesList(arg); {
	case list && isOutputs:
		elements = mapped(outputs, func(o Output) any { return o })
	case list && isMixed:
		elements = mixed
	case list:
		return nil, fmt.Errorf("got %T, want a list: a []tf.Output or a []any", input)
	case isOutputs:
		return nil, errors.New("got a list, want one tensor")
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

func defaultDType(def *tfpb.OpDef, attr string) tensor.DType {
	return tensor.DType(attrDef(def, attr).GetDefaultValue().GetType())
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
	return b.op("Const", Attrs{"value": t})
}

// constantOf returns a tensor as it is, and converts a Go value to dt unless that is 0.
func constantOf(value any, dt tensor.DType) (*tensor.Tensor, error) {
	if t, ok := value.(*tensor.Tensor); ok {
		return t, nil
	}
	t, err := tensor.Of(value)
	if err != nil || dt == 0 || t.DType() == dt {
		return t, err
	}
	misfit := fmt.Errorf("the %T does not fit %s", value, dt)
	converted, err := tensor.Cast(t, dt)
	if err != nil || dt == tensor.Bool || t.DType() == tensor.Bool {
		return nil, misfit
	}
	// Rounding to a float is expected, but no fraction or imaginary part may be lost.
	if isComplex(dt) || (isFloat(dt) && !isComplex(t.DType())) {
		return converted, nil
	}
	if !survives(t, converted, t.DType()) || !survives(t, converted, tensor.Float64) { // the second shows a changed sign
		return nil, misfit
	}
	return converted, nil
}

// survives reports whether two tensors are equal when both are cast to dt.
func survives(before, after *tensor.Tensor, dt tensor.DType) bool {
	before, errBefore := tensor.Cast(before, dt)
	after, errAfter := tensor.Cast(after, dt)
	return errBefore == nil && errAfter == nil && tensor.Equal(before, after)
}

func isFloat(dt tensor.DType) bool { return strings.Contains(dt.String(), "float") }

func isComplex(dt tensor.DType) bool { return dt == tensor.Complex64 || dt == tensor.Complex128 }

func (d *draft) encodeAttrs(def *tfpb.OpDef, given Attrs) (attrs, error) {
	given = maps.Clone(given)
	if value, ok := given["value"]; ok && (def.Name == "Const" || def.Name == "HostConst") {
		// TensorFlow trusts a constant's dtype to be its value's.
		dt, _ := given["dtype"].(tensor.DType)
		t, err := constantOf(value, dt)
		if err != nil {
			return nil, err
		}
		if _, stated := given["dtype"]; stated && dt != t.DType() {
			return nil, fmt.Errorf("the value is %s, but the dtype is %v", t.DType(), given["dtype"])
		}
		if t == nil {
			return nil, errors.New("the tensor is nil")
		}
		given["value"], given["dtype"] = t, t.DType()
	}
	encoded := make(attrs, len(given))
	for _, name := range slices.Sorted(maps.Keys(given)) {
		attr := attrDef(def, name)
		if attr == nil && !internalAttr.MatchString(name) {
			return nil, fmt.Errorf("there is no attribute %q; the attributes are %s", name, quoteAll(mapped(def.Attr, (*tfpb.OpDef_AttrDef).GetName)))
		}
		var err error
		if encoded[name], err = d.encodeAttr(given[name], attr.GetType()); err != nil {
			return nil, fmt.Errorf("attribute %q: %w", name, err)
		}
	}
	return encoded, nil
}
