package graphdef

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Take is an op that removes elements from a queue, a staging area or an iterator.
// It is predictable if every run has it, and what it waits for can be asked beforehand.
type Take struct {
	FromIterator bool
	predictable  bool
	from, count  source // count is the zero source for one element
}

// source is where a Take's queue or count comes from. As calls are traced outward,
// an input's name becomes a function's argument, then a caller's input, until it
// is a node or a tensor of the graph itself.
type source struct {
	input string
	arg   int           // counted from 1
	node  *tfpb.NodeDef // a constant, a named queue in a function, or an op on a staging area
}

var stagingTakes = anyOf(`Unstage (Ordered)?MapUnstageNoKey`)

func takeOf(node *tfpb.NodeDef) Take {
	data := dataInputs(node)
	switch {
	case stagingTakes.MatchString(node.Op):
		return Take{predictable: SharedName(node) != "", from: source{node: node}}
	case !strings.HasPrefix(node.Op, "QueueDequeue") || len(data) == 0:
		return Take{FromIterator: strings.Contains(node.Op, "Iterator")}
	case len(data) == 1:
		return Take{predictable: true, from: source{input: data[0]}}
	}
	return Take{predictable: true, from: source{input: data[0]}, count: source{input: data[1]}}
}

func dataInputs(node *tfpb.NodeDef) []string {
	return slices.DeleteFunc(slices.Clone(node.Input), func(input string) bool { return strings.HasPrefix(input, "^") })
}

// maxTakes bounds a list that nested calls could double at each level.
const maxTakes = 64

func joinTakes(a, b []Take) []Take {
	if len(b) == 0 {
		return a
	}
	if joined := slices.Concat(a, b); len(joined) <= maxTakes {
		return joined
	}
	return unpredictable(slices.Concat(a, b))
}

// unpredictable stands for takes that may run any number of times.
func unpredictable(takes []Take) []Take {
	if len(takes) == 0 {
		return nil
	}
	return []Take{{FromIterator: slices.ContainsFunc(takes, func(t Take) bool { return t.FromIterator })}}
}

// traceSources returns takes with each source followed one step outward.
func traceSources(takes []Take, follow func(source) (source, bool)) []Take {
	takes = slices.Clone(takes)
	for i := range takes {
		t := &takes[i]
		for _, s := range []*source{&t.from, &t.count} {
			if t.predictable && *s != (source{}) {
				*s, t.predictable = follow(*s)
			}
		}
	}
	return takes
}

func isSwitch(opType string) bool { return strings.Contains(opType, "Switch") }

// isTakeSource reports whether a node is a queue, or a constant that could be a count.
func isTakeSource(node *tfpb.NodeDef) bool {
	const scalarSize = 32
	if node.Op == "Const" {
		return tensor.DType(node.Attr["dtype"].GetType()) == tensor.Int32 && len(node.Attr["value"].GetTensor()) < scalarSize
	}
	op, ok := LookupOp(node.Op)
	return ok && op.MakesQueue
}

func takesOfFunction(takes []Take, f *tfpb.FunctionDef) []Take {
	if len(takes) == 0 || slices.ContainsFunc(f.NodeDef, func(node *tfpb.NodeDef) bool { return isSwitch(node.Op) }) {
		return unpredictable(takes)
	}
	nodes := map[string]*tfpb.NodeDef{}
	for _, node := range f.NodeDef {
		nodes[node.Name] = node
	}
	return traceSources(takes, func(s source) (source, bool) {
		for range len(nodes) + 1 { // the bound is for a cycle
			name, _, isNode := strings.Cut(s.input, ":")
			node := cmp.Or(s.node, nodes[name])
			switch {
			case s.node == nil && !isNode:
				arg := 1 + slices.IndexFunc(f.GetSignature().GetInputArg(), func(a *tfpb.OpDef_ArgDef) bool { return a.Name == name })
				return source{arg: arg}, arg > 0 && !slices.ContainsFunc(f.Signature.InputArg, IsList)
			case node.GetOp() == "Identity" && len(node.Input) > 0:
				s.input = node.Input[0]
			case node == nil || node.Attr["_class"] != nil: // a copy outside could land on another device
				return s, false
			default:
				return source{node: node}, s.node != nil || isTakeSource(node) && (node.Op == "Const" || SharedName(node) != "")
			}
		}
		return s, false
	})
}

