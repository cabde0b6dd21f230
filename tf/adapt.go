package tf

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// adaptation rewrites a graph to join a context's one TensorFlow session, where
// nodes, functions and resources each have a single namespace.
type adaptation struct {
	context *GraphContext
	name    string
	prefix  string
	library string // the prefix of its functions
	def     *tfpb.GraphDef

	fresh        map[string]*variable          // those that the context lacks
	declarations map[*variable][]*tfpb.NodeDef // of the fresh ones
	byNode       map[string]*variable
	ours         []*tfpb.NodeDef
	discard      []string
	drains       []string
	oneShots     []string
}

// defaultName matches what TensorFlow and Keras call a variable when nobody
// names it, and the names made from that, such as an optimizer's slots.
var defaultName = regexp.MustCompile(`(^|/)[Vv]ariable(_\d+)*(/|$)`)

func (c *GraphContext) adapt(name string, def *tfpb.GraphDef, outputs map[string][]Spec) (*adaptation, error) {
	a := &adaptation{
		context: c, name: name, prefix: fmt.Sprintf("graph%d/", c.added), def: def,
		fresh: map[string]*variable{}, declarations: map[*variable][]*tfpb.NodeDef{}, byNode: map[string]*variable{},
	}
	var err error
	if a.library, err = functionPrefix(def, a.prefix); err != nil {
		return nil, err
	}
	upgrade(a.def, c.versions)
	prefixNodes(a.def, a.prefix)
	if err := eachNode(a.def, a.adaptResource); err != nil {
		return nil, err
	}
	prefixFunctions(a.def, a.library) // only now, since an unnamed variable goes by its function's name
	for _, node := range a.def.Node {
		if node.Op == "AssignVariableOp" {
			a.guardShape(node, outputs)
		}
	}
	a.def.Node = append(a.def.Node, a.ours...)
	return a, nil
}

// guardShape keeps an assignment to the variable's declared shape. TensorFlow's
// own validate_shape lets any first value through.
func (a *adaptation) guardShape(assign *tfpb.NodeDef, outputs map[string][]Spec) {
	v, from := a.byNode[parseEndpoint(assign.Input[0]).node], parseEndpoint(assign.Input[1])
	if v == nil || !v.hasFixedShape() {
		return
	}
	if value := outputs[strings.TrimPrefix(from.node, a.prefix)][from.index]; !value.AnyRank && slices.Equal(value.Shape, v.Shape) {
		assign.Attr["validate_shape"] = boolAttr(true) // an inferred shape can be wrong
		return
	}
	assign.Input[1] = a.addNode("EnsureShape", attrs{"T": typeAttr(v.DType), "shape": v.shapeAttr}, assign.Input[1])
	a.ours[len(a.ours)-1].Device = assign.Device
}

// adaptResource gives a variable, table or queue its name in the session.
func (a *adaptation) adaptResource(function string, node *tfpb.NodeDef) error {
	name := sharedName(node)
	switch {
	case name == anonymous:
		return nil
	case isVariable(node.Op):
		return a.adaptVariable(function, node)
	case name == "" && node.Attr["use_node_name_sharing"].GetB():
		name = strings.TrimPrefix(node.Name, a.prefix)
	}
	if name != "" {
		node.Attr["shared_name"] = stringAttr(a.privateName(name))
	}
	if info, ok := lookupOp(node.Op); ok && function == "" && makesResource(info.def) {
		switch {
		case info.queue:
			a.drainLater(node)
		case node.Op == "OneShotIterator":
			a.oneShots = append(a.oneShots, a.addNode("DestroyResourceOp", nil, node.Name))
		case node.Op != "MutexV2": // a lock does not keep its mutex alive, and can outlast the graph
			a.destroy(node.Name)
		}
	}
	return nil
}

// makesResource picks the ops that can run just to name their resource.
func makesResource(def *tfpb.OpDef) bool {
	return attrDef(def, "shared_name") != nil && len(def.InputArg) == 0 &&
		len(def.OutputArg) == 1 && tensor.DType(def.OutputArg[0].Type) == tensor.Resource
}

func (a *adaptation) privateName(name string) string { return a.context.id + "/" + a.prefix + name }

