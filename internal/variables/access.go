package variables

import (
	"context"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Get returns a copy of a variable's value.
func (s *Set) Get(ctx context.Context, name string) (*tensor.Tensor, error) {
	v, err := s.find(name)
	if err != nil {
		return nil, err
	}
	getter := v.getter.Load()
	if getter == nil {
		if getter, err = s.prepare(ctx, []*Variable{v}, engine.Flags{}, fetching(func(a accessors) string { return a.read })); err != nil {
			return nil, err
		}
		v.getter.Store(getter)
	}
	values, err := getter.Run(ctx)
	if errs.HasCode(err, errs.FailedPrecondition) {
		return nil, s.Uninitialized(v)
	}
	if err != nil {
		return nil, err
	}
	return values[0], nil
}

// Put sets a variable to a copy of t.
func (s *Set) Put(ctx context.Context, name string, t *tensor.Tensor) error {
	v, err := s.find(name)
	if err != nil {
		return err
	}
	if t == nil {
		return errs.Inputf(name, "the value is nil")
	}
	if err := v.Check(graphdef.Spec{DType: t.DType(), Shape: native.Layout(t).Shape}); err != nil {
		return err
	}
	setter := v.setter.Load()
	if setter == nil {
		if setter, err = s.prepare(ctx, []*Variable{v}, engine.Flags{}, assigning); err != nil {
			return err
		}
		v.setter.Store(setter)
	}
	_, err = setter.Run(ctx, t)
	return err
}

// GetAll returns values that stay in TensorFlow, which the caller closes. Each
// shares its variable's buffer until the variable is next written.
func (s *Set) GetAll(ctx context.Context, vars []*Variable) ([]*tensor.Tensor, error) {
	return s.run(ctx, vars, engine.Flags{KeepAll: true}, fetching(func(a accessors) string { return a.read }))
}

// PutAll sets variables in one run.
func (s *Set) PutAll(ctx context.Context, vars []*Variable, values []*tensor.Tensor) error {
	_, err := s.run(ctx, vars, engine.Flags{}, assigning, values...)
	return err
}

// Split sorts the variables into those that have a value and those that do not.
func (s *Set) Split(ctx context.Context) (initialized, uninitialized []*Variable, err error) {
	vars := s.List()
	answers, err := s.run(ctx, vars, engine.Flags{}, fetching(func(a accessors) string { return a.ready }))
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

// CheckShapes compares the shapes that the variables have with the declared ones.
func (s *Set) CheckShapes(ctx context.Context) error {
	vars, _, err := s.Split(ctx)
	if err != nil {
		return err
	}
	shapes, err := s.run(ctx, vars, engine.Flags{}, fetching(func(a accessors) string { return a.shape }))
	if err != nil {
		return err
	}
	for i, v := range vars {
		shape, err := tensor.Values[int64](shapes[i])
		if err != nil {
			return err
		}
		if err := v.Check(graphdef.Spec{DType: v.DType, Shape: shape}); err != nil {
			return err
		}
	}
	return nil
}

// An action adds to a request what it does to one variable.
type action func(*engine.Request, *Variable)

func fetching(node func(accessors) string) action {
	return func(req *engine.Request, v *Variable) {
		req.Outputs = append(req.Outputs, engine.Port{Spec: v.Spec, At: graphdef.Endpoint{Node: node(v.accessors)}})
	}
}

func assigning(req *engine.Request, v *Variable) {
	req.Inputs = append(req.Inputs, engine.Port{Spec: v.Spec, At: graphdef.Endpoint{Node: v.accessors.value}})
	req.Targets = append(req.Targets, v.accessors.assign)
}

func (s *Set) run(ctx context.Context, vars []*Variable, flags engine.Flags, act action, inputs ...*tensor.Tensor) ([]*tensor.Tensor, error) {
	if len(vars) == 0 {
		return nil, nil
	}
	prepared, err := s.prepare(ctx, vars, flags, act)
	if err != nil {
		return nil, err
	}
	return prepared.Run(ctx, inputs...)
}

func (s *Set) prepare(ctx context.Context, vars []*Variable, flags engine.Flags, act action) (*engine.Prepared, error) {
	return s.engine.PrepareWithContext(ctx, func() (*engine.Prepared, error) {
		if err := s.Install(vars...); err != nil {
			return nil, err
		}
		req := engine.Request{Key: "variables"}
		for _, v := range vars {
			act(&req, v)
		}
		return s.engine.Prepare(req, engine.Options{Flags: flags})
	})
}
