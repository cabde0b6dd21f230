package ir

import (
	"maps"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Add adds a node, and returns its first output. It fills in the attributes that
// follow from the inputs or have defaults. An op that TensorFlow does not know is
// one of the fused ops, with the dtype of its first input.
func (g *Graph) Add(op string, attrs graphdef.Attrs, inputs ...Value) Value {
	n := &Node{Op: op, In: slices.Clone(inputs), Attr: maps.Clone(attrs)}
	if known, ok := graphdef.LookupOp(op); ok && !isFused(op) {
		n.Attr = graphdef.AttrsOf(&tfpb.NodeDef{Op: op, Attr: attrs})
		inferAttrs(known.Def, n)
	}
	return g.insert(n).Out(0)
}

func inferAttrs(def *tfpb.OpDef, n *Node) {
	rest := n.In
	for i, arg := range def.InputArg {
		length := 1
		if graphdef.IsList(arg) {
			length = len(rest) - len(def.InputArg[i+1:])
		}
		if given, known := graphdef.ArgLength(arg, n.Attr); known && slices.ContainsFunc(def.InputArg[i+1:], graphdef.IsList) {
			length = given
		}
		if arg.NumberAttr != "" {
			n.Attr[arg.NumberAttr] = graphdef.Int(int64(length))
		}
		if arg.TypeListAttr != "" {
			n.Attr[arg.TypeListAttr] = graphdef.Types(lists.Map(rest[:length], Value.DType)...)
		}
		if arg.TypeAttr != "" && length > 0 {
			n.Attr[arg.TypeAttr] = graphdef.Type(rest[0].DType())
		}
		rest = rest[length:]
	}
}

func (g *Graph) insert(n *Node) *Node {
	g.lastID++
	n.ID = g.lastID
	if g.current != nil {
		n.Origin = g.current.ID
		if n.Name == "" {
			n.Name = g.current.Name
		}
	}
	for _, source := range n.sources() {
		source.revive()
	}
	n.attach()
	g.infer(n)
	return n
}

// Op adds an op that needs no attributes.
func (g *Graph) Op(op string, inputs ...Value) Value { return g.Add(op, nil, inputs...) }

// Like adds the op of v's node again, with other inputs.
func (g *Graph) Like(v Value, inputs ...Value) Value { return g.Add(v.Op, v.Attr, inputs...) }

// Const adds a constant.
func (g *Graph) Const(t *tensor.Tensor) Value { return g.insert(&Node{Op: "Const", Const: t}).Out(0) }

// Ints adds an int32 vector.
func (g *Graph) Ints(values ...int64) Value {
	return g.Const(tensor.Vector(lists.Map(values, func(v int64) int32 { return int32(v) })))
}

// Int adds an int32 scalar.
func (g *Graph) Int(value int) Value { return g.Const(tensor.Scalar(int32(value))) }

// Float adds a float32 scalar.
func (g *Graph) Float(value float32) Value { return g.Const(tensor.Scalar(value)) }

// Zeros adds a float32 vector.
func (g *Graph) Zeros(n int64) Value { return g.Const(tensor.Vector(make([]float32, n))) }

// Concat joins values along an axis.
func (g *Graph) Concat(axis int, values ...Value) Value {
	if len(values) == 1 {
		return values[0]
	}
	return g.Op("ConcatV2", append(slices.Clone(values), g.Int(axis))...)
}

// Split cuts a value into n equal parts along an axis.
func (g *Graph) Split(v Value, axis, n int) []Value {
	return g.Add("Split", graphdef.Attrs{"num_split": graphdef.Int(int64(n))}, g.Int(axis), v).All()
}

// Unpack cuts a value into its parts along an axis whose size is known.
func (g *Graph) Unpack(v Value, axis int) []Value {
	return g.Add("Unpack", graphdef.Attrs{"num": graphdef.Int(v.Size(axis)), "axis": graphdef.Int(int64(axis))}, v).All()
}

// All returns every output of the node.
func (n *Node) All() []Value {
	all := make([]Value, len(n.types))
	for i := range all {
		all[i] = n.Out(i)
	}
	return all
}

// Transpose permutes a value's axes.
func (g *Graph) Transpose(v Value, order ...int64) Value {
	return g.Op("Transpose", v, g.Ints(order...))
}

// Reshape gives v sizes that are known, apart from at most one -1.
func (g *Graph) Reshape(v Value, sizes ...int64) Value { return g.Op("Reshape", v, g.Ints(sizes...)) }

// ReshapeLike gives v the first axes of another value, then known sizes.
func (g *Graph) ReshapeLike(v, like Value, axes int, sizes ...int64) Value {
	dims := append(slices.Clone(like.Dims()[:axes]), lists.Map(sizes, Known)...)
	if slices.Equal(v.Dims(), dims) {
		return v
	}
	if shape := g.ShapeFor(dims); shape.Node != nil {
		return g.Op("Reshape", v, shape)
	}
	leading := g.Op("Slice", g.Op("Shape", like), g.Ints(0), g.Ints(int64(axes)))
	return g.Op("Reshape", v, g.Concat(0, leading, g.Ints(sizes...)))
}

// ShapeFor returns a shape for Reshape that needs nothing but the inputs' shapes, or none.
func (g *Graph) ShapeFor(dims []Dim) Value {
	sizes := lists.Map(dims, Dim.Size)
	if first := slices.Index(sizes, -1); first < 0 || !slices.Contains(sizes[first+1:], -1) && !slices.Contains(sizes, 0) {
		return g.Ints(sizes...)
	}
	parts := lists.Map(dims, g.DimValue)
	if slices.Contains(parts, Value{}) {
		return Value{}
	}
	return g.Op("Pack", parts...)
}

// DimValue returns a size as an int32 scalar that needs nothing but the inputs' shapes, or none.
func (g *Graph) DimValue(d Dim) (product Value) {
	if d.factor != 1 || d.symbols == "" {
		product = g.Int(int(d.factor))
	}
	for _, symbol := range d.symbols {
		at, ok := g.dims.ofInputs[symbol]
		if !ok {
			return Value{}
		}
		size := g.Unpack(g.Op("Shape", g.Inputs[at.Input].Out(0)), 0)[at.Axis]
		if product.Node != nil {
			size = g.Op("Mul", product, size)
		}
		product = size
	}
	return product
}
