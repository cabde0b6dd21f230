package graphdef

import (
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// elementwiseOps compute each element of their output from the same element of
// their inputs, after broadcasting. Their kernels take any shape, or return an error.
var elementwiseOps = anyOf(`Identity IdentityN Snapshot StopGradient Cast ZerosLike OnesLike CheckNumerics
	Add AddV2 AddN Sub Mul MulNoNan Div DivNoNan RealDiv FloorDiv TruncateDiv Mod FloorMod TruncateMod Pow
	Maximum Minimum SquaredDifference Atan2 Xdivy Xlogy Xlog1py SelectV2
	Neg Abs Sign Square Sqrt Rsqrt Reciprocal Inv Exp Expm1 Log Log1p Floor Ceil Round Rint
	(Sin|Cos|Tan)h? A(sin|cos|tan)h? Erf Erfc Erfinv Lgamma Digamma IsNan IsInf IsFinite
	Relu Relu6 LeakyRelu Elu Selu Sigmoid Softplus Softsign
	Equal NotEqual Less LessEqual Greater GreaterEqual Logical(And|Or|Not) Bitwise(And|Or|Xor) Invert (Left|Right)Shift
	AsString StringToNumber String(Lower|Upper|Strip|Length) StringToHashBucket(Fast|Strong)? StaticRegex(Replace|FullMatch)`)

// ElementwiseFeeds reports, for each feed, whether all the needed ops that it
// reaches are elementwise, in the graph and in the functions that it calls.
func ElementwiseFeeds(def *tfpb.GraphDef, needed map[string]Node, feeds []Endpoint) []bool {
	var running []*tfpb.NodeDef
	for _, node := range def.GetNode() {
		if _, ok := needed[node.Name]; ok {
			running = append(running, node)
		}
	}
	w := elementwiseWalk{functions: Functions(def), arguments: map[argument]bool{}}
	readers, elementwise := readersOf(running), make([]bool, len(feeds))
	for i, feed := range feeds {
		elementwise[i] = w.from(feed.Node, readers)
	}
	return elementwise
}

// argument is one input of an op or a function.
type argument struct {
	callee string
	index  int
}

// reader is a node, and the argument through which it reads another.
type reader struct {
	node string
	argument
}

// readersOf goes by node, not by output, so one output that is reached stands for all.
func readersOf(nodes []*tfpb.NodeDef) map[string][]reader {
	readers := map[string][]reader{}
	for _, node := range nodes {
		for i, input := range node.Input {
			source, _, _ := strings.Cut(input, ":") // that of a control input keeps its ^, and so is never reached
			readers[source] = append(readers[source], reader{node.Name, argument{Callee(node), i}})
		}
	}
	return readers
}

type elementwiseWalk struct {
	functions map[string]*tfpb.FunctionDef
	arguments map[argument]bool // those judged so far
}

func (w elementwiseWalk) from(source string, readers map[string][]reader) bool {
	seen := map[string]bool{}
	for pending := []string{source}; len(pending) > 0; pending = pending[1:] {
		for _, r := range readers[pending[0]] {
			if !w.through(r.argument) {
				return false
			}
			if !seen[r.node] {
				seen[r.node], pending = true, append(pending, r.node)
			}
		}
	}
	return true
}

func (w elementwiseWalk) through(a argument) bool {
	if elementwise, judged := w.arguments[a]; judged {
		return elementwise
	}
	w.arguments[a] = false // what a recursive call sees
	if f := w.functions[a.callee]; f == nil {
		w.arguments[a] = elementwiseOps.MatchString(a.callee)
	} else if inputs := f.GetSignature().GetInputArg(); a.index < len(inputs) {
		w.arguments[a] = w.from(inputs[a.index].Name, readersOf(f.NodeDef))
	}
	return w.arguments[a]
}

// CouldBroadcast reports whether an elementwise op could make something larger
// than any input, from the inputs and from weights that fit the declared shape.
// A column beside a row would give their outer product: a wrong answer, of any size.
func (s *Spec) CouldBroadcast(inputs []*tensor.Tensor) bool {
	var sizes []int64 // of the broadcast, from the last axis
	largest := 0.0
	add := func(shape []int64, onlyIfOne bool) {
		elements := 1.0
		for axis := range shape {
			size := max(shape[len(shape)-1-axis], 1)
			if elements *= float64(size); axis == len(sizes) {
				sizes = append(sizes, size)
			} else if sizes[axis] == 1 || !onlyIfOne {
				sizes[axis] = max(sizes[axis], size)
			}
		}
		largest = max(largest, elements)
	}
	for _, t := range inputs {
		add(t.Shape(), false)
	}
	add(s.Shape, true)
	elements := 1.0
	for _, size := range sizes {
		elements *= float64(size)
	}
	return elements > largest
}
