package tf

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tensorbridge/tensorbridge/tensor"
)

// Save writes a checkpoint of all the model's state, with the keys of the one in
// its variables folder. See [GraphContext.Save].
func (m *Model) Save(ctx context.Context, prefix string) error {
	if !m.loaded() {
		return fmt.Errorf("tf: save checkpoint %s: nil model", prefix)
	}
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
	if !m.loaded() {
		return fmt.Errorf("tf: restore checkpoint %s: nil model", prefix)
	}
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
