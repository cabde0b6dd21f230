package tf

import (
	"github.com/tensorbridge/tensorbridge/internal/build"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Builder builds a [Graph]. Its methods return no errors: [Builder.Build]
// reports them all, each with the line that caused it.
//
// Named, Scope, Device and After return a Builder that adds to the same graph
// with that setting. A Builder is safe for concurrent use and needs no Close.
type Builder build.Builder

func (b *Builder) builder() *build.Builder { return (*build.Builder)(b) }

// Attrs holds an operation's attributes as Go values:
//
//	string   string or []byte
//	int      any integer
//	float    any float or integer
//	bool     bool
//	type     tensor.DType
//	shape    tensor.Shape or other integers; -1 for any size, nil for any rank
//	tensor   *tensor.Tensor, or anything that tensor.Of takes
//	func     the name of a Builder.Function
//	list(x)  a slice of x
type Attrs = map[string]any

// NewBuilder returns a Builder with an empty graph.
func NewBuilder() *Builder { return (*Builder)(build.New()) }

// Build returns the graph, or everything that went wrong. It finishes the Builder.
func (b *Builder) Build() (*Graph, error) {
	g, err := b.builder().Build()
	return (*Graph)(g), wrap(err, "build graph")
}

// Named gives an operation this name, under the Builder's scope. A name that is
// taken is an error. Other operations are named after their types: Mul, Mul_1.
func (b *Builder) Named(name string) *Builder { return (*Builder)(b.builder().Named(name)) }

// Scope puts names under "scope/".
func (b *Builder) Scope(scope string) *Builder { return (*Builder)(b.builder().Scope(scope)) }

// Device places operations on a device, named as in "/device:GPU:0" or
// "/job:ps/task:0". The empty name leaves the choice to TensorFlow.
func (b *Builder) Device(device string) *Builder { return (*Builder)(b.builder().Device(device)) }

// After makes operations wait for the operations of these outputs, and read
// their variables only then.
func (b *Builder) After(outputs ...Output) *Builder {
	return (*Builder)(b.builder().After(builtOutputs(outputs)...))
}

// Op adds an operation of any type that the library has registered, and returns
// its first output. Python's tf.raw_ops documents them, but renames a few arguments,
// and attributes here have the op's own names: Squeeze's axis is squeeze_dims.
//
// Each input is an [Output], a []Output or []any where the op takes a list, or a
// constant: a *[tensor.Tensor], or anything that [tensor.Of] takes. A Go number
// takes the dtype that the op needs there, if it fits. Attributes that follow
// from the inputs or have defaults can be left out.
func (b *Builder) Op(opType string, attrs Attrs, inputs ...any) Output {
	return Output(b.builder().Op(opType, attrs, lists.Map(inputs, builtInput)...))
}

// Const adds a copy of a *[tensor.Tensor], or of anything that [tensor.Of] takes.
func (b *Builder) Const(value any) Output { return Output(b.builder().Const(value)) }

// Placeholder adds an input. In its shape, -1 stands for any size; a nil shape
// allows any rank, and an empty one is a scalar's.
func (b *Builder) Placeholder(name string, dt tensor.DType, shape tensor.Shape) Output {
	return Output(b.builder().Placeholder(name, dt, shape))
}

// Variable adds a variable with the dtype and shape of its initial value, which
// is an [Output] or a constant. Its name, under the Builder's scope, is also the
// one that a [GraphContext] shares it by. Without a name it is private.
//
// The result stands for the variable's value, and for the variable itself where
// an op takes a resource, as AssignVariableOp does. It has no value until
// [Builder.InitVariables] has run, or the context has set it.
func (b *Builder) Variable(name string, initial any) Output {
	return Output(b.builder().Variable(name, builtInput(initial)))
}

// InitVariables adds an operation that gives every variable so far its initial
// value, whatever value it has by then.
func (b *Builder) InitVariables() Output { return Output(b.builder().InitVariables()) }

// Gradients returns the derivative of the sum of y by each of xs, which may be
// variables. Every op between them needs a gradient in TensorFlow's C++
// library, which has fewer than Python.
func (b *Builder) Gradients(y Output, xs ...Output) []Output {
	return lists.Map(b.builder().Gradients(build.Output(y), builtOutputs(xs)...), func(o build.Output) Output { return Output(o) })
}

// Function adds a function for ops such as If, While and MapDataset, and returns
// its name for their attributes. body builds it with f, and returns the
// placeholders that are its arguments, and its results.
func (b *Builder) Function(name string, body func(f *Builder) (args, results []Output)) string {
	if body == nil {
		return b.builder().Function(name, nil)
	}
	return b.builder().Function(name, func(f *build.Builder) (_, _ []build.Output) {
		args, results := body((*Builder)(f))
		return builtOutputs(args), builtOutputs(results)
	})
}

// Output is a tensor of a graph under construction. For an operation that has no
// outputs, it stands for the operation.
type Output build.Output

// Name returns the name to feed, fetch or run, as in "y:0". It is empty if the
// operation failed.
func (o Output) Name() string { return build.Output(o).Name() }

// Spec returns the dtype, and what TensorFlow can infer of the shape.
func (o Output) Spec() Spec { return Spec(build.Output(o).Spec()) }

// Nth returns output i of the same operation.
func (o Output) Nth(i int) Output { return Output(build.Output(o).Nth(i)) }

// Handle returns a variable's resource handle, to pass to a function. An op that
// takes only a resource is given the handle without this.
func (o Output) Handle() Output { return Output(build.Output(o).Handle()) }

func builtOutputs(outputs []Output) []build.Output {
	return lists.Map(outputs, func(o Output) build.Output { return build.Output(o) })
}

// builtInput converts an Output, or a list that may hold some. Constants stay as they are.
func builtInput(input any) any {
	element := func(v any) any {
		if o, ok := v.(Output); ok {
			return build.Output(o)
		}
		return v
	}
	switch list := input.(type) {
	case []Output:
		return lists.Map(list, func(o Output) any { return build.Output(o) })
	case []any:
		return lists.Map(list, element)
	}
	return element(input)
}
