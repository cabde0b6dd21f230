package variables

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
)

// Set holds some of an engine's variables. It is safe for concurrent use.
type Set struct {
	engine *engine.Engine

	installing sync.Mutex   // held by Install, which takes it before mu
	mu         sync.RWMutex // guards byName
	byName     map[string]*Variable
}

// NewSet returns a Set of variables whose nodes are in e's graph.
func NewSet(e *engine.Engine, vars ...*Variable) *Set {
	s := &Set{engine: e, byName: map[string]*Variable{}}
	s.Add(vars...)
	return s
}

// Where returns the Set of the variables that the chosen nodes declare.
func Where(e *engine.Engine, chosen func(node string) bool) *Set {
	s := NewSet(e)
	for _, node := range e.Graph().Index.Variables() {
		if v := DeclaredBy(node); chosen(node.Name) && s.Lookup(v.Name) == nil && graphdef.SharedName(node) != graphdef.Anonymous {
			s.Add(v)
		}
	}
	return s
}

// CloneOn returns a Set of the same variables, whose nodes are in another engine's graph.
func (s *Set) CloneOn(e *engine.Engine) *Set {
	return NewSet(e, lists.Map(s.List(), (*Variable).Clone)...)
}

// Engine returns the engine that holds the variables.
func (s *Set) Engine() *engine.Engine { return s.engine }

// Add adds variables.
func (s *Set) Add(vars ...*Variable) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, v := range vars {
		s.byName[v.Name] = v
	}
}

// Remove forgets variables. It does not free their values.
func (s *Set) Remove(vars ...*Variable) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, v := range vars {
		delete(s.byName, v.Name)
	}
}

// List returns the variables, sorted by name.
func (s *Set) List() []*Variable {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.SortedFunc(maps.Values(s.byName), func(a, b *Variable) int { return strings.Compare(a.Name, b.Name) })
}

func (s *Set) names() []string {
	return lists.Map(s.List(), func(v *Variable) string { return v.Name })
}

// Lookup returns nil if there is no such variable.
func (s *Set) Lookup(name string) *Variable {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byName[name]
}

func (s *Set) find(name string) (*Variable, error) {
	switch v := s.Lookup(name); {
	case s.engine.Closed():
		return nil, errs.ErrModelClosed
	case v != nil:
		return v, nil
	case name == "":
		return nil, errs.Inputf(name, "the name is empty; the variables are %s", errs.QuoteAll(s.names()))
	}
	names := s.names()
	return nil, errs.Inputf(name, "unknown variable %q; the variables are %s%s", name, errs.QuoteAll(names), errs.Suggest(name, slices.Values(names)))
}

// Uninitialized returns the error for a variable that has no value.
func (s *Set) Uninitialized(v *Variable) error {
	return errs.Statusf(errs.FailedPrecondition,
		"variable %q is uninitialized: run its initializer, set it or restore it; the variables are %s", v.Name, errs.QuoteAll(s.names()))
}

// Install adds to the graph the nodes that reach each variable, as their first
// use would. others are variables that a caller listed before they were removed.
func (s *Set) Install(others ...*Variable) error {
	if err := s.engine.Enter(); err != nil {
		return err
	}
	defer s.engine.Leave()
	s.installing.Lock()
	defer s.installing.Unlock()
	lacking := slices.DeleteFunc(s.List(), func(v *Variable) bool { return v.accessors.Load() != nil })
	for _, v := range others {
		if v.accessors.Load() == nil && s.Lookup(v.Name) != v {
			lacking = append(lacking, v)
		}
	}
	nodes := graphdef.NewNodes("")
	added := addAccessors(nodes, lacking)
	if err := s.engine.Graph().Add(nodes.List...); err != nil {
		return err
	}
	for v, a := range added {
		v.accessors.Store(a)
	}
	return nil
}
