package checkpoint

import (
	"context"
	"errors"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/session"
	"github.com/tensorbridge/tensorbridge/internal/variables"
	"github.com/tensorbridge/tensorbridge/tensor"
)

var errNoVariables = errors.New("the context has no variables; add its graphs first")

// Save writes a set's variables, keyed by their names. Only private ones may lack a value.
func Save(ctx context.Context, set *variables.Set, prefix string) error {
	return Write(prefix, func(staged string) error {
		vars, unset, err := set.Split(ctx)
		if err != nil {
			return err
		}
		for _, v := range unset {
			if v.LocalName == "" || len(vars) == 0 {
				return set.Uninitialized(v)
			}
		}
		if len(vars) == 0 {
			return errNoVariables
		}
		values, err := set.GetAll(ctx, vars)
		if err != nil {
			return err
		}
		defer native.CloseAll(values)
		for i, v := range vars {
			if err := v.Check(graphdef.SpecOf(values[i])); err != nil {
				return err // Restore would refuse the checkpoint
			}
		}
		return WriteTensors(ctx, staged, lists.Map(vars, func(v *variables.Variable) string { return v.Name }), values)
	})
}

// WriteTensors writes a checkpoint in place, so it is for a prefix that nothing reads yet.
func WriteTensors(ctx context.Context, prefix string, keys []string, values []*tensor.Tensor) error {
	n, feeds := graphdef.NewNodes(""), engine.Tensors{}
	inputs := []string{n.Const(tensor.Scalar(prefix)), n.Const(tensor.Vector(keys)), n.Const(tensor.Vector(make([]string, len(keys))))}
	for _, value := range values {
		input := n.Placeholder(value.DType())
		inputs, feeds[input] = append(inputs, input), value
	}
	save := n.Add("SaveV2", nil, inputs...)
	e, err := fileEngine(n)
	if err != nil {
		return err
	}
	return errors.Join(session.RunTargets(ctx, e, feeds, save), e.Close())
}

// fileEngine runs checkpoint ops in this process, wherever the variables are.
func fileEngine(n *graphdef.Nodes) (*engine.Engine, error) {
	e, err := engine.New(nil, engine.Config{Config: native.Config{GPUs: []int{}}})
	if err != nil {
		return nil, err
	}
	if err := e.Graph().Add(n.List...); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}
