package graphdef

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// With oneDNN on, TensorFlow fuses patterns of ops, and checks too little of some.
// It looks for them after it has inlined functions, folded constants and rewritten
// arithmetic, so a GraphDef does not show where they will be. So an edge that such a
// pattern needs gets a barrier: a Snapshot, which copies only a tensor that others still
// need. It is in no pattern, and TensorFlow does not remove it as it does an Identity.

// barrierMark is in the name of every barrier, after that of the node which reads it.
const barrierMark = "/tensorbridge_barrier_"

// BlockWrongFusions keeps a graph and its functions from the fusions that can change
// an answer. It adds nothing to a graph that it has edited before.
func BlockWrongFusions(def *tfpb.GraphDef) (changed bool) {
	hasBatchNorm, derivesFunctions := false, false
	for _, node := range AllNodes(def) {
		hasBatchNorm = hasBatchNorm || strings.HasPrefix(node.Op, "FusedBatchNorm")
		derivesFunctions = derivesFunctions || node.Op == "SymbolicGradient"
	}
	added := newBarriers(def.Node, "", hasBatchNorm).addAll(def.Node, nil)
	def.Node, changed = append(def.Node, added...), len(added) > 0
	if derivesFunctions { // that op knows no gradient for a Snapshot
		return changed
	}
	for _, f := range def.GetLibrary().GetFunction() {
		added := newBarriers(f.NodeDef, ":output:0", hasBatchNorm).addAll(f.NodeDef, f.Ret)
		f.NodeDef, changed = append(f.NodeDef, added...), changed || len(added) > 0
	}
	return changed
}

// RemoveBarriers undoes BlockWrongFusions.
func RemoveBarriers(def *tfpb.GraphDef) {
	def.Node = withoutBarriers(def.Node, nil)
	for _, f := range def.GetLibrary().GetFunction() {
		f.NodeDef = withoutBarriers(f.NodeDef, f.Ret)
	}
}

func withoutBarriers(nodes []*tfpb.NodeDef, results map[string]string) []*tfpb.NodeDef {
	isBarrier := func(node *tfpb.NodeDef) bool { return strings.Contains(node.GetName(), barrierMark) }
	b := newBarriers(nodes, "", false)
	bypass := func(input string) string {
		if from := b.producer(input); isBarrier(from) && from.Op == "Snapshot" {
			return from.Input[0]
		}
		return input
	}
	for _, node := range nodes {
		for i, input := range node.Input {
			node.Input[i] = bypass(input)
		}
	}
	for name, result := range results {
		results[name] = bypass(result)
	}
	return slices.DeleteFunc(nodes, isBarrier)
}

// barriers edits the nodes of a graph, or of one function.
type barriers struct {
	byName       map[string]*tfpb.NodeDef
	outputSuffix string // turns a barrier's name into an input
	hasBatchNorm bool   // anywhere in the graph
}

func newBarriers(nodes []*tfpb.NodeDef, outputSuffix string, hasBatchNorm bool) *barriers {
	b := &barriers{make(map[string]*tfpb.NodeDef, len(nodes)), outputSuffix, hasBatchNorm}
	for _, node := range nodes {
		b.byName[node.Name] = node
	}
	return b
}

// needsAfter reports whether nothing may be fused across a node's output.
func (b *barriers) needsAfter(node *tfpb.NodeDef) bool {
	switch node.GetOp() {
	case "Mean":
		// Fused layer normalization takes 0.001 for epsilon, whatever the graph says. It
		// and instance normalization also assume the axes of the variance and of the scale.
		return node.Attr["keep_dims"].GetB() || node.Attr["keep_dims"].GetPlaceholder() != ""
	case "BatchMatMulV2":
		// Fused attention reads output 0 of the query's node, and does not broadcast to its mask.
		return true
	case "DepthwiseConv2dNative":
		// The op that fuses it with a bias loses the sizes of explicit padding, and aborts the process.
		return string(node.Attr["padding"].GetS()) == "EXPLICIT"
	case "Pad":
		// A convolution drops the padding of batch and channels, and in 3D its own padding too.
		sizes := b.constant(node, 1, 8)
		return len(sizes) != 8 || sizes[0]+sizes[1]+sizes[6]+sizes[7] != 0
	case "Mul", "RealDiv", "Add", "AddV2":
		return slices.ContainsFunc(append(b.constant(node, 0, 1), b.constant(node, 1, 1)...), isNearActivationConstant)
	}
	return false
}

