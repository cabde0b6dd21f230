package graphdef

import (
	"fmt"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// leastSizesFor returns the smallest shape that oneDNN can pool without dividing by zero,
// which aborts the process. It returns nil for a node that cannot get a smaller one.
func leastSizesFor(node *tfpb.NodeDef) []int32 {
	if !slices.Contains([]string{"MaxPool", "AvgPool", "MaxPool3D", "AvgPool3D"}, node.Op) || string(node.Attr["padding"].GetS()) != "VALID" {
		return nil
	}
	window, known := node.Attr["ksize"].GetList().GetI(), tensor.Shape(nil)
	if hints := node.Attr["_output_shapes"].GetList().GetShape(); len(hints) == 1 {
		known = DecodeShape(hints[0])
	}
	sizes, isSure := make([]int32, len(window)), true
	for axis, size := range window {
		if size > 1 {
			sizes[axis], isSure = int32(size), isSure && axis < len(known) && known[axis] > 0
		}
	}
	if isSure {
		return nil
	}
	return sizes
}

// addSizeCheck has the barrier before a pool, if it was just added, wait for a check of the input's sizes.
func (b *barriers) addSizeCheck(added []*tfpb.NodeDef, pool *tfpb.NodeDef, input string, least []int32) []*tfpb.NodeDef {
	if pool.Input[0] == input {
		return added
	}
	barrier := added[len(added)-1]
	add := func(op, output string, attrs Attrs, inputs ...string) string {
		name := fmt.Sprint(barrier.Name, "_", op, len(added))
		added = append(added, &tfpb.NodeDef{Name: name, Op: op, Attr: attrs, Input: inputs})
		if b.outputSuffix == "" || output == "" {
			return name
		}
		return name + ":" + output + ":0"
	}
	constant := func(t *tensor.Tensor) string {
		value, _ := Tensor(t) // it is small and plain
		return add("Const", "output", Attrs{"dtype": Type(t.DType()), "value": value})
	}
	shape := add("Shape", "output", Attrs{"T": pool.Attr["T"], "out_type": Type(tensor.Int32)}, input)
	fits := add("GreaterEqual", "z", Attrs{"T": Type(tensor.Int32)}, shape, constant(tensor.Vector(least)))
	all := add("All", "output", Attrs{"Tidx": Type(tensor.Int32), "keep_dims": Bool(false)}, fits, constant(tensor.Scalar[int32](0)))
	message := constant(tensor.Scalar("the input of a pool is smaller than its window"))
	check := add("Assert", "", Attrs{"T": Types(tensor.String, tensor.Int32), "summarize": Int(5)}, all, message, shape)
	barrier.Input = append(barrier.Input, "^"+check)
	return added
}
