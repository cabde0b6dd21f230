package optimize

import (
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/optimize/ir"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/internal/variables"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// readVariables takes as fixed each variable of numbers that no signature could write.
func (w *workbench) readVariables() (err error) {
	var nodes []*tfpb.NodeDef
	used := map[string]bool{}
	for _, req := range w.Signatures {
		for name := range w.needed(req) {
			if def := w.ir.Defs[name]; def != nil && !used[name] {
				nodes, used[name] = append(nodes, def), true
			}
		}
	}
	written := (&writeFinder{w.ir.Functions, map[string]*writes{}}).among(nodes, w.ir.Defs)
	// Reading all at once saves a run, and fails only if one has no value.
	w.variables = w.Variables.List()
	if w.values, err = w.Variables.GetAll(w.ctx, w.variables); err != nil {
		if w.variables, _, err = w.Variables.Split(w.ctx); err != nil {
			return err
		}
		if w.values, err = w.Variables.GetAll(w.ctx, w.variables); err != nil {
			return err
		}
	}
	w.tensors, w.fixed = slices.Clone(w.values), map[string]*tensor.Tensor{}
	for i, v := range w.variables {
		if written.untraced || written.variables[v.Name] || v.DType.Size() == 0 {
			continue
		}
		if w.fixed[v.Name], err = toHostIfSmall(w.values[i]); err != nil {
			return err
		}
	}
	return nil
}

func toHostIfSmall(t *tensor.Tensor) (*tensor.Tensor, error) {
	if t.NumElements()*t.DType().Size() > ir.MaxConstBytes {
		return t, nil
	}
	return native.ToHost(t, tensor.Limits{})
}

func (w *workbench) weight(node string) *tensor.Tensor {
	if def := w.ir.Defs[node]; graphdef.IsVariable(def.GetOp()) {
		return w.fixed[variables.DeclaredBy(def).Name]
	}
	return nil
}