// needsBefore reports whether nothing may be fused across one of a node's inputs.
func (b *barriers) needsBefore(node *tfpb.NodeDef, i int) bool {
	switch node.Op {
	case "FusedBatchNormV3":
		// Keras 2's layer normalization, which is fused as if it were over the last axis.
		// It has a filled scale, where batch normalization has a variable.
		return i == 0 && AttrsOf(node)["is_training"].GetB() && b.source(node, 1).GetOp() != "ReadVariableOp"
	case "Maximum":
		// max(x, a*x) becomes LeakyRelu even if a is above 1, or the two are different outputs of one node.
		return b.source(node, i).GetOp() != "Const"
	case "Tanh":
		// After a convolution and a batch normalization, tanh and mish fuse into a kernel that does not exist.
		return b.hasBatchNorm
	}
	return false
}

// isNearActivationConstant reports whether x, or a division by x, would be taken for
// a constant of GELU or hard swish that it is not. TensorFlow allows them 0.01 either way.
func isNearActivationConstant(x float64) bool {
	return slices.ContainsFunc([]float64{0.044715, 1.0 / 6, 0.5, math.Sqrt2 / 2, math.Sqrt(2 / math.Pi), 1, 3}, func(want float64) bool {
		off := min(math.Abs(x-want), math.Abs(1/x-want))
		return off > 1e-5 && off < 0.0101
	})
}

// addAll points the nodes' inputs and a function's results at barriers, and returns those.
func (b *barriers) addAll(nodes []*tfpb.NodeDef, results map[string]string) (added []*tfpb.NodeDef) {
	add := func(name, input string, cause *tfpb.NodeDef) string {
		if !mayBeFloat(cause.Attr["T"]) || b.byName[name] != nil {
			return input
		}
		added = append(added, &tfpb.NodeDef{Name: name, Op: "Snapshot", Input: []string{input}, Device: cause.Device, Attr: Attrs{"T": cause.Attr["T"]}})
		return name + b.outputSuffix
	}
	for _, node := range nodes {
		for i, input := range node.Input {
			if strings.HasPrefix(input, "^") || strings.Contains(node.Name, barrierMark) {
				break
			}
			if sizes := leastSizesFor(node); sizes != nil && i == 0 {
				node.Input[i] = add(node.Name+barrierMark+"0", input, node)
				added = b.addSizeCheck(added, node, input, sizes)
			} else if from := b.producer(input); b.needsAfter(from) {
				node.Input[i] = add(node.Name+barrierMark+strconv.Itoa(i), input, from)
			} else if b.needsBefore(node, i) {
				node.Input[i] = add(node.Name+barrierMark+strconv.Itoa(i), input, node)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(results)) {
		if from := b.producer(results[name]); b.needsAfter(from) {
			results[name] = add(name+barrierMark+"result", results[name], from)
		}
	}
	return added
}

func mayBeFloat(dtype *tfpb.AttrValue) bool {
	floats := []tensor.DType{tensor.Float32, tensor.Float16, tensor.BFloat16, tensor.Float64}
	return slices.Contains(floats, tensor.DType(dtype.GetType())) || dtype.GetPlaceholder() != ""
}

// producer returns nil for a function's argument.
func (b *barriers) producer(input string) *tfpb.NodeDef {
	name, _, _ := strings.Cut(input, ":")
	return b.byName[name]
}

// source returns the node that makes an input, or nil.
func (b *barriers) source(node *tfpb.NodeDef, i int) *tfpb.NodeDef {
	if i >= len(node.Input) {
		return nil
	}
	return b.producer(node.Input[i])
}

// constant returns the values of an input, if it is a constant with at most so many.
func (b *barriers) constant(node *tfpb.NodeDef, i int, most int64) []float64 {
	from := b.source(node, i)
	if from.GetOp() != "Const" {
		return nil
	}
	t, err := tensor.Limits{MaxElements: most}.UnmarshalProto(from.Attr["value"].GetTensor())
	if err != nil {
		return nil
	}
	if t, err = tensor.Cast(t, tensor.Float64); err != nil {
		return nil
	}
	values, _ := tensor.Values[float64](t) // it has that dtype
	return values
}
