package tf

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

// graphIndex keeps, of a session's graph, what decides how a call must run.
type graphIndex struct {
	nodes      map[string]indexedNode
	functions  map[string]traits
	variables  []*tfpb.NodeDef
	savedState bool // it has variables or mutable tables, which a checkpoint holds
	// unnamedVariables is set if a VarHandleOp, even in a function, has no shared_name.
	unnamedVariables bool
	// boundVariants is set if some op makes a variant that could point into the session.
	boundVariants bool
}

type indexedNode struct {
	op     string
	inputs []string
	traits traits
}

func newGraphIndex() *graphIndex {
	return &graphIndex{nodes: map[string]indexedNode{}, functions: map[string]traits{}}
}

// add indexes a graph, and returns the traits of all its nodes together.
func (x *graphIndex) add(def *tfpb.GraphDef) traits {
	bodies := map[string]*tfpb.FunctionDef{}
	for _, f := range def.GetLibrary().GetFunction() {
		bodies[f.GetSignature().GetName()] = f
	}
	var all traits
	for _, node := range def.GetNode() {
		t := x.nodeTraits(node, bodies)
		if len(t.blockers) > 0 { // two calls of one function can wait for different things
			t.blockers = []string{node.Name}
		}
		x.nodes[node.Name] = indexedNode{op: node.Op, inputs: node.Input, traits: t}
		all.merge(t)
		x.savedState = x.savedState || isVariable(node.Op) || strings.HasPrefix(node.Op, "Mutable")
		if isVariable(node.Op) {
			x.variables = append(x.variables, node)
		}
	}
	return all
}

func (x *graphIndex) nodeTraits(node *tfpb.NodeDef, bodies map[string]*tfpb.FunctionDef) traits {
	x.unnamedVariables = x.unnamedVariables || isUnnamedHandle("", node)
	t, isFunction := x.functionTraits(node.Op, bodies)
	if !isFunction {
		info, ok := lookupOp(node.Op)
		if !ok {
			return traits{unregistered: node.Op}
		}
		t = traits{keepsFeeds: info.keepsFeeds, writesFeeds: info.writesFeeds, showsState: info.showsState, loops: info.loops}
		t.sumsVariants = sumsVariants(node)
		x.boundVariants = x.boundVariants || info.boundVariant
		if info.blocks {
			t.blockers = []string{node.Name}
		}
	}
	for name, attr := range node.Attr {
		if strings.HasPrefix(name, "_") {
			continue // notes for optimizers, such as a gradient's function
		}
		functions := attr.GetList().GetFunc()
		if f := attr.GetFunc(); f != nil {
			functions = []*tfpb.NameAttrList{f}
		}
		for _, f := range functions {
			called, ok := x.functionTraits(f.Name, bodies)
			if !ok { // an op can stand in for a function
				called = x.nodeTraits(&tfpb.NodeDef{Name: node.Name, Op: f.Name}, bodies)
			}
			t.merge(called)
		}
	}
	if slices.Contains(loopOps, node.Op) {
		t.noteLoop(node.Op)
	}
	t.noteXLA(node.Attr)
	return t
}

func (x *graphIndex) functionTraits(name string, bodies map[string]*tfpb.FunctionDef) (traits, bool) {
	if t, ok := x.functions[name]; ok {
		return t, true
	}
	body, ok := bodies[name]
	if !ok {
		return traits{}, false
	}
	// Only a recursive call sees this entry, and it must assume the worst.
	x.functions[name] = traits{loops: true, keepsFeeds: true, spinners: manySpinners}
	t := traits{calls: 1}
	for _, node := range body.NodeDef {
		t.merge(x.nodeTraits(node, bodies))
	}
	t.noteXLA(body.Attr)
	x.functions[name] = t
	return t, true
}

// noteLoop counts a loop around what t holds. Its iterations run side by side,
// each with any loop inside it, and TensorFlow 1's loop ops do not show what is inside.
func (t *traits) noteLoop(op string) {
	if t.spinners++; t.spinners > 1 || !strings.HasSuffix(op, "While") {
		t.spinners = manySpinners
	}
}

// noteXLA adjusts the traits of a node or function that XLA compiles. Its cache
// holds on to the inputs that it compiled in as constants, and its loops become
// one op.
func (t *traits) noteXLA(attrs map[string]*tfpb.AttrValue) {
	if attrs["_XlaMustCompile"].GetB() || attrs["_XlaCompile"].GetB() {
		t.keepsFeeds, t.unstoppable = true, t.loops
	}
}

// reachable returns the traits of the nodes that must run for roots, given feeds.
func (x *graphIndex) reachable(roots []string, feeds []endpoint) traits {
	var t traits
	for name := range x.ancestors(roots, feeds) {
		t.merge(x.nodes[name].traits)
	}
	return t
}

// ancestors returns the nodes that must run for roots, given feeds.
func (x *graphIndex) ancestors(roots []string, feeds []endpoint) map[string]bool {
	fed := make(map[endpoint]bool, len(feeds))
	for _, feed := range feeds {
		fed[feed] = true
	}
	seen := map[string]bool{}
	for pending := append([]string{}, roots...); len(pending) > 0; {
		name := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if seen[name] {
			continue
		}
		seen[name] = true
		for _, input := range x.nodes[name].inputs {
			if control, ok := strings.CutPrefix(input, "^"); ok {
				pending = append(pending, control)
			} else if from := parseEndpoint(input); !fed[from] {
				pending = append(pending, from.node)
			}
		}
	}
	return seen
}

// endpoint names one output of a node.
type endpoint struct {
	node  string
	index int
}

// parseEndpoint reads "node" or "node:1".
func parseEndpoint(name string) endpoint {
	if node, suffix, ok := strings.Cut(name, ":"); ok {
		if index, err := strconv.ParseUint(suffix, 10, 31); err == nil {
			return endpoint{node, int(index)}
		}
	}
	return endpoint{node: name}
}

func (e endpoint) String() string { return e.node + ":" + strconv.Itoa(e.index) }
