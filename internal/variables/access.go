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
	values, err := s.runOne(ctx, v, nil)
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
	_, err = s.runOne(ctx, v, t)
	return err
}

// runOne sets a variable to value, or reads it if that is nil.
func (s *Set) runOne(ctx context.Context, v *Variable, value *tensor.Tensor) (_ []*tensor.Tensor, err error) {
	if v.accessors.Load() == nil { // only a local set installs them late, so this cannot hang
		if err := s.Install(v); err != nil {
			return nil, err
		}
	}
	a, shared := v.accessors.Load(), v.uses.Add(1) <= ownRunAfter
	known, act, inputs := &v.getter, reading, []*tensor.Tensor(nil)
	switch {
	case value == nil && shared:
		known, act, inputs = &a.group.getter, readingByIndex, []*tensor.Tensor{a.index}
	case shared:
		known, act, inputs = &a.group.setter, assigningByIndex, []*tensor.Tensor{a.index, value}
	case value != nil:
		known, act, inputs = &v.setter, assigning, []*tensor.Tensor{value}
	}
	prepared := known.Load()
	if prepared == nil {
		if prepared, err = s.prepare(ctx, []*Variable{v}, engine.Flags{}, act); err != nil {
			return nil, err
		}
		known.Store(prepared)
	}
	return prepared.Run(ctx, inputs...)
}

// GetAll returns values that stay in TensorFlow, which the caller closes. Each
// shares its variable's buffer until the variable is next written.
func (s *Set) GetAll(ctx context.Context, vars []*Variable) ([]*tensor.Tensor, error) {
	return s.run(ctx, vars, engine.Flags{KeepAll: true}, reading)
}

// PutAll sets variables in one run.
func (s *Set) PutAll(ctx context.Context, vars []*Variable, values []*tensor.Tensor) error {
	_, err := s.run(ctx, vars, engine.Flags{}, assigning, values...)
	return err
}

// Split sorts the variables into those that have a value and those that do not.
func (s *Set) Split(ctx context.Context) (initialized, uninitialized []*Variable, err error) {
	vars := s.List()
	answers, err := s.run(ctx, vars, engine.Flags{}, fetching(func(a *accessors) string { return a.ready }))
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
	shapes, err := s.run(ctx, vars, engine.Flags{}, fetching(func(a *accessors) string { return a.shape }))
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
