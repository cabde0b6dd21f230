package tf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// variable is one of TensorFlow's variables, and the nodes that reach it.
type variable struct {
	Spec
	legacy    bool   // TensorFlow 1's kind, a reference in place of a resource
	node      string // one that declares it
	accessors string // the scope of our own nodes for it
	device    string // where a context has pinned it
	localName string // its name within its graph, if it is private to one

	shapeAttr *tfpb.AttrValue

	getter, setter atomic.Pointer[Signature]
}

func isVariable(opType string) bool {
	return opType == "VarHandleOp" || opType == "VariableV2" || opType == "Variable"
}

func sharedName(node *tfpb.NodeDef) string { return string(node.Attr["shared_name"].GetS()) }

// anonymous is the shared_name of a resource that is made anew by every run.
const anonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"

// declaredBy describes the variable of a node. A variable's container is part of its name.
func declaredBy(node *tfpb.NodeDef) *variable {
	v := &variable{legacy: node.Op != "VarHandleOp", node: node.Name, shapeAttr: node.Attr["shape"]}
	v.Name, v.DType = cmp.Or(sharedName(node), node.Name), tensor.DType(node.Attr["dtype"].GetType())
	if container := string(node.Attr["container"].GetS()); container != "" && container != "localhost" {
		v.Name = container + "/" + v.Name
	}
	v.Shape = decodeShape(node.Attr["shape"].GetShape())
	if node.Op == "Variable" && len(v.Shape) == 0 { // the oldest op cannot tell a scalar from any shape
		v.Shape = nil
	}
	v.AnyRank = v.Shape == nil
	return v
}

func (v *variable) hasFixedShape() bool { return !v.AnyRank && !slices.Contains(v.Shape, -1) }

// The nodes that each variable gets, under its accessors.
const (
	readNode   = "/read"
	readyNode  = "/ready"
	shapeNode  = "/shape"
	valueNode  = "/value"
	assignNode = "/assign"
)

func (v *variable) accessorNodes() []*tfpb.NodeDef {
	node := func(name, opType string, attrs attrs, inputs ...string) *tfpb.NodeDef {
		return &tfpb.NodeDef{Name: v.accessors + name, Op: opType, Attr: attrs, Input: inputs}
	}
	// We check values against the declared shape; TensorFlow would use the last value's.
	dt, unchecked, value := typeAttr(v.DType), boolAttr(false), v.accessors+valueNode
	placeholder := node(valueNode, "Placeholder", attrs{"dtype": dt})
	if v.legacy {
		return []*tfpb.NodeDef{
			placeholder,
			node(readNode, "Identity", attrs{"T": dt}, v.node),
			node(readyNode, "IsVariableInitialized", attrs{"dtype": dt}, v.node),
			node(shapeNode, "Shape", attrs{"T": dt, "out_type": typeAttr(tensor.Int64)}, v.node),
			node(assignNode, "Assign", attrs{"T": dt, "validate_shape": unchecked}, v.node, value),
		}
	}
	return []*tfpb.NodeDef{
		placeholder,
		node(readNode, "ReadVariableOp", attrs{"dtype": dt}, v.node),
		node(readyNode, "VarIsInitializedOp", nil, v.node),
		node(shapeNode, "VariableShape", attrs{"out_type": typeAttr(tensor.Int64)}, v.node),
		node(assignNode, "AssignVariableOp", attrs{"dtype": dt, "validate_shape": unchecked}, v.node, value),
	}
}

func (v *variable) port(accessor string) port {
	return port{Spec: v.Spec, at: endpoint{node: v.accessors + accessor}}
}

func (v *variable) checkValue(dt tensor.DType, shape tensor.Shape) error {
	if dt != v.DType || !v.fits(shape) {
		return inputErrorf(v.Name, "variable %q is %s, but the value is %s", v.Name, v.Spec, Spec{DType: dt, Shape: shape})
	}
	return nil
}

// variableSet reads and writes an engine's variables by name.
type variableSet struct {
	engine *engine
	// install, if set, adds the accessors to the graph at their first use.
	install func() error

	mu     sync.RWMutex
	byName map[string]*variable
}

func newVariableSet(e *engine) *variableSet {
	return &variableSet{engine: e, byName: map[string]*variable{}}
}

func (s *variableSet) put(vars ...*variable) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, v := range vars {
		s.byName[v.Name] = v
	}
}

func (s *variableSet) sorted() []*variable {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return mapped(slices.Sorted(maps.Keys(s.byName)), func(name string) *variable { return s.byName[name] })
}

func (s *variableSet) specs() []Spec {
	return specsOf(mapped(s.sorted(), func(v *variable) port { return port{Spec: v.Spec} }))
}

func (s *variableSet) names() []string {
	return mapped(s.sorted(), func(v *variable) string { return v.Name })
}

func (s *variableSet) lookup(name string) *variable {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byName[name]
}

