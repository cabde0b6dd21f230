package tf

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Variables lists the variables that the model's signatures use, sorted by name.
// A Keras export holds others too, which have no effect on its results.
func (m *Model) Variables() []Spec {
	if !m.loaded() {
		return nil
	}
	return m.variables().specs()
}

// Variable returns a copy of the value of one of [Model.Variables].
func (m *Model) Variable(ctx context.Context, name string) (*tensor.Tensor, error) {
	if !m.loaded() {
		return nil, fmt.Errorf("tf: read variable %s: nil model", name)
	}
	return m.variables().get(ctx, name)
}

// SetVariable sets one of [Model.Variables] to a copy of t, which must have its
// dtype and shape. The model's files do not change.
func (m *Model) SetVariable(ctx context.Context, name string, t *tensor.Tensor) error {
	if !m.loaded() {
		return fmt.Errorf("tf: set variable %s: nil model", name)
	}
	return m.variables().set(ctx, name, t)
}

func (m *Model) findVariables() *variableSet {
	var roots []string
	for _, s := range m.signatures {
		roots = append(roots, s.targets...)
		for _, out := range s.outputs {
			roots = append(roots, out.at.node)
		}
	}
	e := m.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	used := e.index.ancestors(roots, nil)
	return e.variablesWhere(func(node string) bool { return used[node] })
}

// variablesWhere gathers the variables of the chosen nodes. The graph gets their
// accessors only if they are used. The caller holds e.mu, or has e to itself.
func (e *engine) variablesWhere(chosen func(node string) bool) *variableSet {
	set := newVariableSet(e)
	for _, node := range e.index.variables {
		if v := declaredBy(node); chosen(node.Name) && set.byName[v.Name] == nil && sharedName(node) != anonymous {
			e.added++
			v.accessors = fmt.Sprint("tensorbridge/variable_", e.added)
			set.byName[v.Name] = v
		}
	}
	set.install = sync.OnceValue(func() error {
		return e.addNodes(slices.Concat(mapped(set.sorted(), (*variable).accessorNodes)...))
	})
	return set
}

// addNodes adds and indexes nodes whose inputs are single tensors.
func (e *engine) addNodes(nodes []*tfpb.NodeDef) (err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, node := range nodes {
		spec := cbridge.OpSpec{Type: node.Op, Name: node.Name, Inputs: mapped(node.Input, func(name string) cbridge.Input {
			return cbridge.Input{Outputs: inputs(e.output(parseEndpoint(name)))}
		})}
		if spec.Attrs, err = marshalAttrs(node.Attr); err == nil {
			_, err = e.graph.Add(spec)
		}
		if err != nil {
			return fromStatus(err)
		}
	}
	e.index.add(&tfpb.GraphDef{Node: nodes})
	return nil
}
