package tf

import (
	"fmt"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// AddN and ZerosLike take each variant tensor inside a variant for a scalar, and
// abort the process if it has another number of elements. Such a value is sound
// for every other op, so it is refused only for the inputs that can reach those.

func sumsVariants(node *tfpb.NodeDef) bool {
	if node.Op != "AddN" && node.Op != "ZerosLike" && node.Op != "AccumulateNV2" {
		return false
	}
	return tensor.DType(node.Attr["T"].GetType()) == tensor.Variant || node.Attr["T"].GetPlaceholder() != ""
}

// markSummed marks the variant inputs that a run could pass to such an op. A
// function that has one counts for all its arguments, and a run that can store
// its inputs, for all of those.
func (e *engine) markSummed(r *route, ins, outs []port, targets []string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	feeds := endpointsOf(ins)
	var sums []string
	for name := range e.index.ancestors(append(mapped(outs, func(p port) string { return p.at.node }), targets...), feeds) {
		if e.index.nodes[name].traits.sumsVariants {
			sums = append(sums, name)
		}
	}
	summed := map[endpoint]bool{}
	for name := range e.index.ancestors(sums, feeds) {
		for _, input := range e.index.nodes[name].inputs {
			if !strings.HasPrefix(input, "^") {
				summed[parseEndpoint(input)] = true
			}
		}
	}
	for i := range ins {
		ins[i].summed = ins[i].DType == tensor.Variant && (summed[ins[i].at] || r.keepsFeeds)
	}
}

// checkSummable takes a variant tensor that has passed variant.Check.
func checkSummable(t *tensor.Tensor) error {
	return eachNested(t, func(nested *tensor.Tensor) error {
		if nested.DType() == tensor.Variant && nested.NumElements() != 1 {
			return fmt.Errorf("it holds a tensor of %s and can reach AddN or ZerosLike, "+
				"which abort unless each variant inside another is a scalar", typeOf(nested))
		}
		return nil
	})
}

// eachNested visits the tensors inside a checked variant tensor, at every depth.
func eachNested(t *tensor.Tensor, visit func(*tensor.Tensor) error) error {
	if t.DType() != tensor.Variant {
		return nil
	}
	return tensor.View(t, func(elements []tensor.VariantData) error {
		for i := range elements {
			for _, nested := range elements[i].Tensors {
				if err := visit(nested); err != nil {
					return err
				}
				if err := eachNested(nested, visit); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
