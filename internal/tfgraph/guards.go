package tfgraph

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/internal/wire"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/variant"
)

// TensorFlow crashes on what the guards refuse, where it should return an error.
// The ops were found by giving each registered one many inputs and attributes.

// guardGraph applies the guards to a GraphDef. Other faults are left for
// TensorFlow to report.
func guardGraph(def *tfpb.GraphDef) error {
	bodies, calls := map[string][]*tfpb.NodeDef{}, CallGraph{}
	for _, f := range def.GetLibrary().GetFunction() {
		name := f.GetSignature().GetName()
		bodies[name] = append(bodies[name], f.NodeDef...)
		calls[name] = append(calls[name], lists.Map(f.NodeDef, graphdef.Callee)...)
	}
	// A function that nothing mentions is harmless, like one for training on a TPU.
	pending, depths, hasRanks := slices.Clone(def.Node), map[string]int{}, false
	reach := func(function string) {
		pending = append(pending, bodies[function]...)
		delete(bodies, function)
	}
	for i := 0; i < len(pending); i++ {
		node := pending[i]
		err := calls.checkDepth(graphdef.Callee(node), 0, depths)
		if err == nil && calls[node.Op] == nil {
			err = GuardNode(node)
		}
		if err != nil {
			return fmt.Errorf("operation %q: %s: %w", node.Name, node.Op, err)
		}
		hasRanks = hasRanks || GuardedRanks(node) != nil
		reach(node.Op)
		for _, f := range graphdef.FunctionsIn(node.Attr) {
			reach(f.Name)
		}
	}
	if hasRanks {
		return validateRanks(def)
	}
	return nil
}

// crashingOps are for TPUs or for the optimizer's own use.
var crashingOps = regexp.MustCompile(`^(_Mkl\w*Concat|_ScopedAllocatorSplit|InfeedDequeueTuple|SplitDedupData|TPUPartitionedInput$|` +
	`XlaSparse(GradientsStack|DenseMatmulCustomCombinerOnTcGrad))`)

// GuardOp refuses the ops that no node may have.
func GuardOp(opType string) error {
	if crashingOps.MatchString(opType) {
		return errors.New("TensorFlow can crash while adding this op, which is for TPUs or for its own use")
	}
	return nil
}

// maxListLength bounds the tensors in one argument. TensorFlow allocates for
// each before it checks their number.
const maxListLength = 1 << 20

// GuardNode checks a node's op and attributes.
func GuardNode(node *tfpb.NodeDef) error {
	op, ok := graphdef.LookupOp(node.Op)
	if !ok {
		return nil
	}
	if err := GuardOp(node.Op); err != nil {
		return err
	}
	given := node.Attr
	switch node.Op {
	case "CollectiveGather":
		if size := given["group_size"].GetI(); size < 1 || size > math.MaxInt32 {
			return fmt.Errorf("no group has the size %d", size)
		}
	case "_QuantizedMatMul", "_FusedQuantizedConv2D", "_FusedQuantizedDepthwiseConv2D":
		if len(given["Thost_inputs"].GetList().GetType())+len(given["Tdevice_inputs"].GetList().GetType()) < 6 {
			return errors.New("it needs two operands and their ranges, with their dtypes in Thost_inputs")
		}
	}
	for _, args := range [][]*tfpb.OpDef_ArgDef{op.Def.InputArg, op.Def.OutputArg} {
		for _, arg := range args {
			if n := given[arg.NumberAttr].GetI(); n > maxListLength {
				return fmt.Errorf("attribute %q asks for %d tensors, and the limit is %d", arg.NumberAttr, n, maxListLength)
			}
		}
	}
	for _, attr := range op.Def.Attr {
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

// CallGraph holds, by function, those that it always calls. Shape inference
// follows such calls on the stack.
type CallGraph map[string][]string

// maxCallDepth is about a tenth of what overflows a stack of 8 MiB.
const maxCallDepth = 256

// CheckDepth refuses a call of a function whose calls nest without end, or too deeply.
func (g CallGraph) CheckDepth(function string) error {
	return g.checkDepth(function, 0, map[string]int{})
}

// checkDepth remembers in depths the functions that have passed.
func (g CallGraph) checkDepth(function string, above int, depths map[string]int) error {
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
