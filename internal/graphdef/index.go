package graphdef

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

// Index keeps, of a growing graph, what decides how a call must run. It keeps no
// constants. It is safe for concurrent use.
type Index struct {
	mu        sync.RWMutex // guards the rest
	nodes     map[string]Node
	functions map[string]Traits
	uses      map[string][]use // by function
	// definitions holds the nodes that a Take can lead to.
	definitions map[string]*tfpb.NodeDef
	variables   []*tfpb.NodeDef
	holders     []*tfpb.NodeDef // the resources that could hold a variant
	facts       Facts
}

// Node is what an Index knows of one node.
type Node struct {
	Op       string
	Inputs   []Endpoint
	Controls []string
	Traits   Traits
	use      use
}

// Facts describes a graph as a whole.
type Facts struct {
	SavedState      bool // it has variables or mutable tables, which a checkpoint holds
	SessionVariants bool // some op makes a variant that could point into the session
	// HiddenHolders is set if it could store a variant that ReleaseVariants cannot free.
	HiddenHolders bool
}

// NewIndex returns the Index of an empty graph.
func NewIndex() *Index {
	return &Index{nodes: map[string]Node{}, functions: map[string]Traits{}, uses: map[string][]use{}, definitions: map[string]*tfpb.NodeDef{}}
}

// Add indexes more of the graph, and returns the traits of the new nodes together.
func (x *Index) Add(def *tfpb.GraphDef) Traits {
	x.mu.Lock()
	defer x.mu.Unlock()
	bodies := Functions(def)
	for function, node := range AllNodes(def) {
		x.noteHolderLocked(function, node)
	}
	var all Traits
	for _, node := range def.GetNode() {
		if isTakeSource(node) {
			x.definitions[node.Name] = node
		}
		indexed := Node{Op: node.Op, use: useOf(node), Traits: x.traitsAmongLocked(node, def.Node, bodies)}
		indexed.Inputs, indexed.Controls = SplitInputs(node.Input)
		if len(indexed.Traits.Blockers) > 0 { // two calls of one function can wait for different things
			indexed.Traits.Blockers = []string{node.Name}
		}
		x.nodes[node.Name] = indexed
		all.merge(indexed.Traits)
		x.facts.SavedState = x.facts.SavedState || IsVariable(node.Op) || strings.HasPrefix(node.Op, "Mutable")
		if IsVariable(node.Op) {
			x.variables = append(x.variables, node)
		}
	}
	return all
}

// HasFunction reports whether some node reaches a function.
func (x *Index) HasFunction(name string) bool {
	x.mu.RLock()
	defer x.mu.RUnlock()
	_, ok := x.functions[name]
	return ok
}

// traitsAmongLocked adds to nodeTraitsLocked what only the nodes around one can tell.
func (x *Index) traitsAmongLocked(node *tfpb.NodeDef, siblings []*tfpb.NodeDef, bodies map[string]*tfpb.FunctionDef) Traits {
	t := x.nodeTraitsLocked(node, bodies)
	t.ChangesState = t.ChangesState && !advancesSeed(node, siblings)
	return t
}

