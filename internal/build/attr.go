package build

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Attrs holds an operation's attributes as Go values.
type Attrs = map[string]any

// internalAttr matches the attributes that any op may carry, such as _XlaCompile.
var internalAttr = regexp.MustCompile(`^_\w+$`)

func (d *draft) encodeAttrs(op *graphdef.Op, given Attrs) (graphdef.Attrs, error) {
	given = maps.Clone(given)
	if value, ok := given["value"]; ok && (op.Def.Name == "Const" || op.Def.Name == "HostConst") {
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
	encoded := make(graphdef.Attrs, len(given))
	for _, name := range slices.Sorted(maps.Keys(given)) {
		attr := op.Attr(name)
		if attr == nil && !internalAttr.MatchString(name) {
			return nil, fmt.Errorf("there is no attribute %q; the attributes are %s", name, errs.QuoteAll(lists.Map(op.Def.Attr, (*tfpb.OpDef_AttrDef).GetName)))
		}
		var err error
		if encoded[name], err = d.encodeAttr(given[name], attr.GetType()); err != nil {
			return nil, fmt.Errorf("attribute %q: %w", name, err)
		}
	}
	return encoded, nil
}

// encodeAttr converts a value to the declared type, or to its own if none is declared.
func (d *draft) encodeAttr(value any, declared string) (*tfpb.AttrValue, error) {
	if declared == "" {
		declared = attrTypeOf(reflect.TypeOf(value))
	}
	kind, isList := strings.CutPrefix(strings.TrimSuffix(declared, ")"), "list(")
	if !isList {
		return d.encodeOne(value, kind)
	}
	v := reflect.ValueOf(value)
	if v.Kind() != reflect.Slice && v.Kind() != reflect.Array {
		return nil, fmt.Errorf("got %T, want a slice for %s", value, declared)
	}
	list := new(tfpb.AttrValue_ListValue)
	for i := range v.Len() {
		element, err := d.encodeOne(v.Index(i).Interface(), kind)
		if err != nil {
			return nil, fmt.Errorf("element %d: %w", i, err)
		}
		appendAttr(list, element)
	}
	return graphdef.List(list), nil
}

func attrTypeOf(t reflect.Type) string {
	if kind := scalarAttrTypeOf(t); kind != "" {
		return kind
	}
	if t.Kind() == reflect.Slice {
		return "list(" + cmp.Or(scalarAttrTypeOf(t.Elem()), "string") + ")"
	}
	return "string"
}

func scalarAttrTypeOf(t reflect.Type) string {
	switch t {
	case nil, reflect.TypeFor[[]byte]():
		return "string"
	case reflect.TypeFor[tensor.DType]():
		return "type"
	case reflect.TypeFor[tensor.Shape]():
		return "shape"
	}
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Bool:
		return "bool"
	case zero.CanInt() || zero.CanUint():
		return "int"
	case zero.CanFloat():
		return "float"
	}
	return ""
}

func (d *draft) encodeOne(value any, kind string) (*tfpb.AttrValue, error) {
	v := reflect.ValueOf(value)
	integer, isInteger := integerOf(v)
	dt, isDType := value.(tensor.DType)
	data, isBytes := value.([]byte)
	switch {
	case kind == "string" && v.Kind() == reflect.String:
		return graphdef.String(v.String()), nil
	case kind == "string" && isBytes:
		return graphdef.String(string(data)), nil
	case kind == "int" && isInteger:
		return graphdef.Int(integer), nil
	case kind == "float" && isInteger:
		return graphdef.Float(float32(integer)), nil
	case kind == "float" && v.CanFloat():
		return graphdef.Float(float32(v.Float())), nil
	case kind == "bool" && v.Kind() == reflect.Bool:
		return graphdef.Bool(v.Bool()), nil
	case kind == "type" && isDType:
		if dt.Size() == 0 && dt != tensor.String && dt != tensor.Variant && dt != tensor.Resource {
			return nil, fmt.Errorf("there is no %s", dt)
		}
		return graphdef.Type(dt), nil
	case kind == "shape" && (value == nil || v.Kind() == reflect.Slice):
		return encodeShape(v)
	case kind == "tensor":
		return encodeTensor(value)
	case kind == "func" && v.Kind() == reflect.String:
		if name := v.String(); !d.functions[name] {
			return nil, fmt.Errorf("the graph has no function %q%s", name, errs.Suggest(name, maps.Keys(d.functions)))
		}
		return graphdef.Func(v.String()), nil
	}
	return nil, fmt.Errorf("got %T, want a value for the type %q; tf.Attrs lists them", value, kind)
}

func integerOf(v reflect.Value) (int64, bool) {
	switch {
	case v.CanInt():
		return v.Int(), v.Type() != reflect.TypeFor[tensor.DType]()
	case v.CanUint():
		return int64(v.Uint()), v.Uint() <= math.MaxInt64
	}
	return 0, false
}

// encodeShape refuses the shapes that TensorFlow aborts on.
func encodeShape(dims reflect.Value) (*tfpb.AttrValue, error) {
	shape := &tfpb.TensorShape{UnknownRank: !dims.IsValid() || dims.IsNil()}
	elements := int64(1)
	for i := 0; !shape.UnknownRank && i < dims.Len(); i++ {
		size, ok := integerOf(reflect.ValueOf(dims.Index(i).Interface()))
		if !ok || size < -1 {
			return nil, fmt.Errorf("dimension %d is not a size or -1", i)
		}
		if i >= tensor.MaxRank || max(size, 1) > math.MaxInt64/elements {
			return nil, fmt.Errorf("the shape has over %d dimensions, or more elements than an int64 can count", tensor.MaxRank)
		}
		elements *= max(size, 1)
		shape.Dim = append(shape.Dim, &tfpb.TensorShape_Dim{Size: size})
	}
	return &tfpb.AttrValue{Value: &tfpb.AttrValue_Shape{Shape: shape}}, nil
}

func encodeTensor(value any) (*tfpb.AttrValue, error) {
	t, err := constantOf(value, 0)
	if err != nil {
		return nil, err
	}
	return graphdef.Tensor(t)
}

func appendAttr(list *tfpb.AttrValue_ListValue, element *tfpb.AttrValue) {
	switch v := element.Value.(type) {
	case *tfpb.AttrValue_S:
		list.S = append(list.S, v.S)
	case *tfpb.AttrValue_I:
		list.I = append(list.I, v.I)
	case *tfpb.AttrValue_F:
		list.F = append(list.F, v.F)
	case *tfpb.AttrValue_B:
		list.B = append(list.B, v.B)
	case *tfpb.AttrValue_Type:
		list.Type = append(list.Type, v.Type)
	case *tfpb.AttrValue_Shape:
		list.Shape = append(list.Shape, v.Shape)
	case *tfpb.AttrValue_Tensor:
		list.Tensor = append(list.Tensor, v.Tensor)
	case *tfpb.AttrValue_Func:
		list.Func = append(list.Func, v.Func)
	}
}
