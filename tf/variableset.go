package tf

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/tensorbridge/tensorbridge/tensor"
)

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
