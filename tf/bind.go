package tf

import (
	"context"
	"errors"
	"reflect"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/bind"
)

// Caller is a [Signature], or what stands in for one, as a batch.Batcher does.
type Caller interface {
	Inputs() []Spec
	Outputs() []Spec
	Call(ctx context.Context, in Tensors) (Tensors, error)
}

// Func is a [Signature] that takes and returns structs. It is safe for concurrent use.
type Func[In, Out any] struct {
	signature *Signature
	caller    Caller // only if it is not a Signature
	structs   bind.Structs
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
func Bind[In, Out any](c Caller) (_ *Func[In, Out], err error) {
	s, isSignature := c.(*Signature)
	if c == nil || isSignature && s == nil {
		return nil, wrap(errors.New("nil signature"), "bind")
	}
	f, p := &Func[In, Out]{signature: s}, s.prepared()
	inputs, outputs := p.Inputs(), p.Outputs()
	if !isSignature {
		f.caller, inputs, outputs = c, portsOf(c.Inputs()), portsOf(c.Outputs())
	}
	if f.structs, err = bind.New(reflect.TypeFor[In](), reflect.TypeFor[Out](), inputs, outputs); err != nil {
		return nil, wrap(err, "bind", p.Key())
	}
	return f, nil
}

// Call runs the signature, as [Signature.Call] does.
func (f *Func[In, Out]) Call(ctx context.Context, in In) (Out, error) {
	if f == nil {
		f = new(Func[In, Out]) // it fails as a nil Signature does
	}
	if f.caller != nil {
		return f.callByName(ctx, in)
	}
	c := f.signature.prepared().NewCall(ctx)
	defer c.End()
	var out, none Out
	loan, err := f.structs.Read(unsafe.Pointer(&in), c.In)
	err = c.Do(err, wrapCall)
	f.structs.Recycle(loan)
	if err != nil {
		return none, err
	}
	if err := f.structs.Write(unsafe.Pointer(&out), c.Out); err != nil {
		return none, wrapCall(c.Key(), err)
	}
	return out, nil
}

func (f *Func[In, Out]) callByName(ctx context.Context, in In) (Out, error) {
	var out, none Out
	inputs, loan, err := f.structs.ReadByName(unsafe.Pointer(&in))
	defer f.structs.Recycle(loan)
	if err != nil {
		return none, wrapCall("", err)
	}
	results, err := f.caller.Call(ctx, inputs)
	if err != nil {
		return none, err
	}
	if err := f.structs.WriteByName(unsafe.Pointer(&out), results); err != nil {
		return none, wrapCall("", err)
	}
	return out, nil
}
