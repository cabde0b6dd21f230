package tf

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// TensorFlow deletes nothing from a session: no node, no function and no compiled
// run. Worse, the runs compiled after each addition keep their own copy of every
// function that the session has. So a context adds nothing twice, where the
// second copy could not be told from the first.

type fingerprint = [sha256.Size]byte

func fingerprintOf(m proto.Message) (fingerprint, error) {
	serialized, err := proto.MarshalOptions{Deterministic: true}.Marshal(m)
	return sha256.Sum256(serialized), err
}

// parseCanonical undoes the chance order in which TensorFlow writes functions.
func parseCanonical(graphDef []byte) (*tfpb.GraphDef, error) {
	def := new(tfpb.GraphDef)
	err := proto.Unmarshal(graphDef, def)
	slices.SortFunc(def.GetLibrary().GetFunction(), func(a, b *tfpb.FunctionDef) int {
		return strings.Compare(a.GetSignature().GetName(), b.GetSignature().GetName())
	})
	return def, err
}

// functionPrefix is the same for equal libraries, which TensorFlow then holds
// once, unless their functions name resources.
func functionPrefix(def *tfpb.GraphDef, own string) (string, error) {
	for _, f := range def.GetLibrary().GetFunction() {
		for _, node := range f.NodeDef {
			if info, ok := lookupOp(node.Op); ok && attrDef(info.def, "shared_name") != nil {
				return strings.TrimSuffix(own, "/") + "_", nil
			}
		}
	}
	sum, err := fingerprintOf(def.GetLibrary())
	return fmt.Sprintf("lib%x_", sum[:12]), err
}

// forgetfulOps are marked stateful, but their kernels keep nothing from run to run.
var forgetfulOps = strings.Fields(`VarHandleOp Assert Print PrintV2 CheckNumerics SaveV2 RestoreV2 MergeV2Checkpoints`)

// startsAfresh reports whether destroying a graph's variables leaves no trace of
// its runs. Other state, such as a seeded op's place in its sequence, lives in
// kernels, which nothing resets.
func startsAfresh(def *tfpb.GraphDef) bool { return allNodes(def, forgets) }

func forgets(node *tfpb.NodeDef) bool {
	info, ok := lookupOp(node.Op)
	if !ok || info.call || slices.Contains(forgetfulOps, node.Op) {
		return true
	}
	onResource := slices.ContainsFunc(info.def.InputArg, func(arg *tfpb.OpDef_ArgDef) bool { return tensor.DType(arg.Type) == tensor.Resource })
	return (!info.def.IsStateful || onResource) && !info.blocks && !info.writesFeeds && attrDef(info.def, "shared_name") == nil
}

func allNodes(def *tfpb.GraphDef, satisfy func(*tfpb.NodeDef) bool) bool {
	all := true
	_ = eachNode(def, func(_ string, node *tfpb.NodeDef) error { // it returns only our errors
		all = all && satisfy(node)
		return nil
	})
	return all
}

// reclaim takes the nodes of an equal graph that was removed, if there is one.
// The caller holds c.changing.
func (c *GraphContext) reclaim(name string, sum fingerprint) (*graphNodes, error) {
	i := slices.IndexFunc(c.removed[sum], func(old *joinedGraph) bool {
		// A late write to a private variable must not reach one of another name.
		return old.session.member.abandoned.Load() == 0 && (len(old.private) == 0 || old.name == name)
	})
	if i < 0 {
		return nil, nil
	}
	nodes := c.removed[sum][i].graphNodes
	// A run that outlived the removal may have set a variable again.
	if err := c.discard(context.Background(), nodes); err != nil {
		return nil, err
	}
	c.waste -= nodes.weight
	c.removed[sum] = slices.Delete(c.removed[sum], i, i+1)
	return nodes, nil
}
