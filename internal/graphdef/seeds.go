package graphdef

import (
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// advancesSeed reports whether node adds [0, 1] to a variable, which is how Keras 3
// moves a seed on. Its recurrent layers do so in every run, even with dropout off.
func advancesSeed(node *tfpb.NodeDef, siblings []*tfpb.NodeDef) bool {
	seedTypes := []tensor.DType{tensor.Int32, tensor.Int64, tensor.Uint32}
	if node.Op != "AssignVariableOp" || !slices.Contains(seedTypes, tensor.DType(node.Attr["dtype"].GetType())) {
		return false
	}
	// input returns nil unless input i of n comes from such an op.
	input := func(n *tfpb.NodeDef, i int, op string) *tfpb.NodeDef {
		if i >= len(n.GetInput()) {
			return nil
		}
		name, _, _ := strings.Cut(n.Input[i], ":")
		if at := slices.IndexFunc(siblings, func(s *tfpb.NodeDef) bool { return s.Name == name && s.Op == op }); at >= 0 {
			return siblings[at]
		}
		return nil
	}
	sum := input(node, 1, "AddV2")
	read, step := input(sum, 0, "ReadVariableOp"), input(sum, 1, "Const")
	if len(read.GetInput()) == 0 || read.Input[0] != node.Input[0] || step == nil {
		return false
	}
	value, err := tensor.Limits{MaxElements: 2}.UnmarshalProto(step.Attr["value"].GetTensor())
	if err != nil {
		return false
	}
	value, err = tensor.Cast(value, tensor.Float64)
	return err == nil && tensor.Equal(value, tensor.Vector([]float64{0, 1}))
}
