package bind

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/scratch"
	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

type fieldForm int

const (
	tensorField fieldForm = iota
	scalarField
	flatField
	nestedField
)

// field moves one struct field to or from a tensor.
type field struct {
	name   string
	offset uintptr
	goType reflect.Type
	spec   *graphdef.Spec
	form   fieldForm

	// For an input that is a scalar or flat: its shape, the dimension that its
	// length decides (or -1), and the product of the others.
	shape   []int64
	free    int
	rowSize int

	flattened sync.Pool // of *scratch.Value, for a nested input
}

func newField(owner reflect.Type, member reflect.StructField, p *engine.Port, isInput bool) (*field, error) {
	if !member.IsExported() {
		return nil, errors.New("it is not exported")
	}
	f := &field{name: member.Name, goType: member.Type, spec: &p.Spec}
	for _, i := range member.Index {
		if owner.Kind() != reflect.Struct {
			return nil, errors.New("it is behind an embedded pointer")
		}
		f.offset, owner = f.offset+owner.Field(i).Offset, owner.Field(i).Type
	}
	if f.goType == reflect.TypeFor[*tensor.Tensor]() {
		return f, nil
	}
	if p.Kept || p.DType == tensor.Variant {
		return nil, errors.New("it must be a *tensor.Tensor")
	}
	element, depth, hasArray := f.goType, 0, false
	for ; depth <= tensor.MaxRank && (element.Kind() == reflect.Slice || element.Kind() == reflect.Array); depth++ {
		hasArray = hasArray || element.Kind() == reflect.Array
		element = element.Elem()
	}
	want, err := goTypeOf(p.DType)
	switch {
	case err != nil:
		return nil, err
	case element != want:
		return nil, fmt.Errorf("its elements are %s, not %s", element, want)
	case depth == 0:
		f.form = scalarField
		if slices.ContainsFunc(p.Shape, func(size int64) bool { return size != 1 && size != -1 }) {
			return nil, errors.New("it holds only one element")
		}
		f.shape = slices.Repeat([]int64{1}, len(p.Shape))
	case depth == 1 && !hasArray:
		f.form = flatField
		if isInput {
			return f, f.planFlatShape()
		}
	case hasArray && !isInput:
		return nil, errors.New("an output takes slices, not arrays")
	case !p.AnyRank && depth != len(p.Shape):
		return nil, fmt.Errorf("it has %d dimensions", depth)
	case !isInput && !slicesOf(want, depth).AssignableTo(f.goType):
		return nil, fmt.Errorf("an output's rows cannot be of a named type; use %s", slicesOf(want, depth))
	default:
		f.form = nestedField
	}
	return f, nil
}

func slicesOf(t reflect.Type, depth int) reflect.Type {
	for range depth {
		t = reflect.SliceOf(t)
	}
	return t
}

func goTypeOf(dt tensor.DType) (reflect.Type, error) {
	zero, err := tensor.Zeros(dt, nil)
	if err != nil {
		return nil, err
	}
	element, err := zero.Nested()
	return reflect.TypeOf(element), err
}

func (f *field) planFlatShape() (err error) {
	if f.shape = slices.Clone(f.spec.Shape); f.spec.AnyRank {
		f.shape = []int64{-1}
	}
	if f.free = slices.Index(f.shape, -1); f.free >= 0 {
		f.shape[f.free] = 1
	}
	if slices.Contains(f.shape, -1) {
		return errors.New("a flat slice cannot give two dimensions their sizes; nest it, or use a *tensor.Tensor")
	}
	f.rowSize, err = tensor.Shape(f.shape).NumElements()
	return err
}

// fieldTensor holds one field's tensor by value, so that a call allocates them all at once.
type fieldTensor struct {
	storage.Array
	dims      [4]int64
	flattened *scratch.Value
}

// read returns the field at p as a tensor.
func (f *field) read(p unsafe.Pointer, into *fieldTensor) (*tensor.Tensor, error) {
	layout := storage.Layout{DType: int32(f.spec.DType), Shape: f.shape, Data: p, Len: 1}
	switch f.form {
	case tensorField:
		return *(**tensor.Tensor)(p), nil
	case nestedField:
		return f.readNested(p, into)
	case flatField:
		elements := *(*[]byte)(p) // only its address and length are used
		layout.Data, layout.Len = unsafe.Pointer(unsafe.SliceData(elements)), len(elements)
		if elements == nil && f.spec.Optional {
			return nil, nil
		}
		rows := 1
		if f.free >= 0 && f.rowSize > 0 {
			rows = layout.Len / f.rowSize
			layout.Shape = append(into.dims[:0], f.shape...)
			layout.Shape[f.free] = int64(rows)
		}
		if rows*f.rowSize != layout.Len {
			return nil, fmt.Errorf("%d elements do not make a %s", layout.Len, f.spec)
		}
	}
	layout.Capacity = layout.Len
	into.Init(layout)
	return (*tensor.Tensor)(&into.Array), nil
}

// recycle ends the use of what read returned.
func (f *field) recycle(into *fieldTensor) {
	if into.flattened != nil {
		into.flattened.Nested = reflect.Value{}
		f.flattened.Put(into.flattened)
	}
}

func (f *field) readNested(p unsafe.Pointer, into *fieldTensor) (*tensor.Tensor, error) {
	if into.flattened, _ = f.flattened.Get().(*scratch.Value); into.flattened == nil {
		into.flattened = new(scratch.Value)
	}
	into.flattened.Nested = reflect.NewAt(f.goType, p).Elem()
	t, err := tensor.Of(into.flattened)
	if err != nil || t.NumElements() > 0 || f.spec.AnyRank {
		return t, err
	}
	// An empty slice says nothing of the dimensions inside it.
	shape := t.Shape()
	for i := slices.Index(shape, 0) + 1; i < len(shape); i++ {
		shape[i] = max(shape[i], f.spec.Shape[i])
	}
	return t.Reshape(shape)
}

// write stores a call's result in the field at p.
func (f *field) write(p unsafe.Pointer, t *tensor.Tensor) error {
	switch {
	case t == nil: // as when a Holder has swapped in a version without it
		return errors.New("the call did not return it")
	case f.form == tensorField:
		*(**tensor.Tensor)(p) = t
		return nil
	case native.Layout(t).Buffer != nil:
		return errors.New("it is not in Go memory, so the field must be a *tensor.Tensor")
	}
	target, layout := reflect.NewAt(f.goType, p).Elem(), native.Layout(t)
	var value reflect.Value
	switch {
	case t.DType() != f.spec.DType:
	case f.form == flatField:
		value = reflect.SliceAt(f.goType.Elem(), layout.Data, layout.Len)
	case f.form == scalarField && layout.Len == 1:
		value = reflect.NewAt(f.goType, layout.Data).Elem()
	case f.form == nestedField:
		nested, err := t.Nested()
		if err != nil {
			return err
		}
		value = reflect.ValueOf(nested)
	}
	if !value.IsValid() || !value.Type().AssignableTo(f.goType) {
		return fmt.Errorf("a %s does not fit a %s", graphdef.SpecOf(t), f.goType)
	}
	target.Set(value)
	return nil
}
