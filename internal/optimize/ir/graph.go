package ir

import (
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// These ops are ours. No pass looks into them.
const (
	OpInput    = "Input"    // an input of the signature, or a variable of a loop
	OpExternal = "External" // a live variable or a table, which stays in the model's own graph
	OpGuarded  = "Guarded"  // its input, once the checks in After have passed
	OpBranch   = "Branch"   // a node in a branch of TensorFlow 1's cond; Real is its op
	opSink     = "Sink"
)

// Value is one output of a node. The zero Value stands for none.
type Value struct {
	*Node
	Index int
}

// Node is an operation. Passes may read its fields, and change it only through the Graph.
type Node struct {
	Name, Op string
	In       []Value
	After    []*Node
	Attr     graphdef.Attrs
	Const    *tensor.Tensor // for a Const; a large one is held by TensorFlow
	Source   string         // for a Const that is a variable's value: the node that declares it
	Real     string
	// Fixed is set if its outputs are the same in every call.
	Fixed bool
	// ID is kept by Clone. Origin is the ID of the node that was being rewritten when it was added.
	ID, Origin int

	types []Type
	hints []*tfpb.TensorShape // what the model says of its outputs' shapes
	like  Value               // for an OpInput in a loop: its first value
	users []*Node             // once for each edge
	dead  bool
}

// Out returns output i.
func (n *Node) Out(i int) Value { return Value{n, i} }

// Outputs returns how many outputs the node has.
func (n *Node) Outputs() int { return len(n.types) }

// Is reports whether v comes from one of the ops.
func (v Value) Is(ops ...string) bool { return v.Node != nil && slices.Contains(ops, v.Op) }

// Users returns the nodes that read v, once for each time that they do.
func (v Value) Users() (users []*Node) {
	for i, user := range v.users {
		if !slices.Contains(v.users[:i], user) {
			for _, in := range user.In {
				if in == v {
					users = append(users, user)
				}
			}
		}
	}
	return users
}

// Private reports whether just one edge leaves v's node, so that its reader may absorb it.
func (v Value) Private() bool { return len(v.users) == 1 }

// Graph is one signature. It is not safe for concurrent use.
type Graph struct {
	Inputs []*Node
	*Model
	dims    *symbols
	sink    *Node // reads the outputs, and comes after the checks
	current *Node // what is being rewritten
	changes int
}

// Outputs returns the signature's outputs.
func (g *Graph) Outputs() []Value { return g.sink.In }

// Nodes returns the nodes that the outputs and checks need, each after its inputs.
func (g *Graph) Nodes() []*Node {
	nodes := sorted(g.sink)
	for _, n := range nodes {
		n.users = n.users[:0]
	}
	for _, n := range nodes {
		n.attach()
	}
	return nodes[:len(nodes)-1]
}

// sorted returns the roots and all that they need, each after its inputs.
func sorted(roots ...*Node) (nodes []*Node) {
	seen := map[*Node]bool{}
	var visit func(*Node)
	visit = func(n *Node) {
		if seen[n] {
			return
		}
		seen[n] = true
		for _, before := range n.sources() {
			visit(before)
		}
		nodes = append(nodes, n)
	}
	for _, root := range roots {
		visit(root)
	}
	return nodes
}

func (n *Node) sources() []*Node {
	sources := slices.Clone(n.After)
	for _, in := range n.In {
		sources = append(sources, in.Node)
	}
	return sources
}

func (n *Node) attach() {
	n.dead = false
	for _, source := range n.sources() {
		source.users = append(source.users, n)
	}
}

// release drops a node that nothing reads, so that the counts of its inputs' readers stay right.
func (n *Node) release() {
	if len(n.users) > 0 || n.dead {
		return
	}
	n.dead = true
	for _, source := range n.sources() {
		if i := slices.Index(source.users, n); i >= 0 {
			source.users = slices.Delete(source.users, i, i+1)
		}
		source.release()
	}
}

// Replace has every reader of old read an equal value instead, which must not come from old.
func (g *Graph) Replace(old, equal Value) {
	if old == equal {
		return
	}
	if equal.Dims() == nil { // it may be an op that has no rule for its shape
		equal.typ().dims = old.Dims()
	}
	for _, user := range old.Users() {
		user.In[slices.Index(user.In, old)] = equal
		old.users = slices.Delete(old.users, slices.Index(old.users, user), slices.Index(old.users, user)+1)
		equal.revive()
		equal.users = append(equal.users, user)
		g.changes++
	}
	old.release()
}

func (n *Node) revive() {
	if n.dead {
		for _, source := range n.sources() {
			source.revive()
		}
		n.attach()
	}
}

// maxSweeps ends rules that undo each other.
const maxSweeps = 64

// Rewrite offers each node that is not Fixed to rule, until nothing changes. rule
// returns a value to replace the node's first output, or none; it may also call Replace.
func (g *Graph) Rewrite(rule func(v Value) Value) {
	defer func() { g.current = nil }()
	for before, sweep := -1, 0; before != g.changes && sweep < maxSweeps; sweep++ {
		before = g.changes
		for _, n := range g.Nodes() {
			if n.dead || n.Fixed || len(n.types) == 0 {
				continue
			}
			g.current = n
			if equal := rule(n.Out(0)); equal.Node != nil {
				g.Replace(n.Out(0), equal)
			}
		}
	}
}

// Changes counts the edges that have been replaced.
func (g *Graph) Changes() int { return g.changes }

// Clone returns a copy that can be rewritten apart.
func (g *Graph) Clone() *Graph {
	copies := map[*Node]*Node{}
	for _, n := range sorted(append(slices.Clone(g.Inputs), g.sink)...) {
		c := *n
		c.types = slices.Clone(n.types)
		c.In, c.After, c.users = slices.Clone(n.In), slices.Clone(n.After), nil
		for i := range c.In {
			c.In[i].Node = copies[c.In[i].Node]
		}
		for i := range c.After {
			c.After[i] = copies[c.After[i]]
		}
		copies[n] = &c
	}
	clone := &Graph{Model: g.Model, dims: g.dims.clone(), sink: copies[g.sink]}
	for _, input := range g.Inputs {
		clone.Inputs = append(clone.Inputs, copies[input])
	}
	clone.Nodes()
	return clone
}
