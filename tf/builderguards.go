package tf

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/tensorbridge/tensorbridge/tensor"
)

// TensorFlow's shape inference crashes on these, where it should return an
// error. They were found by giving each registered op inputs of many shapes.
var (
	// unsoundOps are for TPUs or for the optimizer's own use.
	unsoundOps = regexp.MustCompile(`^(_Mkl\w*Concat|XlaSparse(GradientsStack|DenseMatmulCustomCombinerOnTcGrad))`)

	scalarOnly, vectorOnly, notScalar = [2]int{0, 0}, [2]int{1, 1}, [2]int{1, tensor.MaxRank}

	// inputRanks holds the least and the most, by op and input.
	inputRanks = map[[2]string][2]int{
		{"SplitV", "size_splits"}:                                  vectorOnly,
		{"QueueDequeueManyV2", "n"}:                                scalarOnly,
		{"BoostedTreesAggregateStats", "node_ids"}:                 notScalar,
		{"BoostedTreesAggregateStats", "gradients"}:                notScalar,
		{"BoostedTreesAggregateStats", "hessians"}:                 notScalar,
		{"BoostedTreesAggregateStats", "feature"}:                  notScalar,
		{"BoostedTreesExampleDebugOutputs", "bucketized_features"}: notScalar,
		{"BoostedTreesPredict", "bucketized_features"}:             notScalar,
		{"BoostedTreesTrainingPredict", "bucketized_features"}:     notScalar,
	}
)

var errUnsoundOp = errors.New("TensorFlow can crash while adding this op; import a graph that has it")

func checkRank(opType, input string, o Output) error {
	allowed, guarded := inputRanks[[2]string{opType, input}]
	if !guarded {
		return nil
	}
	if spec := o.Spec(); !spec.AnyRank && (len(spec.Shape) < allowed[0] || len(spec.Shape) > allowed[1]) {
		return fmt.Errorf("%s has the wrong rank", spec)
	}
	return nil
}
