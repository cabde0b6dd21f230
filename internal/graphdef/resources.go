package graphdef

import (
	"regexp"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

// Anonymous is the shared_name of a resource that every run makes anew.
const Anonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"

// SharedName returns the name that a node gives its resource, if any.
func SharedName(node *tfpb.NodeDef) string { return string(node.Attr["shared_name"].GetS()) }

// IsVariable reports whether an op declares a variable.
func IsVariable(opType string) bool {
	return opType == "VarHandleOp" || opType == "VariableV2" || opType == "Variable"
}

// IsMutableTable reports whether an op declares a table whose entries a checkpoint holds.
func IsMutableTable(opType string) bool {
	return opType == "MutableHashTableV2" || opType == "MutableHashTableOfTensorsV2" || opType == "MutableDenseHashTableV2"
}

var defaultName = regexp.MustCompile(`(^|/)[Vv]ariable(_\d+)*(/|$)`)

// IsDefaultName reports whether a name is what TensorFlow or Keras calls a
// variable that nobody named, or is made from that, as an optimizer's slots are.
func IsDefaultName(name string) bool { return defaultName.MatchString(name) }

// IsUnnamedVariable reports whether node is a VarHandleOp with no shared_name.
// TensorFlow makes all of those one variable.
func IsUnnamedVariable(_ string, node *tfpb.NodeDef) bool {
	return node.Op == "VarHandleOp" && SharedName(node) == ""
}

// IsUnnamedQueue reports whether node is a queue that needs a name. TensorFlow's
// threads go on using a queue after their run has ended, so it must last until
// the session is deleted, and only a named one does. Those in functions are
// left out, since a name would make the queues of two calls one.
func IsUnnamedQueue(function string, node *tfpb.NodeDef) bool {
	if function != "" || SharedName(node) != "" {
		return false
	}
	op, ok := LookupOp(node.Op)
	return ok && op.MakesQueue
}

// NameResources gives each picked node a shared_name of its own.
func NameResources(def *tfpb.GraphDef, pick func(function string, node *tfpb.NodeDef) bool) (changed bool) {
	for function, node := range AllNodes(def) {
		if pick(function, node) {
			SetAttr(node, "shared_name", String("tensorbridge/"+function+node.Name))
			changed = true
		}
	}
	return changed
}
