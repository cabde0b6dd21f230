package tf

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Variables lists the variables that the model's signatures use, sorted by name.
// A Keras export holds others too, which have no effect on its results.
func (m *Model) Variables() []Spec { return m.variables().specs() }

// Variable returns a copy of the value of one of [Model.Variables].
func (m *Model) Variable(ctx context.Context, name string) (*tensor.Tensor, error) {
	return m.variables().get(ctx, name)
}

// SetVariable sets one of [Model.Variables] to a copy of t, which must have its
// dtype and shape. The model's files do not change.
func (m *Model) SetVariable(ctx context.Context, name string, t *tensor.Tensor) error {
	return m.variables().set(ctx, name, t)
}

func (m *Model) findVariables() *variableSet {
	var roots []string
	for _, s := range m.signatures {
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

// Save writes a checkpoint of all the model's state, with the keys of the one in
// its variables folder. See [GraphContext.Save].
func (m *Model) Save(ctx context.Context, prefix string) error {
	err := writeCheckpoint(prefix, func(staged string) error {
		if copies := m.staleCopies(); len(copies) > 0 {
			if err := m.engine.runOnce(ctx, nil, copies...); err != nil {
				return err
			}
		}
		return m.saved.runSaver(ctx, m.engine, staged, m.saved.meta.SaverDef.GetSaveTensorName())
	})
	if err != nil {
		return fmt.Errorf("tf: save checkpoint %s: %w", prefix, err)
	}
	return nil
}

// staleCopies returns the nodes that refresh Keras's second copy of each weight,
// which checkpoints hold too. It is a variable that has a default name, that no
// signature uses, and that is initialized straight from a weight.
func (m *Model) staleCopies() (assigns []string) {
	weights := map[string]bool{}
	for _, v := range m.variables().sorted() {
		weights[v.node] = true
	}
	m.engine.mu.Lock()
	defer m.engine.mu.Unlock()
	nodes := m.engine.index.nodes
	source := func(node indexedNode, i int) string { return parseEndpoint(node.inputs[i]).node }
	for name, node := range nodes {
		if node.op != "AssignVariableOp" || weights[source(node, 0)] || !defaultName.MatchString(source(node, 0)) {
			continue
		}
		if value := nodes[source(node, 1)]; value.op == "ReadVariableOp" && weights[source(value, 0)] {
			assigns = append(assigns, name)
		}
	}
	slices.Sort(assigns)
	return assigns
}

// Restore loads a checkpoint that has the keys of the model's own. It tries it
// on a second copy of the model first, so a wrong or damaged one changes nothing.
func (m *Model) Restore(ctx context.Context, prefix string) error {
	op := m.saved.meta.SaverDef.GetRestoreOpName()
	err := readCheckpoint(prefix,
		func(prefix string) error { return m.rehearseRestore(ctx, prefix, op) },
		func(prefix string) error { return m.saved.runSaver(ctx, m.engine, prefix, op) })
	if err != nil {
		return fmt.Errorf("tf: restore checkpoint %s: %w", prefix, err)
	}
	return nil
}

func (m *Model) rehearseRestore(ctx context.Context, prefix, op string) (err error) {
	if err := m.engine.enter(); err != nil {
		return err
	}
	defer m.engine.leave()
	def, err := m.engine.graph.Export()
	if err != nil {
		return fromStatus(err)
	}
	trial, err := newEngine(def, m.engine.options, false)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, trial.close()) }()
	if err := m.saved.runSaver(ctx, trial, prefix, op); err != nil {
		return err
	}
	m.engine.mu.Lock()
	trial.added += m.engine.added // past the names that it has copied
	m.engine.mu.Unlock()
	return trial.variablesWhere(func(string) bool { return true }).checkShapes(ctx)
}

// runSaver runs the op that saves or restores.
func (m *savedModel) runSaver(ctx context.Context, e *engine, prefix, op string) error {
	if op == "" {
		return errors.New("the model has no variables")
	}
	feeds := Tensors{m.meta.SaverDef.FilenameTensorName: tensor.Scalar(prefix)}
	maps.Copy(feeds, m.assets)
	return e.runOnce(ctx, feeds, op)
}
