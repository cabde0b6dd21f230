package graphctx

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

// libraryPrefix returns the prefix for a graph's functions. Every compiled run
// holds a copy of all the session's functions, so equal libraries get the same
// prefix, and are held once, unless they name resources.
func libraryPrefix(def *tfpb.GraphDef, nodePrefix string) (string, error) {
	for function, node := range graphdef.AllNodes(def) {
		if op, ok := graphdef.LookupOp(node.Op); ok && function != "" && op.Attr("shared_name") != nil {
			return strings.TrimSuffix(nodePrefix, "/") + "_", nil
		}
	}
	// TensorFlow writes functions in no fixed order.
	slices.SortFunc(def.GetLibrary().GetFunction(), func(a, b *tfpb.FunctionDef) int {
		return strings.Compare(a.GetSignature().GetName(), b.GetSignature().GetName())
	})
	serialized, err := proto.MarshalOptions{Deterministic: true}.Marshal(def.GetLibrary())
	sum := sha256.Sum256(serialized)
	return fmt.Sprintf("lib%x_", sum[:12]), err
}
