package model

import (
	"context"
	"errors"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/checkpoint"
	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/session"
	"github.com/tensorbridge/tensorbridge/internal/variables"
)

// Save writes a checkpoint with the keys of the model's own.
func (m *Model) Save(ctx context.Context, prefix string) error {
	if !m.loaded() {
		return errNoModel
	}
	if err := m.checkNoneFixed(); err != nil {
		return err
	}
	return m.save(ctx, prefix)
}

func (m *Model) save(ctx context.Context, prefix string) error {
	return checkpoint.Write(prefix, func(staged string) error {
		if assigns := m.kerasCopyAssigns(); len(assigns) > 0 {
			if err := session.RunTargets(ctx, m.engine, nil, assigns...); err != nil {
				return err
			}
		}
		return m.file.Save(ctx, m.engine, staged)
	})
}

// kerasCopyAssigns returns the nodes that refresh Keras's second copy of each
// weight, which checkpoints hold too. It is a variable that has a default name,
// that no signature uses, and that is initialized straight from a weight.
func (m *Model) kerasCopyAssigns() (assigns []string) {
	weights := map[string]bool{}
	for _, v := range m.variables().List() {
		weights[v.Node] = true
	}
	index := m.engine.Graph().Index
	for name, node := range index.Nodes() {
		if node.Op != "AssignVariableOp" || weights[node.Inputs[0].Node] || !graphdef.IsDefaultName(node.Inputs[0].Node) {
			continue
		}
		if value, _ := index.Node(node.Inputs[1].Node); value.Op == "ReadVariableOp" && weights[value.Inputs[0].Node] {
			assigns = append(assigns, name)
		}
	}
	slices.Sort(assigns)
	return assigns
}

// Restore loads a checkpoint with the keys of the model's own, or changes nothing.
func (m *Model) Restore(ctx context.Context, prefix string) error {
	if !m.loaded() {
		return errNoModel
	}
	if err := m.checkNoneFixed(); err != nil {
		return err
	}
	return checkpoint.Read(prefix,
		func(prefix string) error { return m.validateRestore(ctx, prefix) },
		func(prefix string) error { return m.file.Restore(ctx, m.engine, prefix) })
}

// validateRestore restores a second copy of the model, and checks its shapes.
func (m *Model) validateRestore(ctx context.Context, prefix string) (err error) {
	if err := m.engine.Enter(); err != nil {
		return err
	}
	defer m.engine.Leave()
	def, err := m.engine.Graph().Native.Export()
	if err != nil {
		return err
	}
	trial, err := engine.New(def, m.engine.Config())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, trial.Close()) }()
	if err := m.file.Restore(ctx, trial, prefix); err != nil {
		return err
	}
	return variables.Where(trial, func(string) bool { return true }).CheckShapes(ctx)
}
