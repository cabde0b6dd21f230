package main

import (
	"cmp"
	"fmt"
	"go/doc/comment"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

const pages = "https://www.tensorflow.org/api_docs/python/tf/raw_ops/"

// comment describes an op by its definition alone.
func (o *op) comment() string {
	var inputs, attrs, outputs, dtypes, options []string
	for _, arg := range o.InputArg {
		inputs = append(inputs, o.parameter(arg.Name)+": "+o.describeArg(arg))
	}
	for _, attr := range o.required {
		attrs = append(attrs, o.parameter(attr.Name)+": "+describeAttr(attr))
	}
	for _, arg := range o.OutputArg {
		outputs = append(outputs, o.result(arg)+": "+o.describeArg(arg))
	}
	for _, attr := range o.Attr {
		if o.inferredFrom(attr.Name) != nil && attr.Type != "int" {
			dtypes = append(dtypes, attr.Name+": "+describeAttr(attr))
		}
	}
	for _, attr := range o.optional {
		options = append(options, fmt.Sprintf("[%s]: %s by default", o.optionName(attr), describeValue(attr.DefaultValue)))
	}
	text := o.Name + " adds the op of that name."
	if o.IsStateful {
		text += " It is stateful."
	}
	text += "\n\n" + section("Inputs", inputs) + section("Attributes", attrs) + section("Options", options) +
		section("Outputs", outputs) + section("Inferred from the inputs", dtypes)
	if o.renames != nil {
		text += "See " + pages + o.Name + ".\n\n"
	} else {
		text += "TensorFlow's manual has no page for it.\n\n"
	}
	switch {
	case o.Deprecation != nil:
		text += fmt.Sprintf("Deprecated: TensorFlow removed it in GraphDef version %d. Build fails, with its advice on what to use.\n", o.Deprecation.Version)
	case slices.Contains(pythonOps, o.Name):
		text += "Deprecated: Only Python can run it, so Build fails.\n"
	}
	return wrap(text)
}

func (o *op) optionComment(attr *tfpb.OpDef_AttrDef) string {
	return wrap(fmt.Sprintf("%s sets the attribute %s: %s. The default is %s.", o.optionName(attr), attr.Name, describeAttr(attr), describeValue(attr.DefaultValue)))
}

func section(title string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	return title + ":\n  - " + strings.Join(items, "\n  - ") + "\n\n"
}

// wrap turns text into a doc comment, with lines of even length.
func wrap(text string) string {
	printer := comment.Printer{TextPrefix: "// ", TextWidth: 96}
	return string(printer.Text(new(comment.Parser).Parse(text)))
}

// attrName returns what the function's comment calls an attribute.
func (o *op) attrName(name string) string {
	switch {
	case o.isOptional(name):
		return "[" + o.optionName(o.attr(name)) + "]"
	case o.inferredFrom(name) == nil:
		return o.parameter(name)
	}
	return name
}

func (o *op) describeArg(arg *tfpb.OpDef_ArgDef) string {
	if arg.TypeListAttr != "" {
		return "a list, of the dtypes " + o.attrName(arg.TypeListAttr)
	}
	dtype := tensor.DType(arg.Type).String()
	if arg.TypeAttr != "" {
		dtype = o.attrName(arg.TypeAttr)
	}
	if arg.IsRef {
		dtype = "reference to " + dtype
	}
	if arg.NumberAttr != "" {
		return fmt.Sprintf("a list of %s, each %s", o.attrName(arg.NumberAttr), dtype)
	}
	return dtype
}

var kinds = map[string]string{"type": "dtype", "func": "function name"}

func describeAttr(attr *tfpb.OpDef_AttrDef) string {
	element, isList := strings.CutPrefix(strings.TrimSuffix(attr.Type, ")"), "list(")
	text := cmp.Or(kinds[element], element)
	switch {
	case isList && attr.Minimum > 0:
		text = fmt.Sprintf("%d or more %ss", attr.Minimum, text)
	case isList:
		text += "s"
	case attr.HasMinimum:
		text += fmt.Sprintf(", at least %d", attr.Minimum)
	case attr.Type == "type" && attr.AllowedValues == nil:
		text = "any dtype"
	}
	if attr.AllowedValues != nil {
		text += ", from " + strings.Join(describeList(attr.AllowedValues.GetList()), ", ")
	}
	return text
}

func describeValue(value *tfpb.AttrValue) string {
	switch v := value.Value.(type) {
	case *tfpb.AttrValue_S:
		return strconv.Quote(string(v.S))
	case *tfpb.AttrValue_I:
		return fmt.Sprint(v.I)
	case *tfpb.AttrValue_F:
		return fmt.Sprint(v.F)
	case *tfpb.AttrValue_B:
		return fmt.Sprint(v.B)
	case *tfpb.AttrValue_Type:
		if v.Type == 0 {
			return "none"
		}
		return tensor.DType(v.Type).String()
	case *tfpb.AttrValue_Shape:
		return describeShape(v.Shape)
	case *tfpb.AttrValue_Tensor:
		t, _ := tensor.UnmarshalProto(v.Tensor) // the registry's own
		return t.String()
	case *tfpb.AttrValue_Func:
		return cmp.Or(v.Func.Name, "none")
	}
	return "{" + strings.Join(describeList(value.GetList()), ", ") + "}"
}

func describeList(list *tfpb.AttrValue_ListValue) []string {
	return slices.Concat(
		describeEach(list.GetS(), func(s []byte) string { return strconv.Quote(string(s)) }),
		describeEach(list.GetI(), func(i int64) string { return fmt.Sprint(i) }),
		describeEach(list.GetF(), func(f float32) string { return fmt.Sprint(f) }),
		describeEach(list.GetB(), strconv.FormatBool),
		describeEach(list.GetType(), func(dt int32) string { return tensor.DType(dt).String() }),
		describeEach(list.GetShape(), describeShape))
}

func describeEach[T any](values []T, describe func(T) string) (texts []string) {
	for _, v := range values {
		texts = append(texts, describe(v))
	}
	return texts
}

func describeShape(shape *tfpb.TensorShape) string {
	if shape.GetUnknownRank() {
		return "any shape"
	}
	return "{" + strings.Join(describeEach(shape.GetDim(), func(d *tfpb.TensorShape_Dim) string { return fmt.Sprint(d.Size) }), ", ") + "}"
}
