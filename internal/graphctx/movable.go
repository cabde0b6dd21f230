package graphctx

import (
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

// unmovableOp returns an op whose state is in neither a variable nor a static table, or "".
func unmovableOp(def *tfpb.GraphDef) string {
	for function, node := range graphdef.AllNodes(def) {
		copied := graphdef.IsVariable(node.Op) || node.Op == "LookupTableImportV2" ||
			node.Op == staticTable && function == "" // one in a function is out of our nodes' reach
		if !copied && !isStateless(node) && !isUnseeded(node) {
			return node.Op
		}
	}
	return ""
}

// statelessOps are marked stateful, but their kernels keep nothing from run to run.
var statelessOps = strings.Fields(`Assert Print PrintV2 CheckNumerics SaveV2 RestoreV2 MergeV2Checkpoints XlaCallModule`)

// isStateless reports whether a node's kernel keeps no state of its own.
func isStateless(node *tfpb.NodeDef) bool {
	op, ok := graphdef.LookupOp(node.Op)
	if !ok || op.Kind == graphdef.Calls || op.Kind == graphdef.Loops || slices.Contains(statelessOps, node.Op) {
		return true
	}
	return (!op.Def.IsStateful || op.TakesResource()) && !op.Blocks() && !op.Traits.WritesFeeds && op.Attr("shared_name") == nil
}

// isUnseeded reports whether node is a random op with no seed.
func isUnseeded(node *tfpb.NodeDef) bool {
	op, ok := graphdef.LookupOp(node.Op)
	isZero := func(name string) bool { return node.Attr[name].GetI() == 0 && node.Attr[name].GetPlaceholder() == "" }
	return ok && op.Attr("seed2") != nil && op.Attr("shared_name") == nil && isZero("seed") && isZero("seed2")
}
