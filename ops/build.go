package ops

import (
	"errors"
	"reflect"
	"slices"

	"github.com/tensorbridge/tensorbridge/tf"
)

// Const adds a constant. It is [tf.Builder.Const].
func Const(builder *tf.Builder, value any) (output tf.Output) { return builder.Const(value) }

// option is an attribute that has a default. Each op's options have a type of their own.
type option = struct {
	name  string
	value any
}

// withOptions adds options to an op's required attributes. It ignores zero ones.
// Inlining it hundreds of times would slow the compiler down.
//
//go:noinline
func withOptions[T ~option](attrs tf.Attrs, options []T) tf.Attrs {
	if attrs == nil {
		attrs = tf.Attrs{}
	}
	for _, o := range options {
		if o := option(o); o.name != "" {
			attrs[o.name] = o.value
		}
	}
	return attrs
}

// asList lets nil stand for a list of no inputs.
func asList(input any) any {
	if input == nil {
		return []tf.Output{}
	}
	return input
}

// needsPython fails an op that calls back into the interpreter that built it.
func needsPython(builder *tf.Builder, opType string) tf.Output {
	return builder.Fail(errors.New(opType + " calls a Python function, so only Python can run it"))
}

// outputReader hands out an operation's outputs in order.
type outputReader struct {
	operation tf.Output
	read      int
}

func (r *outputReader) one() tf.Output {
	r.read++
	return r.operation.Nth(r.read - 1)
}

// maxListLength is the Builder's limit.
const maxListLength = 1 << 20

// list returns as many outputs as the first length that is not nil: an int64, or
// a slice with an element for each. An operation that failed has them too, so
// that the caller can index them and go on to Build.
func (r *outputReader) list(lengths ...any) []tf.Output {
	var n int64
	if i := slices.IndexFunc(lengths, func(length any) bool { return length != nil }); i >= 0 {
		switch v := reflect.ValueOf(lengths[i]); {
		case v.CanInt():
			n = v.Int()
		case v.Kind() == reflect.Slice:
			n = int64(v.Len())
		}
	}
	if n < 0 || n > maxListLength {
		return nil
	}
	outputs := make([]tf.Output, n)
	for i := range outputs {
		outputs[i] = r.one()
	}
	return outputs
}
