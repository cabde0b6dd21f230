package tf

import (
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// guardGraph refuses a graph that TensorFlow would crash on. Other faults are
// left for TensorFlow to report.
func guardGraph(def *tfpb.GraphDef) error {
	bodies, calls := map[string][]*tfpb.NodeDef{}, callGraph{}
	for _, f := range def.GetLibrary().GetFunction() {
		name := f.GetSignature().GetName()
		bodies[name] = append(bodies[name], f.NodeDef...)
		calls[name] = append(calls[name], mapped(f.NodeDef, func(node *tfpb.NodeDef) string { return callee(node.Op, node.Attr) })...)
	}
	// A function that nothing mentions is harmless, like one for training on a TPU.
	pending, depths, hasRanks := slices.Clone(def.Node), map[string]int{}, false
	for i := 0; i < len(pending); i++ {
		node := pending[i]
		err := calls.checkDepth(callee(node.Op, node.Attr), 0, depths)
		if err == nil && calls[node.Op] == nil {
			err = guardNode(node)
		}
		if err != nil {
			return fmt.Errorf("operation %q: %s: %w", node.Name, node.Op, err)
		}
		hasRanks = hasRanks || guardedRanks(node.Op, node.Attr) != nil
		for _, name := range append(functionsIn(node.Attr), node.Op) {
			pending = append(pending, bodies[name]...)
			delete(bodies, name)
		}
	}
	if hasRanks {
		return rehearseRanks(def)
	}
	return nil
}

func guardNode(node *tfpb.NodeDef) error {
	info, ok := lookupOp(node.Op)
	switch {
	case !ok:
		return nil
	case info.unsound:
		return errUnsoundOp
	}
	return checkAttrs(info.def, node.Attr)
}

func functionsIn(given attrs) (names []string) {
	for _, attr := range given {
		for _, f := range append(slices.Clip(attr.GetList().GetFunc()), attr.GetFunc()) {
			if f != nil {
				names = append(append(names, f.Name), functionsIn(f.Attr)...)
			}
		}
	}
	return names
}

const rankProbe = "tensorbridge_rank_probe_"

var failedProbe = regexp.MustCompile(rankProbe + `(\d+)`)

// rehearseRanks imports a copy of the graph, in which each node with guarded
// inputs comes after probes. Only TensorFlow can infer an input's rank, and a
// probe's shape function refuses a wrong one before the node's sees it.
func rehearseRanks(def *tfpb.GraphDef) error {
	var probed []string
	addProbes := func(nodes []*tfpb.NodeDef) []*tfpb.NodeDef {
		nodes = slices.Clone(nodes)
		for i, node := range nodes {
			for arg, input := range guardedInputs(node) {
				probe := guardedRanks(node.Op, node.Attr)[arg.Name].probe(dtypeAttrOf(node, arg))
				probe.Name, probe.Input = fmt.Sprint(rankProbe, len(probed)), []string{input}
				probed = append(probed, fmt.Sprintf("operation %q: %s: input %q", node.Name, node.Op, arg.Name))
				nodes[i] = proto.CloneOf(nodes[i])
				nodes[i].Input = append(nodes[i].Input, "^"+probe.Name)
				nodes = append(nodes, probe)
			}
		}
		return nodes
	}
	trial := &tfpb.GraphDef{Node: addProbes(def.Node), Library: proto.CloneOf(def.Library), Versions: def.Versions}
	for _, f := range trial.GetLibrary().GetFunction() {
		f.NodeDef = addProbes(f.NodeDef)
	}
	serialized, err := proto.Marshal(trial)
	if err != nil {
		return err
	}
	scratch := cbridge.NewGraph()
	defer scratch.Delete()
	if err = fromStatus(scratch.Import(serialized, "")); err == nil {
		return nil
	}
	if match := failedProbe.FindStringSubmatch(err.Error()); match != nil {
		if i, _ := strconv.Atoi(match[1]); i < len(probed) {
			return fmt.Errorf("%s has the wrong rank or dtype: %w", probed[i], err)
		}
	}
	return err
}

// guardedInputs yields the arguments whose ranks are guarded, each with its tensors.
func guardedInputs(node *tfpb.NodeDef) iter.Seq2[*tfpb.OpDef_ArgDef, string] {
	return func(yield func(*tfpb.OpDef_ArgDef, string) bool) {
		guarded := guardedRanks(node.Op, node.Attr)
		if guarded == nil {
			return
		}
		info, ok := lookupOp(node.Op)
		if !ok {
			return
		}
		rest := node.Input
		for _, arg := range info.def.InputArg {
			n := int64(1)
			if arg.NumberAttr != "" {
				n = node.Attr[arg.NumberAttr].GetI()
			}
			for ; n > 0 && len(rest) > 0; n, rest = n-1, rest[1:] {
				if guarded[arg.Name] != (ranks{}) && !yield(arg, rest[0]) {
					return
				}
			}
		}
	}
}

// dtypeAttrOf returns an argument's dtype, which in a function may be a placeholder.
func dtypeAttrOf(node *tfpb.NodeDef, arg *tfpb.OpDef_ArgDef) *tfpb.AttrValue {
	if arg.TypeAttr == "" {
		return typeAttr(tensor.DType(arg.Type))
	}
	return attrsOf(node)[arg.TypeAttr]
}

// attrsOf returns a node's attributes, with the defaults that a GraphDef may leave out.
func attrsOf(node *tfpb.NodeDef) attrs {
	all := attrs{}
	if info, ok := lookupOp(node.Op); ok {
		for _, attr := range info.def.Attr {
			if attr.DefaultValue != nil {
				all[attr.Name] = attr.DefaultValue
			}
		}
	}
	maps.Copy(all, node.Attr)
	return all
}
