package bind

import (
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Structs ties two struct types to the ports of a call.
type Structs struct {
	in, out []*field // by input and by output; nil where the struct has no field
}

// New checks two struct types against a call's ports.
func New(in, out reflect.Type, inputs, outputs engine.Ports) (s Structs, err error) {
	if s.in, err = bindFields(in, inputs, true); err != nil {
		return s, err
	}
	s.out, err = bindFields(out, outputs, false)
	return s, err
}

// Loan holds the tensors that stand for a struct's fields during one call.
type Loan []fieldTensor

// Read fills inputs from the struct at base. Whatever it returns, pass the Loan
// to Recycle once the call has returned.
func (s *Structs) Read(base unsafe.Pointer, inputs []*tensor.Tensor) (loan Loan, err error) {
	loan = make(Loan, len(s.in))
	for i, f := range s.in {
		if f == nil {
			continue
		}
		if inputs[i], err = f.read(unsafe.Add(base, f.offset), &loan[i]); err != nil {
			return loan, errs.Inputf(f.spec.Name, "input %q, from field %s: %w", f.spec.Name, f.name, err)
		}
	}
	return loan, nil
}

// Recycle keeps a Loan's memory for later calls.
func (s *Structs) Recycle(loan Loan) {
	for i, f := range s.in {
		f.recycle(&loan[i])
	}
}

// Write stores results in the struct at base, and closes those that it does not store.
func (s *Structs) Write(base unsafe.Pointer, results []*tensor.Tensor) error {
	for i, f := range s.out {
		if f == nil {
			native.CloseAll(results[i : i+1])
		} else if err := f.write(unsafe.Add(base, f.offset), results[i]); err != nil {
			native.CloseAll(results)
			return errs.Inputf(f.spec.Name, "output %q, into field %s: %w", f.spec.Name, f.name, err)
		}
	}
	return nil
}

// ReadByName is Read for a call that takes a map.
func (s *Structs) ReadByName(base unsafe.Pointer) (engine.Tensors, Loan, error) {
	inputs, named := make([]*tensor.Tensor, len(s.in)), make(engine.Tensors, len(s.in))
	loan, err := s.Read(base, inputs)
	for i, f := range s.in {
		if f != nil {
			named[f.spec.Name] = inputs[i]
		}
	}
	return named, loan, err
}

// WriteByName is Write for a call that returns a map, which it empties.
func (s *Structs) WriteByName(base unsafe.Pointer, named engine.Tensors) error {
	results := make([]*tensor.Tensor, len(s.out))
	for i, f := range s.out {
		if f != nil {
			results[i] = named[f.spec.Name]
			delete(named, f.spec.Name)
		}
	}
	for _, unwanted := range named {
		_ = unwanted.Close()
	}
	return s.Write(base, results)
}

func bindFields(t reflect.Type, ports engine.Ports, isInput bool) ([]*field, error) {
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
		i := ports.Index(name)
		if i < 0 {
			return nil, errs.Inputf(name, "field %s of %s names the unknown %s %q; the %ss are %s", member.Name, t, side, name, side, ports.Names())
		}
		if fields[i] != nil {
			return nil, errs.Inputf(name, "fields %s and %s of %s both name %q", fields[i].name, member.Name, t, name)
		}
		var err error
		if fields[i], err = newField(t, member, &ports[i], isInput); err != nil {
			return nil, errs.Inputf(name, "field %s of %s cannot stand for %s %q, which is %s: %w", member.Name, t, side, name, ports[i].Spec, err)
		}
	}
	for i, p := range ports {
		if isInput && fields[i] == nil && !p.Optional {
			return nil, errs.Inputf(p.Name, "%s has no field tagged `tf:%q`, for an input that is %s", t, p.Name, p.Spec)
		}
	}
	if !isInput && len(ports) > 0 && !slices.ContainsFunc(fields, func(f *field) bool { return f != nil }) {
		return nil, errs.Inputf("", "%s has no field with a tf tag; the outputs are %s", t, ports.Names())
	}
	return fields, nil
}
