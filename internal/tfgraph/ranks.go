package tfgraph

import (
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Ranks says which ranks an input may have, for an op that crashes on others.
type Ranks struct {
	least int64
	exact bool
}

var (
	scalarOnly, vectorOnly, notScalar = Ranks{0, true}, Ranks{1, true}, Ranks{1, false}

	// inputRanks goes by op, then by input.
	inputRanks = map[string]map[string]Ranks{
		"SplitV":                                    {"size_splits": vectorOnly},
		"QueueDequeueManyV2":                        {"n": scalarOnly},
		"BoostedTreesAggregateStats":                {"node_ids": notScalar, "gradients": notScalar, "hessians": notScalar, "feature": notScalar},
		"BoostedTreesExampleDebugOutputs":           {"bucketized_features": notScalar},
		"BoostedTreesPredict":                       {"bucketized_features": notScalar},
		"BoostedTreesTrainingPredict":               {"bucketized_features": notScalar},
		"FakeQuantWithMinMaxVarsPerChannelGradient": {"inputs": notScalar},
	}
)

// GuardedRanks returns the ranks that a node needs, by input.
func GuardedRanks(node *tfpb.NodeDef) map[string]Ranks {
	if batchDims := node.Attr["batch_dims"].GetI(); node.Op == "GatherV2" && batchDims > 0 {
		return map[string]Ranks{"indices": {least: min(batchDims, tensor.MaxRank+1)}}
	}
	return inputRanks[node.Op]
}

// Check refuses an input whose rank is known and wrong.
func (r Ranks) Check(spec graphdef.Spec) error {
	if rank := int64(len(spec.Shape)); !spec.AnyRank && (rank < r.least || r.exact && rank > r.least) {
		return fmt.Errorf("%s has the wrong rank", spec)
	}
	return nil
}

// AddProbe adds a node whose shape function makes the same check, for an input
// whose rank TensorFlow has yet to infer. The guarded node must come after it.
func (r Ranks) AddProbe(nodes *graphdef.Nodes, dtype *tfpb.AttrValue, input string) string {
	if !r.exact {
		return nodes.Add("Pack", graphdef.Attrs{"T": dtype, "N": graphdef.Int(1), "axis": graphdef.Int(r.least)}, input)
	}
	return nodes.Add("EnsureShape", graphdef.Attrs{"T": dtype, "shape": graphdef.Shape(slices.Repeat(tensor.Shape{-1}, int(r.least)))}, input)
}

const probeScope = "tensorbridge_rank_probe_"

var failedProbe = regexp.MustCompile(probeScope + `[A-Za-z]+_(\d+)`)

// validateRanks imports a copy of the graph, in which each node with guarded
// inputs comes after probes. Only TensorFlow can infer an input's rank.
func validateRanks(def *tfpb.GraphDef) error {
	probes := &graphdef.Nodes{Scope: probeScope}
	var probed []string // what each probe checks
	withProbes := func(nodes []*tfpb.NodeDef) []*tfpb.NodeDef {
		nodes = slices.Clone(nodes)
		first := len(probes.List)
		for i, node := range nodes {
			for arg, input := range guardedInputs(node) {
				probe := GuardedRanks(node)[arg.Name].AddProbe(probes, dtypeAttrOf(node, arg), input)
				probed = append(probed, fmt.Sprintf("operation %q: %s: input %q", node.Name, node.Op, arg.Name))
				nodes[i] = proto.CloneOf(nodes[i])
				nodes[i].Input = append(nodes[i].Input, "^"+probe)
			}
		}
		return append(nodes, probes.List[first:]...)
	}
	trial := &tfpb.GraphDef{Node: withProbes(def.Node), Library: proto.CloneOf(def.Library), Versions: def.Versions}
	for _, f := range trial.GetLibrary().GetFunction() {
		f.NodeDef = withProbes(f.NodeDef)
	}
	serialized, err := proto.Marshal(trial)
	if err != nil {
		return err
	}
	scratch := cbridge.NewGraph()
	defer scratch.Delete()
	if err = scratch.Import(serialized, ""); err == nil {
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
		guarded := GuardedRanks(node)
		if guarded == nil {
			return
		}
		op, ok := graphdef.LookupOp(node.Op)
		if !ok {
			return
		}
		rest := node.Input
		for _, arg := range op.Def.InputArg {
			_, isGuarded := guarded[arg.Name]
			for n, _ := graphdef.ArgLength(arg, node.Attr); n > 0 && len(rest) > 0; n, rest = n-1, rest[1:] {
				if isGuarded && !yield(arg, rest[0]) {
					return
				}
			}
		}
	}
}

// dtypeAttrOf returns an argument's dtype, which in a function may be a placeholder.
func dtypeAttrOf(node *tfpb.NodeDef, arg *tfpb.OpDef_ArgDef) *tfpb.AttrValue {
	if arg.TypeAttr == "" {
		return graphdef.Type(tensor.DType(arg.Type))
	}
	return graphdef.AttrsOf(node)[arg.TypeAttr]
}