// nodeTraitsLocked gives each Take's sources as the node's own inputs.
func (x *Index) nodeTraitsLocked(node *tfpb.NodeDef, bodies map[string]*tfpb.FunctionDef) Traits {
	if t, isFunction := x.functionTraitsLocked(node.Op, bodies); isFunction {
		t.Takes = takesOfCall(t.Takes, node)
		t.adjustForXLA(node.Op, node.Attr)
		return t
	}
	op, ok := LookupOp(node.Op)
	if !ok {
		return Traits{Unregistered: node.Op}
	}
	t := op.Traits
	t.SumsVariants, t.BatchSize = sumsVariants(node), int(min(node.Attr["max_batch_size"].GetI(), maxCount))
	x.facts.SessionVariants = x.facts.SessionVariants || op.makesSessionVariant
	if op.Blocks() {
		t.Blockers = []string{node.Name}
	}
	if op.Kind == Takes {
		t.Takes = []Take{takeOf(node)}
	}
	for attr, f := range FunctionsIn(node.Attr) {
		if strings.HasPrefix(attr, "_") { // notes for optimizers, such as a gradient's function
			continue
		}
		call := &tfpb.NodeDef{Name: node.Name, Op: f.Name, Input: node.Input, Device: node.Device}
		called := x.nodeTraitsLocked(call, bodies)
		if Callee(node) != f.Name {
			called.Takes = unpredictable(called.Takes)
		}
		t.merge(called)
	}
	if op.Kind == Loops {
		t.addLoop(node.Op)
	}
	t.adjustForXLA(node.Op, node.Attr)
	return t
}

// functionTraitsLocked gives each Take's sources as the function's arguments.
func (x *Index) functionTraitsLocked(name string, bodies map[string]*tfpb.FunctionDef) (Traits, bool) {
	if t, ok := x.functions[name]; ok {
		return t, true
	}
	body, ok := bodies[name]
	if !ok {
		return Traits{}, false
	}
	// Only a recursive call sees this entry, and it must assume the worst.
	x.functions[name] = Traits{Loops: true, KeepsFeeds: true, HeldThreads: maxCount}
	t := Traits{Calls: 1}
	for _, node := range body.NodeDef {
		t.merge(x.traitsAmongLocked(node, body.NodeDef, bodies))
	}
	if x.uses[name] = nil; !IsCompiled("", body.Attr) {
		x.uses[name] = slices.Compact(lists.Map(body.NodeDef, useOf))
	}
	t.Takes = takesOfFunction(t.Takes, body)
	t.adjustForXLA("", body.Attr)
	x.functions[name] = t
	return t, true
}

// Facts describes the graph so far.
func (x *Index) Facts() Facts {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.facts
}

// Node finds a node by name.
func (x *Index) Node(name string) (Node, bool) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	node, ok := x.nodes[name]
	return node, ok
}

// Nodes yields every node, in no fixed order.
func (x *Index) Nodes() iter.Seq2[string, Node] {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return maps.All(maps.Clone(x.nodes))
}

// Variables returns the nodes that declare variables, apart from those in functions.
func (x *Index) Variables() []*tfpb.NodeDef {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return slices.Clone(x.variables)
}

// Needed returns the nodes that must run for roots, given feeds.
func (x *Index) Needed(roots []string, feeds []Endpoint) map[string]Node {
	x.mu.RLock()
	defer x.mu.RUnlock()
	fed := make(map[Endpoint]bool, len(feeds))
	for _, feed := range feeds {
		fed[feed] = true
	}
	needed := map[string]Node{}
	for pending := slices.Clone(roots); len(pending) > 0; {
		name := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if _, seen := needed[name]; seen {
			continue
		}
		node := x.nodes[name]
		needed[name] = node
		pending = append(pending, node.Controls...)
		for _, input := range node.Inputs {
			if !fed[input] {
				pending = append(pending, input.Node)
			}
		}
	}
	return needed
}

// TraitsOf returns the traits of some nodes together.
func TraitsOf(nodes map[string]Node) (all Traits) {
	for _, node := range nodes {
		all.merge(node.Traits)
	}
	return all
}

// SummedFeeds finds the feeds that a run could pass to AddN or ZerosLike. A
// function that has one of those counts for all its arguments.
func (x *Index) SummedFeeds(needed map[string]Node, feeds []Endpoint) map[Endpoint]bool {
	var sums []string
	for name, node := range needed {
		if node.Traits.SumsVariants {
			sums = append(sums, name)
		}
	}
	summed := map[Endpoint]bool{}
	for _, node := range x.Needed(sums, feeds) {
		for _, input := range node.Inputs {
			summed[input] = true
		}
	}
	return summed
}