func takesOfCall(takes []Take, call *tfpb.NodeDef) []Take {
	return traceSources(takes, func(s source) (source, bool) {
		if s.node != nil {
			s.node = &tfpb.NodeDef{Op: s.node.Op, Attr: s.node.Attr, Device: cmp.Or(s.node.Device, call.Device)}
			return s, true
		}
		inputs := dataInputs(call)
		if s.arg > len(inputs) {
			return s, false
		}
		return source{input: inputs[s.arg-1]}, true
	})
}

// Supply says how to ask whether a Take would have to wait.
type Supply struct {
	Name         string // the same for every Take from one queue or staging area
	Size, Closed string // the nodes that tell; a staging area has no Closed
	Capacity     int    // 0 if there is no limit
	Reserve      int    // elements that must stay behind
	Count        int    // how many it takes, unless a feed says
	CountFeed    *Endpoint
}

// AddSupplies adds the nodes that show whether a run would wait for its takes. It
// returns nil if that cannot be known beforehand.
func (x *Index) AddSupplies(n *Nodes, needed map[string]Node, feeds []Endpoint) (supplies []Supply) {
	for name, node := range needed {
		// Another blocking op, such as an enqueue, may be what brings the elements.
		if node.Traits.WaitsOtherwise || len(node.Traits.Takes) > 0 && x.isConditional(name, feeds) {
			return nil
		}
		for _, take := range node.Traits.Takes {
			supply, ok := x.addSupply(n, take, feeds)
			if !ok {
				return nil
			}
			supplies = append(supplies, supply)
		}
	}
	return supplies
}

func (x *Index) isConditional(name string, feeds []Endpoint) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(x.Needed([]string{name}, feeds))), func(node Node) bool { return isSwitch(node.Op) })
}

// resolve follows a source through Identity nodes, to a feed or to a node's definition.
func (x *Index) resolve(s source, feeds []Endpoint) (def *tfpb.NodeDef, fed *Endpoint) {
	if s.node != nil {
		return s.node, nil
	}
	x.mu.RLock()
	defer x.mu.RUnlock()
	at := ParseEndpoint(s.input)
	for !slices.Contains(feeds, at) {
		if node := x.nodes[at.Node]; node.Op != "Identity" {
			return x.definitions[at.Node], nil
		}
		at = x.nodes[at.Node].Inputs[0]
	}
	return nil, &at
}

func (x *Index) addSupply(n *Nodes, take Take, feeds []Endpoint) (s Supply, ok bool) {
	if !take.predictable {
		return s, false
	}
	from, _ := x.resolve(take.from, feeds)
	if from == nil {
		return s, false
	}
	s = Supply{
		Name: cmp.Or(SharedName(from), from.Name), Count: 1,
		Capacity: int(max(from.Attr["capacity"].GetI(), 0)), Reserve: int(from.Attr["min_after_dequeue"].GetI()),
	}
	if take.count != (source{}) {
		var constant *tfpb.NodeDef
		if constant, s.CountFeed = x.resolve(take.count, feeds); s.CountFeed == nil {
			value, _ := tensor.UnmarshalProto(constant.GetAttr()["value"].GetTensor()) // nil has no values either
			counts, _ := tensor.Values[int32](value)
			if len(counts) != 1 {
				return s, false
			}
			s.Count = int(counts[0])
		}
	}
	if stagingTakes.MatchString(from.Op) {
		sizeOp := strings.NewReplacer("UnstageNoKey", "Size", "Unstage", "StageSize").Replace(from.Op)
		s.Size = n.AddLike(from, sizeOp)
		return s, true
	}
	queue, version := from.Name, ""
	if take.from.node != nil {
		queue = n.AddLike(from, from.Op)
	}
	if strings.HasSuffix(from.Op, "V2") {
		version = "V2"
	}
	s.Size, s.Closed = n.Add("QueueSize"+version, nil, queue), n.Add("QueueIsClosed"+version, nil, queue)
	return s, true
}
