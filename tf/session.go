package tf

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// Session runs a [Graph] by the names of its tensors. It is safe for concurrent use.
type Session struct {
	engine *engine

	mu sync.RWMutex
	// runs holds Run's signatures by fetches and targets; they differ in their feeds.
	runs map[string][]*Signature
}

// NewSession starts a session with its own variables and tables.
func NewSession(g *Graph, opts ...Option) (*Session, error) {
	if g == nil {
		return nil, errors.New("tf: new session: nil graph")
	}
	o, err := collectOptions(opts)
	if err != nil {
		return nil, fmt.Errorf("tf: new session: %w", err)
	}
	e, err := newEngine(g.def, o, false)
	if err != nil {
		return nil, fmt.Errorf("tf: new session: %w", err)
	}
	return &Session{engine: e, runs: map[string][]*Signature{}}, nil
}

// Run feeds and fetches tensors named as in "y" or "y:1", and runs the target
// operations for their effects. The results are keyed as they were asked for.
func (s *Session) Run(ctx context.Context, feeds Tensors, fetches []string, targets ...string) (Tensors, error) {
	prepared, err := s.preparedFor(feeds, fetches, targets)
	if err != nil {
		return nil, err
	}
	return prepared.Call(ctx, feeds)
}

func (s *Session) preparedFor(feeds Tensors, fetches, targets []string) (*Signature, error) {
	key := make([]byte, 0, 256)
	for _, names := range [][]string{fetches, targets} {
		for _, name := range names {
			key = append(append(key, name...), 0)
		}
		key = append(key, 1)
	}
	s.mu.RLock()
	known := s.runs[string(key)]
	s.mu.RUnlock()
	for _, prepared := range known {
		if prepared.takesExactly(feeds) {
			return prepared, nil
		}
	}
	// Sorted, because TensorFlow keeps an entry for each order of feeds.
	prepared, err := s.Prepare(slices.Sorted(maps.Keys(feeds)), fetches, targets)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.ContainsFunc(s.runs[string(key)], func(p *Signature) bool { return p.takesExactly(feeds) }) {
		s.runs[string(key)] = append(s.runs[string(key)], prepared)
	}
	return prepared, nil
}

func (s *Signature) takesExactly(feeds Tensors) bool {
	if len(feeds) != len(s.inputs) {
		return false
	}
	for i := range s.inputs {
		if _, ok := feeds[s.inputs[i].Name]; !ok {
			return false
		}
	}
	return true
}

// Prepare resolves a run once. The Signature's inputs and outputs have the names
// given here, in this order.
func (s *Session) Prepare(feeds, fetches, targets []string, opts ...CallOption) (*Signature, error) {
	prepared, err := s.engine.prepareByName(feeds, fetches, targets, opts)
	if err != nil {
		return nil, fmt.Errorf("tf: prepare run: %w", err)
	}
	return prepared, nil
}

// Close frees the session. Runs in progress finish or fail with [ErrClosed], and
// Close waits for them. It can be repeated. Results stay valid.
func (s *Session) Close() error {
	if err := s.engine.close(); err != nil {
		return fmt.Errorf("tf: close session: %w", err)
	}
	return nil
}

func (e *engine) prepareByName(feeds, fetches, targets []string, opts []CallOption) (*Signature, error) {
	if err := e.enter(); err != nil {
		return nil, err
	}
	defer e.leave()
	if len(fetches)+len(targets) == 0 {
		return nil, inputErrorf("", "there is nothing to fetch and no target to run")
	}
	ins, err := e.portsByName(feeds)
	if err != nil {
		return nil, err
	}
	outs, err := e.portsByName(fetches)
	if err != nil {
		return nil, err
	}
	nodes := make([]string, len(targets))
	for i, target := range targets {
		nodes[i] = parseEndpoint(strings.TrimPrefix(target, "^")).node
		if _, ok := e.graph.Operation(nodes[i]); !ok {
			return nil, inputErrorf(target, "the graph has no operation %q", nodes[i])
		}
	}
	return e.prepare(strings.Join(slices.Concat(fetches, targets), ","), ins, outs, nodes, opts)
}

func (e *engine) portsByName(names []string) ([]port, error) {
	ports := make([]port, len(names))
	for i, name := range names {
		at := parseEndpoint(name)
		spec, err := describe(e.graph, at)
		if err != nil {
			return nil, &InputError{Name: name, Err: err}
		}
		spec.Name = name
		ports[i] = port{Spec: spec, at: at}
	}
	return ports, nil
}

// runOnce runs a target for our own purposes, unseen by the observer.
func (e *engine) runOnce(ctx context.Context, feeds Tensors, target string) error {
	s, err := e.prepareByName(slices.Sorted(maps.Keys(feeds)), nil, []string{target}, []CallOption{ForcePool()})
	if err != nil {
		return err
	}
	c := s.newCall(ctx)
	defer c.end()
	return c.attempt(c.gatherInputs(feeds))
}
