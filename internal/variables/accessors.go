package variables

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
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
			choice := n.Add("_SwitchN", graphdef.Attrs{"num_outs": graphdef.Int(int64(len(members)))}, g.index, g.index)
			var reads []string
			for i, v := range members {
				ifChosen := "^" + n.Add("Identity", nil, fmt.Sprint(choice, ":", i))
				reads, g.assigns = append(reads, v.addRead(n, ifChosen)), append(g.assigns, v.addAssign(n, g.value, ifChosen))
				added[v] = v.addOwnAccessors(n)
				added[v].group, added[v].index = g, tensor.Scalar(int32(i))
			}
			g.read = n.Add("Merge", nil, reads...)
		}
	}
	return added
}

func (v *Variable) addOwnAccessors(n *graphdef.Nodes) *accessors {
	ready, shape := "VarIsInitializedOp", "VariableShape"
	if v.Legacy {
		ready, shape = "IsVariableInitialized", "Shape"
	}
	value := n.Placeholder(v.DType)
	return &accessors{
		read: v.addRead(n), value: value, assign: v.addAssign(n, value), ready: n.Add(ready, nil, v.Node),
		shape: n.Add(shape, graphdef.Attrs{"out_type": graphdef.Type(tensor.Int64)}, v.Node),
	}
}

func (v *Variable) addRead(n *graphdef.Nodes, controls ...string) string {
	inputs := append([]string{v.Node}, controls...)
	if v.Legacy {
		return n.Add("Identity", nil, inputs...)
	}
	return n.Add("ReadVariableOp", graphdef.Attrs{"dtype": graphdef.Type(v.DType)}, inputs...)
}

func (v *Variable) addAssign(n *graphdef.Nodes, value string, controls ...string) string {
	op := "AssignVariableOp"
	if v.Legacy {
		op = "Assign"
	}
	// We check values against the declared shape; TensorFlow would use the last value's.
	return n.Add(op, graphdef.Attrs{"validate_shape": graphdef.Bool(false)}, append([]string{v.Node, value}, controls...)...)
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