func (a *adaptation) adaptVariable(function string, node *tfpb.NodeDef) error {
	o, v, unnamed := a.context.engine.options, declaredBy(node), sharedName(node) == ""
	if unnamed {
		v.Name = strings.TrimPrefix(function+node.Name, a.prefix)
	}
	stored := v.Name
	if (unnamed || defaultName.MatchString(v.Name)) && !o.shareAll && !slices.Contains(o.sharedNames, v.Name) {
		v.localName, v.Name, stored = v.Name, a.name+":"+v.Name, a.privateName(v.Name)
	}
	node.Attr["shared_name"], node.Attr["container"] = stringAttr(stored), stringAttr(o.container)

	first := a.context.variables.lookup(v.Name)
	if first == nil {
		if a.fresh[v.Name] == nil {
			a.introduce(v, function, node)
		}
		first = a.fresh[v.Name]
		a.declarations[first] = append(a.declarations[first], node)
	}
	if function == "" {
		a.byNode[node.Name] = first
	}
	switch {
	case v.DType != first.DType || v.AnyRank != first.AnyRank || !slices.Equal(v.Shape, first.Shape):
		return inputErrorf(v.Name, "variable %q is %s already, but here it is %s", v.Name, first.Spec, v.Spec)
	case v.legacy != first.legacy:
		return inputErrorf(v.Name, "variable %q is both a resource variable and a reference variable, which cannot share a value", v.Name)
	}
	return first.pin(node)
}

// pin puts a declaration on the variable's device, if that is known. Each
// device has variables of its own, so one elsewhere would not be shared.
func (v *variable) pin(node *tfpb.NodeDef) error {
	if v.device == "" {
		return nil
	}
	if !allowsDevice(node.Device, v.device) {
		return inputErrorf(v.Name, "variable %q is on %s already, but here it asks for %s", v.Name, v.device, node.Device)
	}
	node.Device = v.device
	return nil
}

func (a *adaptation) introduce(v *variable, function string, node *tfpb.NodeDef) {
	v.accessors = a.ourName()
	a.fresh[v.Name] = v
	if function != "" { // our nodes cannot reach into a function
		outside := &tfpb.NodeDef{Name: v.accessors, Op: node.Op, Device: node.Device, Attr: maps.Clone(node.Attr)}
		delete(outside.Attr, "_class")
		v.node, a.declarations[v] = outside.Name, []*tfpb.NodeDef{outside}
		a.ours = append(a.ours, outside)
	}
	a.ours = append(a.ours, v.accessorNodes()...)
	switch {
	case v.localName == "":
	case v.legacy:
		a.empty(v)
	default:
		a.destroy(v.node)
	}
}

func (a *adaptation) ourName() string {
	return fmt.Sprint("tensorbridge/", a.prefix, len(a.ours))
}

func (a *adaptation) addNode(opType string, attrs attrs, inputs ...string) string {
	name := a.ourName()
	a.ours = append(a.ours, &tfpb.NodeDef{Name: name, Op: opType, Attr: attrs, Input: inputs})
	return name
}

func (a *adaptation) destroy(handle string) {
	a.discard = append(a.discard, a.addNode("DestroyResourceOp", nil, handle))
}

// empty frees a reference variable, which no op can destroy.
func (a *adaptation) empty(v *variable) {
	nothing, err := tensor.Zeros(v.DType, tensor.Shape{0})
	if err != nil {
		return
	}
	if value, err := encodeTensor(nothing); err == nil {
		constant := a.addNode("Const", attrs{"dtype": typeAttr(v.DType), "value": value})
		a.discard = append(a.discard, a.addNode("Assign", attrs{"T": typeAttr(v.DType), "validate_shape": boolAttr(false)}, v.node, constant))
	}
}

// rehearse pins the fresh variables where TensorFlow would put them, and returns
// the finished GraphDef. It uses a session of its own, because one that has
// refused a node refuses every later run.
func (a *adaptation) rehearse() ([]byte, error) {
	devices, err := a.placeAlone()
	if err != nil {
		return nil, err
	}
	moved := false
	for v, nodes := range a.declarations {
		v.device = devices[v.node]
		for _, node := range nodes {
			if err := v.pin(node); err != nil {
				return nil, err
			}
		}
		moved = moved || len(nodes) > 1
	}
	if moved {
		if _, err := a.placeAlone(); err != nil {
			return nil, err
		}
	}
	return proto.Marshal(a.def)
}

func (a *adaptation) placeAlone() (devices map[string]string, err error) {
	def, err := proto.Marshal(a.def)
	if err != nil {
		return nil, err
	}
	o := a.context.engine.options
	trial, err := newEngine(def, o, false)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, trial.close()) }()
	devices, err = trial.place(mapped(slices.Collect(maps.Values(a.fresh)), func(v *variable) string { return v.node })...)
	if err == nil && o.clusterVariables { // another client may have set them
		err = (&variableSet{engine: trial, byName: a.fresh}).checkShapes(context.Background())
	}
	return devices, err
}