func (s *variableSet) find(name string) (*variable, error) {
	switch v := s.lookup(name); {
	case s.engine.closed():
		return nil, ErrClosed
	case v != nil:
		return v, nil
	case name == "":
		return nil, inputErrorf(name, "the name is empty; the variables are %s", quoteAll(s.names()))
	}
	names := s.names()
	return nil, inputErrorf(name, "unknown variable %q; the variables are %s%s", name, quoteAll(names), suggestion(name, slices.Values(names)))
}

func (s *variableSet) uninitialized(v *variable) error {
	return &StatusError{Code: FailedPrecondition, Message: fmt.Sprintf(
		"variable %q is uninitialized: run its initializer, set it or restore it; the variables are %s", v.Name, quoteAll(s.names()))}
}

func (s *variableSet) get(ctx context.Context, name string) (*tensor.Tensor, error) {
	t, err := s.read(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("tf: read variable %s: %w", name, err)
	}
	return t, nil
}

func (s *variableSet) read(ctx context.Context, name string) (*tensor.Tensor, error) {
	v, err := s.find(name)
	if err != nil {
		return nil, err
	}
	getter := v.getter.Load()
	if getter == nil {
		if getter, err = s.prepare(ctx, nil, []port{v.port(readNode)}, nil); err != nil {
			return nil, err
		}
		v.getter.Store(getter)
	}
	var value [1]*tensor.Tensor
	if err := getter.callUnobserved(ctx, nil, value[:]); err != nil {
		if status, ok := errors.AsType[*StatusError](err); ok && status.Code == FailedPrecondition {
			return nil, s.uninitialized(v)
		}
		return nil, err
	}
	return value[0], nil
}

func (s *variableSet) set(ctx context.Context, name string, t *tensor.Tensor) error {
	if err := s.write(ctx, name, t); err != nil {
		return fmt.Errorf("tf: set variable %s: %w", name, err)
	}
	return nil
}

func (s *variableSet) write(ctx context.Context, name string, t *tensor.Tensor) error {
	v, err := s.find(name)
	if err != nil {
		return err
	}
	if t == nil {
		return inputErrorf(name, "the value is nil")
	}
	if err := v.checkValue(t.DType(), layoutOf(t).Shape); err != nil {
		return err
	}
	setter := v.setter.Load()
	if setter == nil {
		if setter, err = s.prepareWrite(ctx, v); err != nil {
			return err
		}
		v.setter.Store(setter)
	}
	return setter.callUnobserved(ctx, []*tensor.Tensor{t}, nil)
}

func (s *variableSet) prepareWrite(ctx context.Context, vars ...*variable) (*Signature, error) {
	return s.prepare(ctx, mapped(vars, func(v *variable) port { return v.port(valueNode) }), nil,
		mapped(vars, func(v *variable) string { return v.accessors + assignNode }))
}

func (s *variableSet) prepare(ctx context.Context, ins, outs []port, targets []string, opts ...CallOption) (*Signature, error) {
	e := s.engine
	return e.promptly(ctx, func() (*Signature, error) {
		if err := e.enter(); err != nil {
			return nil, err
		}
		defer e.leave()
		if s.install != nil {
			if err := s.install(); err != nil {
				return nil, err
			}
		}
		return e.prepare("variables", ins, outs, targets, opts)
	})
}

// fetch runs one accessor of each variable.
func (s *variableSet) fetch(ctx context.Context, vars []*variable, accessor string, opts ...CallOption) ([]*tensor.Tensor, error) {
	if len(vars) == 0 {
		return nil, nil
	}
	prepared, err := s.prepare(ctx, nil, mapped(vars, func(v *variable) port { return v.port(accessor) }), nil, opts...)
	if err != nil {
		return nil, err
	}
	results := make([]*tensor.Tensor, len(vars))
	return results, prepared.callUnobserved(ctx, nil, results)
}

// split sorts the variables into those that have a value and those that do not.
func (s *variableSet) split(ctx context.Context) (initialized, uninitialized []*variable, err error) {
	vars := s.sorted()
	answers, err := s.fetch(ctx, vars, readyNode)
	if err != nil {
		return nil, nil, err
	}
	yes := tensor.Scalar(true)
	for i, v := range vars {
		if tensor.Equal(answers[i], yes) {
			initialized = append(initialized, v)
		} else {
			uninitialized = append(uninitialized, v)
		}
	}
	return initialized, uninitialized, nil
}

// checkShapes compares the shapes that the variables have with the declared ones.
func (s *variableSet) checkShapes(ctx context.Context) error {
	vars, _, err := s.split(ctx)
	if err != nil {
		return err
	}
	shapes, err := s.fetch(ctx, vars, shapeNode)
	if err != nil {
		return err
	}
	for i, v := range vars {
		shape, err := tensor.Values[int64](shapes[i])
		if err == nil {
			err = v.checkValue(v.DType, shape)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
