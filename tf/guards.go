package tf

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/internal/wire"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/variant"
)

// TensorFlow crashes on what this file refuses, where it should return an error.
// The Builder applies these guards to each new node, and guardGraph to a GraphDef.
// The ops were found by giving each registered one many inputs and attributes.

// unsoundOps are for TPUs or for the optimizer's own use.
var unsoundOps = regexp.MustCompile(`^(_Mkl\w*Concat|_ScopedAllocatorSplit|InfeedDequeueTuple|SplitDedupData|TPUPartitionedInput$|` +
	`XlaSparse(GradientsStack|DenseMatmulCustomCombinerOnTcGrad))`)

var errUnsoundOp = errors.New("TensorFlow can crash while adding this op, which is for TPUs or for its own use")

// ranks says which ranks an input may have. The zero value allows all.
type ranks struct {
	least int64
	exact bool
}

var (
	scalarOnly, vectorOnly, notScalar = ranks{0, true}, ranks{1, true}, ranks{1, false}

	// inputRanks goes by op, then by input.
	inputRanks = map[string]map[string]ranks{
		"SplitV":                                    {"size_splits": vectorOnly},
		"QueueDequeueManyV2":                        {"n": scalarOnly},
		"BoostedTreesAggregateStats":                {"node_ids": notScalar, "gradients": notScalar, "hessians": notScalar, "feature": notScalar},
		"BoostedTreesExampleDebugOutputs":           {"bucketized_features": notScalar},
		"BoostedTreesPredict":                       {"bucketized_features": notScalar},
		"BoostedTreesTrainingPredict":               {"bucketized_features": notScalar},
		"FakeQuantWithMinMaxVarsPerChannelGradient": {"inputs": notScalar},
	}
)

// guardedRanks returns the ranks that a node needs, by input.
func guardedRanks(opType string, given attrs) map[string]ranks {
	if opType == "GatherV2" && given["batch_dims"].GetI() > 0 {
		return map[string]ranks{"indices": {least: min(given["batch_dims"].GetI(), tensor.MaxRank+1)}}
	}
	return inputRanks[opType]
}

func (r ranks) check(o Output) error {
	if r == (ranks{}) {
		return nil
	}
	spec := o.Spec()
	if rank := int64(len(spec.Shape)); !spec.AnyRank && (rank < r.least || r.exact && rank > r.least) {
		return fmt.Errorf("%s has the wrong rank", spec)
	}
	return nil
}

// probe returns a node of one input, whose shape function makes the same check.
// It is for an input whose rank TensorFlow has yet to infer.
func (r ranks) probe(dtype *tfpb.AttrValue) *tfpb.NodeDef {
	if !r.exact {
		return &tfpb.NodeDef{Op: "Pack", Attr: attrs{"T": dtype, "N": intAttr(1), "axis": intAttr(r.least)}}
	}
	shape := &tfpb.TensorShape{Dim: slices.Repeat([]*tfpb.TensorShape_Dim{{Size: -1}}, int(r.least))}
	return &tfpb.NodeDef{Op: "EnsureShape", Attr: attrs{"T": dtype, "shape": {Value: &tfpb.AttrValue_Shape{Shape: shape}}}}
}

// maxListLength bounds the tensors in one argument. TensorFlow allocates for
// each before it checks their number.
const maxListLength = 1 << 20

func checkAttrs(def *tfpb.OpDef, given attrs) error {
	switch def.Name {
	case "CollectiveGather":
		if size := given["group_size"].GetI(); size < 1 || size > math.MaxInt32 {
			return fmt.Errorf("no group has the size %d", size)
		}
	case "_QuantizedMatMul", "_FusedQuantizedConv2D", "_FusedQuantizedDepthwiseConv2D":
		if len(given["Thost_inputs"].GetList().GetType())+len(given["Tdevice_inputs"].GetList().GetType()) < 6 {
			return errors.New("it needs two operands and their ranges, with their dtypes in Thost_inputs")
		}
	}
	for _, args := range [][]*tfpb.OpDef_ArgDef{def.InputArg, def.OutputArg} {
		for _, arg := range args {
			if n := given[arg.NumberAttr].GetI(); n > maxListLength {
				return fmt.Errorf("attribute %q asks for %d tensors, and the limit is %d", arg.NumberAttr, n, maxListLength)
			}
		}
	}
	for _, attr := range def.Attr {
		if err := checkConstant(given[attr.Name].GetTensor()); err != nil {
			return fmt.Errorf("attribute %q: %w", attr.Name, err)
		}
	}
	return nil
}

// checkConstant checks a serialized variant as if it were fed.
func checkConstant(serialized []byte) error {
	const dtypeField = 1<<3 | wire.Varint
	for r := wire.NewReader(serialized); r.Next(); {
		if r.Tag == dtypeField && tensor.DType(r.Value) == tensor.Variant {
			t, err := tensor.UnmarshalProto(serialized)
			if err != nil {
				return err
			}
			return variant.Check(t)
		}
	}
	return nil
}

// callGraph holds, by function, those that it calls unconditionally. Shape
// inference follows such calls on the stack.
type callGraph map[string][]string

// maxCallDepth is about a tenth of what overflows a stack of 8 MiB.
const maxCallDepth = 256

// callee returns the function that a node calls, unless that is an op's name.
func callee(opType string, given attrs) string {
	if opType == "PartitionedCall" || opType == "StatefulPartitionedCall" {
		return given["f"].GetFunc().GetName()
	}
	return opType
}

// checkDepth refuses calls that nest without end, or too deeply. depths
// remembers the functions that have passed.
func (g callGraph) checkDepth(function string, above int, depths map[string]int) error {
	depth, known := depths[function]
	if above+depth > maxCallDepth {
		return fmt.Errorf("function %q calls itself outside any If or Case, or calls nest more than %d deep", function, maxCallDepth)
	}
	if known {
		return nil
	}
	for _, called := range g[function] {
		if _, isFunction := g[called]; !isFunction {
			continue
		}
		if err := g.checkDepth(called, above+1, depths); err != nil {
			return err
		}
		depth = max(depth, depths[called]+1)
	}
	depths[function] = depth
	return nil
}
