package main

import (
	"cmp"
	"fmt"
	"go/token"
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

// pythonOps call a function that lives in a Python interpreter.
var pythonOps = []string{"EagerPyFunc", "PyFunc", "PyFuncStateless"}

// op is an op's definition, with its attributes sorted by who sets them.
type op struct {
	*tfpb.OpDef
	renames            map[string]string // nil if tf.raw_ops lacks the op
	required, optional []*tfpb.OpDef_AttrDef
}

func newOp(def *tfpb.OpDef, renames map[string]string) *op {
	o := &op{OpDef: def, renames: renames}
	for _, attr := range def.Attr {
		switch {
		case o.inferredFrom(attr.Name) != nil:
		case attr.DefaultValue == nil:
			o.required = append(o.required, attr)
		default:
			o.optional = append(o.optional, attr)
		}
	}
	return o
}

// inferredFrom returns the first input that decides an attribute, if any does.
func (o *op) inferredFrom(attr string) *tfpb.OpDef_ArgDef {
	for _, arg := range o.InputArg {
		if attr == arg.TypeAttr || attr == arg.NumberAttr || attr == arg.TypeListAttr {
			return arg
		}
	}
	return nil
}

func (o *op) attr(name string) *tfpb.OpDef_AttrDef {
	return o.Attr[slices.IndexFunc(o.Attr, func(attr *tfpb.OpDef_AttrDef) bool { return attr.Name == name })]
}

// lengthAttr returns the attribute that gives a list its length, or "" for one tensor.
func lengthAttr(arg *tfpb.OpDef_ArgDef) string { return cmp.Or(arg.NumberAttr, arg.TypeListAttr) }

func camelCase(name string) string {
	var out string
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '_' }) {
		out += strings.ToUpper(word[:1]) + word[1:]
	}
	return out
}

func (o *op) publicName(name string) string { return cmp.Or(o.renames[name], name) }

// parameter returns the Go name of an input or attribute.
func (o *op) parameter(name string) string {
	name = o.publicName(name)
	name = name[:1] + camelCase(name)[1:]
	if token.IsKeyword(name) {
		return name + "_"
	}
	return name
}

// result returns the Go name of an output, which may be called what a parameter is.
func (o *op) result(arg *tfpb.OpDef_ArgDef) string {
	name := o.parameter(arg.Name)
	if slices.ContainsFunc(o.InputArg, func(in *tfpb.OpDef_ArgDef) bool { return o.parameter(in.Name) == name }) ||
		slices.ContainsFunc(o.required, func(attr *tfpb.OpDef_AttrDef) bool { return o.parameter(attr.Name) == name }) || name == "optional" {
		return name + "Out"
	}
	return name
}

func (o *op) optionName(attr *tfpb.OpDef_AttrDef) string {
	return o.Name + camelCase(o.publicName(attr.Name))
}

// exported lists the op's function, then those of its options.
func (o *op) exported() []string {
	names := []string{o.Name}
	for _, attr := range o.optional {
		names = append(names, o.optionName(attr))
	}
	return names
}

var goTypes = map[string]string{
	"string": "string", "int": "int64", "float": "float32", "bool": "bool",
	"type": "tensor.DType", "shape": "tensor.Shape", "tensor": "*tensor.Tensor", "func": "string",
}

func goType(attr *tfpb.OpDef_AttrDef) string {
	if element, isList := strings.CutPrefix(attr.Type, "list("); isList {
		return "[]" + goTypes[strings.TrimSuffix(element, ")")]
	}
	return goTypes[attr.Type]
}

// code returns the op's function and options.
func (o *op) code() string {
	code := fmt.Sprintf("%sfunc %s(%s) (%s) {\n%s\n}\n\n", o.comment(), o.Name, o.parameters(), o.results(), o.body())
	if len(o.optional) > 0 {
		code += fmt.Sprintf("// %[1]sAttr is an option of [%[1]s].\ntype %[1]sAttr option\n\n", o.Name)
	}
	for _, attr := range o.optional {
		code += fmt.Sprintf("%sfunc %s(value %s) %[4]sAttr {\nreturn %[4]sAttr{%q, value}\n}\n\n",
			o.optionComment(attr), o.optionName(attr), goType(attr), o.Name, attr.Name)
	}
	return code
}

func (o *op) parameters() string {
	list := []string{"builder *tf.Builder"}
	for _, arg := range o.InputArg {
		list = append(list, o.parameter(arg.Name))
	}
	if len(o.InputArg) > 0 {
		list[len(list)-1] += " any"
	}
	for _, attr := range o.required {
		list = append(list, o.parameter(attr.Name)+" "+goType(attr))
	}
	if len(o.optional) > 0 {
		list = append(list, "optional ..."+o.Name+"Attr")
	}
	return strings.Join(list, ", ")
}

func (o *op) results() string {
	var list []string
	for _, arg := range o.OutputArg {
		if lengthAttr(arg) == "" {
			list = append(list, o.result(arg)+" tf.Output")
		} else {
			list = append(list, o.result(arg)+" []tf.Output")
		}
	}
	return cmp.Or(strings.Join(list, ", "), "operation tf.Output")
}

func (o *op) body() string {
	var setUp string
	attrs := o.attrs()
	if slices.ContainsFunc(o.OutputArg, func(arg *tfpb.OpDef_ArgDef) bool { return o.isOptional(lengthAttr(arg)) }) {
		setUp, attrs = "opAttrs := "+attrs+"\n", "opAttrs"
	}
	call := o.call(attrs)
	if len(o.OutputArg) == 0 || len(o.OutputArg) == 1 && lengthAttr(o.OutputArg[0]) == "" {
		return "return " + call
	}
	var reads []string
	for _, arg := range o.OutputArg {
		reads = append(reads, o.read(arg))
	}
	return fmt.Sprintf("%sopOutputs := outputReader{operation: %s}\nreturn %s", setUp, call, strings.Join(reads, ", "))
}

func (o *op) isOptional(name string) bool {
	return name != "" && slices.Contains(o.optional, o.attr(name))
}

func (o *op) attrs() string {
	var entries []string
	for _, attr := range o.required {
		entries = append(entries, fmt.Sprintf("%q: %s", attr.Name, o.parameter(attr.Name)))
	}
	attrs := "nil"
	if len(entries) > 0 {
		attrs = "tf.Attrs{" + strings.Join(entries, ", ") + "}"
	}
	if len(o.optional) > 0 {
		return "withOptions(" + attrs + ", optional)"
	}
	return attrs
}

func (o *op) call(attrs string) string {
	if slices.Contains(pythonOps, o.Name) {
		return fmt.Sprintf("needsPython(builder, %q)", o.Name)
	}
	call := fmt.Sprintf("builder.Op(%q, %s", o.Name, attrs)
	for _, arg := range o.InputArg {
		if lengthAttr(arg) == "" {
			call += ", " + o.parameter(arg.Name)
		} else {
			call += ", asList(" + o.parameter(arg.Name) + ")"
		}
	}
	return call + ")"
}

// read returns the expression for the next output.
func (o *op) read(arg *tfpb.OpDef_ArgDef) string {
	length := lengthAttr(arg)
	switch {
	case length == "":
		return "opOutputs.one()"
	case o.isOptional(length):
		byDefault := o.attr(length).DefaultValue
		return fmt.Sprintf("opOutputs.list(opAttrs[%q], %d)", length, byDefault.GetI()+int64(len(byDefault.GetList().GetType())))
	case o.inferredFrom(length) != nil:
		length = o.inferredFrom(length).Name
	}
	return "opOutputs.list(" + o.parameter(length) + ")"
}
