package passes

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/optimize/ir"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// mergeDuplicates keeps one of each set of nodes that compute the same thing.
func mergeDuplicates(g *ir.Graph) {
	first := map[string]*ir.Node{}
	for _, n := range g.Nodes() {
		op, isTensorFlows := graphdef.LookupOp(n.Op)
		if n.Op == ir.OpInput || n.Op == ir.OpBranch || isTensorFlows && op.TouchesState() {
			continue
		}
		key := describe(n, func(n *ir.Node) int { return n.ID })
		if first[key] == nil {
			first[key] = n
			continue
		}
		for _, v := range n.All() {
			g.Replace(v, first[key].Out(v.Index))
		}
	}
}

// describe returns the same text for nodes that do the same to the same inputs.
func describe(n *ir.Node, number func(*ir.Node) int) string {
	const fewElements = 64
	attrs, _ := proto.MarshalOptions{Deterministic: true}.Marshal(&tfpb.NodeDef{Op: n.Op + n.Real, Attr: n.Attr})
	text := attrs
	switch {
	case n.Op == ir.OpExternal:
		text = append(text, n.Name...)
	case n.Op == "Const" && n.Source == "" && n.Const.NumElements() <= fewElements:
		text, _ = tensor.AppendProto(text, n.Const)
	case n.Op == "Const" && n.Source == "":
		text = fmt.Appendf(text, "%p", n.Const)
	}
	text = append(text, n.Source...)
	for _, in := range n.In {
		text = fmt.Appendf(text, " %d:%d", number(in.Node), in.Index)
	}
	for _, before := range n.After {
		text = fmt.Appendf(text, " ^%d", number(before))
	}
	return string(text)
}

// Fingerprint returns the same text for graphs that are equal but for their names.
func Fingerprint(g *ir.Graph) string {
	positions, text := map[*ir.Node]int{}, []byte{}
	for i, n := range g.Nodes() {
		positions[n] = i
		text = append(text, describe(n, func(n *ir.Node) int { return positions[n] })...)
	}
	for _, v := range g.Outputs() {
		text = fmt.Appendf(text, " %d:%d", positions[v.Node], v.Index)
	}
	return string(text)
}
