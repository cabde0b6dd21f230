package variables

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// accessors names the nodes of ours that reach a variable.
type accessors struct {
	read, ready, shape, value, assign string

	group *group
	index *tensor.Tensor // the variable's, in the group
}

// A group reads or sets any one of its variables, chosen by an index that is fed.
// TensorFlow compiles the whole graph for each distinct run, which takes a large
// model over 100 ms, so variables share their runs until they are much used.
type group struct {
	index, read, value string
	assigns            []string
	dtype              tensor.DType
	getter, setter     atomic.Pointer[engine.Prepared]
}

const (
	// maxGroup bounds the cost of a shared run, which passes every variable's nodes.
	maxGroup = 512
	// ownRunAfter is about how many shared runs of a large group cost one compilation.
	ownRunAfter = 1000
)

// AccessorNodes returns the nodes that reach some variables, for a caller that will
// import them before it puts the variables in a Set.
func AccessorNodes(vars []*Variable) []*tfpb.NodeDef {
	nodes := graphdef.NewNodes("")
	for v, a := range addAccessors(nodes, vars) {
		v.accessors.Store(a)
	}
	return nodes.List
}

// addAccessors returns the accessors of each variable.
func addAccessors(n *graphdef.Nodes, vars []*Variable) map[*Variable]*accessors {
	alike, added := map[string][]*Variable{}, map[*Variable]*accessors{}
	for _, v := range vars {
		key := fmt.Sprint(v.DType, v.Device)
		alike[key] = append(alike[key], v)
	}
	for _, vars := range alike {
		for members := range slices.Chunk(vars, maxGroup) {
			g := &group{dtype: members[0].DType, index: n.Placeholder(tensor.Int32)}
			g.value = n.Placeholder(g.dtype)
			size, int32s := graphdef.Int(int64(len(members))), graphdef.Type(tensor.Int32)
			choice := n.Add("_SwitchN", graphdef.Attrs{"num_outs": size, "T": int32s}, g.index, g.index)
			var reads []string
			for i, v := range members {
				ifChosen := "^" + n.Add("Identity", graphdef.Attrs{"T": int32s}, fmt.Sprint(choice, ":", i))
				reads, g.assigns = append(reads, v.AddRead(n, ifChosen)), append(g.assigns, v.AddAssign(n, g.value, ifChosen))
				added[v] = v.addOwnAccessors(n)
				added[v].group, added[v].index = g, tensor.Scalar(int32(i))
			}
			g.read = n.Add("Merge", graphdef.Attrs{"N": size, "T": graphdef.Type(g.dtype)}, reads...)
			if g.dtype == tensor.Variant { // it may be a map, which cannot be on a GPU
				n.Last().Device = graphdef.Host
			}
		}
	}
	return added
}

func (v *Variable) addOwnAccessors(n *graphdef.Nodes) *accessors {
	a, dt, int64s := &accessors{value: n.Placeholder(v.DType)}, graphdef.Type(v.DType), graphdef.Type(tensor.Int64)
	a.read, a.assign = v.AddRead(n), v.AddAssign(n, a.value)
	if v.Legacy {
		a.ready = n.Add("IsVariableInitialized", graphdef.Attrs{"dtype": dt}, v.Node)
		a.shape = n.Add("Shape", graphdef.Attrs{"T": dt, "out_type": int64s}, v.Node)
	} else {
		a.ready, a.shape = n.Add("VarIsInitializedOp", nil, v.Node), n.Add("VariableShape", graphdef.Attrs{"out_type": int64s}, v.Node)
	}
	return a
}

// AddRead adds a node that reads the variable.
func (v *Variable) AddRead(n *graphdef.Nodes, controls ...string) string {
	op, typeAttr := "ReadVariableOp", "dtype"
	if v.Legacy {
		op, typeAttr = "Identity", "T"
	}
	return n.Add(op, graphdef.Attrs{typeAttr: graphdef.Type(v.DType)}, append([]string{v.Node}, controls...)...)
}

// AddAssign adds a node that sets the variable.
func (v *Variable) AddAssign(n *graphdef.Nodes, value string, controls ...string) string {
	op, typeAttr := "AssignVariableOp", "dtype"
	if v.Legacy {
		op, typeAttr = "Assign", "T"
	}
	// We check values against the declared shape; TensorFlow would use the last value's.
	attrs := graphdef.Attrs{typeAttr: graphdef.Type(v.DType), "validate_shape": graphdef.Bool(false)}
	return n.Add(op, attrs, append([]string{v.Node, value}, controls...)...)
}

func port(node string, spec graphdef.Spec) engine.Port {
	return engine.Port{Spec: spec, At: graphdef.Endpoint{Node: node}}
}

// An action adds to a request what it does to one variable.
type action func(*engine.Request, *Variable)

func fetching(node func(*accessors) string) action {
	return func(req *engine.Request, v *Variable) {
		req.Outputs = append(req.Outputs, port(node(v.accessors.Load()), v.Spec))
	}
}

var reading = fetching(func(a *accessors) string { return a.read })

func assigning(req *engine.Request, v *Variable) {
	a := v.accessors.Load()
	req.Inputs, req.Targets = append(req.Inputs, port(a.value, v.Spec)), append(req.Targets, a.assign)
}

var indexSpec = graphdef.Spec{Name: "index", DType: tensor.Int32}

func readingByIndex(req *engine.Request, v *Variable) {
	g := v.accessors.Load().group
	req.Inputs, req.Outputs = engine.Ports{port(g.index, indexSpec)}, engine.Ports{port(g.read, graphdef.Spec{Name: "value", DType: g.dtype})}
}

func assigningByIndex(req *engine.Request, v *Variable) {
	g := v.accessors.Load().group
	req.Inputs = engine.Ports{port(g.index, indexSpec), port(g.value, graphdef.Spec{Name: "value", DType: g.dtype, AnyRank: true})}
	req.Targets = g.assigns
}
