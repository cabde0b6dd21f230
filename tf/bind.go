package tf

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/tensor"
)

// Func is a [Signature] that takes and returns structs. It is safe for concurrent use.
type Func[In, Out any] struct {
	signature *Signature
	in, out   []*field // by input and by output; nil where the struct has no field
}

// Bind checks two struct types against a signature, once. A field tagged
// `tf:"name"` stands for the input or output of that name, and other fields are
// ignored. In needs a field for every input that has no default. With T the Go
// type of the dtype, a field may be:
//
//   - a *tensor.Tensor;
//   - a T, for a tensor of one element;
//   - a []T, for all the elements in row-major order. An input is shared, not
//     copied, and its shape may have at most one dimension of unknown size;
//   - a [][]T or deeper, with one level for each dimension. Inputs may use arrays too.
//
// Outputs that Out lacks are still computed, unless [OnlyOutputs] leaves them out.
func Bind[In, Out any](s *Signature) (*Func[In, Out], error) {
	if s == nil {
		return nil, errors.New("tf: bind: nil signature")
	}
	f := &Func[In, Out]{signature: s}
	var err error
	if f.in, err = bindFields(reflect.TypeFor[In](), s.inputs, true); err == nil {
		f.out, err = bindFields(reflect.TypeFor[Out](), s.outputs, false)
	}
	if err != nil {
		return nil, fmt.Errorf("tf: bind %s: %w", s.key, err)
	}
	return f, nil
}

// Call runs the signature, as [Signature.Call] does.
func (f *Func[In, Out]) Call(ctx context.Context, in In) (Out, error) {
	if f == nil {
		f = new(Func[In, Out]) // it fails as a nil Signature does
	}
	c := f.signature.newCall(ctx)
	defer c.end()
	var out, none Out
	arrays := make([]fieldArray, len(f.in))
	err := c.do(c.gatherFields(f.in, unsafe.Pointer(&in), arrays))
	for i, field := range f.in {
		field.recycle(&arrays[i]) // a call that has returned has no hold on its inputs
	}
	if err != nil {
		return none, err
	}
	if err := c.scatterFields(f.out, unsafe.Pointer(&out)); err != nil {
		return none, fmt.Errorf("tf: call %s: %w", c.key, err)
	}
	return out, nil
}

func (c *call) gatherFields(fields []*field, base unsafe.Pointer, arrays []fieldArray) error {
	for i, f := range fields {
		if f == nil {
			continue
		}
		var err error
		if c.given[i], err = f.read(unsafe.Add(base, f.offset), &arrays[i]); err != nil {
			return inputErrorf(f.spec.Name, "input %q, from field %s: %w", f.spec.Name, f.name, err)
		}
	}
	return nil
}

func (c *call) scatterFields(fields []*field, base unsafe.Pointer) error {
	for i, f := range fields {
		if f == nil {
			closeAll(c.results[i : i+1])
		} else if err := f.write(unsafe.Add(base, f.offset), c.results[i]); err != nil {
			closeAll(c.results)
			return inputErrorf(f.spec.Name, "output %q, into field %s: %w", f.spec.Name, f.name, err)
		}
	}
	return nil
}

func bindFields(t reflect.Type, ports []port, isInput bool) ([]*field, error) {
	if t.Kind() != reflect.Struct {
		return nil, fmt.Errorf("%s is not a struct", t)
	}
	side := "output"
	if isInput {
		side = "input"
	}
	fields := make([]*field, len(ports))
	for _, member := range reflect.VisibleFields(t) {
		name := member.Tag.Get("tf")
		if name == "" || name == "-" {
			continue
		}
		i := indexOf(ports, name)
		if i < 0 {
			return nil, inputErrorf(name, "field %s of %s names the unknown %s %q; the %ss are %s", member.Name, t, side, name, side, namesOf(ports))
		}
		if fields[i] != nil {
			return nil, inputErrorf(name, "fields %s and %s of %s both name %q", fields[i].name, member.Name, t, name)
		}
		var err error
		if fields[i], err = newField(t, member, &ports[i], isInput); err != nil {
			return nil, inputErrorf(name, "field %s of %s cannot stand for %s %q, which is %s: %w", member.Name, t, side, name, ports[i].Spec, err)
		}
	}
	for i, p := range ports {
		if isInput && fields[i] == nil && !p.Optional {
			return nil, inputErrorf(p.Name, "%s has no field tagged `tf:%q`, for an input that is %s", t, p.Name, p.Spec)
		}
	}
	if !isInput && len(ports) > 0 && !slices.ContainsFunc(fields, func(f *field) bool { return f != nil }) {
		return nil, inputErrorf("", "%s has no field with a tf tag; the outputs are %s", t, namesOf(ports))
	}
	return fields, nil
}

func closeAll(results []*tensor.Tensor) {
	for _, result := range results {
		_ = result.Close() // our own releases do not panic
	}
}
