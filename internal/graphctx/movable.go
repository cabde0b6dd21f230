package graphctx

import (
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

// canMove reports whether all of a graph's state is in its variables and static tables.
func canMove(def *tfpb.GraphDef) bool {
	for function, node := range graphdef.AllNodes(def) {
		copied := graphdef.IsVariable(node.Op) || node.Op == "LookupTableImportV2" ||
			node.Op == staticTable && function == "" // one in a function is out of our nodes' reach
		if !copied && !isStateless(node) && !isUnseeded(node) {
			return false
		}
	}
	return true
}

// statelessOps are marked stateful, but their kernels keep nothing from run to run.
var statelessOps = strings.Fields(`Assert Print PrintV2 CheckNumerics SaveV2 RestoreV2 MergeV2Checkpoints`)

// isStateless reports whether a node's kernel keeps no state of its own.
func isStateless(node *tfpb.NodeDef) bool {
	op, ok := graphdef.LookupOp(node.Op)
	if !ok || op.IsCall || slices.Contains(statelessOps, node.Op) {
		return true
	}
	return (!op.Def.IsStateful || op.TakesResource()) && !op.Blocks && !op.Traits.WritesFeeds && op.Attr("shared_name") == nil
}

// isUnseeded reports whether node is a random op with no seed.
func isUnseeded(node *tfpb.NodeDef) bool {
	op, ok := graphdef.LookupOp(node.Op)
	isZero := func(name string) bool { return node.Attr[name].GetI() == 0 && node.Attr[name].GetPlaceholder() == "" }
	return ok && op.Attr("seed2") != nil && op.Attr("shared_name") == nil && isZero("seed") && isZero("seed2")
}
