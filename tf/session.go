package tf

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tensorbridge/tensorbridge/tensor"
)

// Session runs a [Graph] by the names of its tensors. It is safe for concurrent use.
type Session struct {
	engine *engine // in a context, the one that it joined
	close  func() error
	// These are set in a context, where the engine has other graphs too.
	prefix string
	member *membership

	mu sync.RWMutex
	// runs holds Run's signatures by fetches and targets; they differ in their feeds.
	runs map[string][]*Signature
}

var (
	errNoGraph   = errors.New("the graph is nil, or came from neither ImportGraph nor a Builder")
	errNoSession = errors.New("the session is nil, or came from neither NewSession nor a GraphContext")
)

func (s *Session) started() bool { return s != nil && s.engine != nil }

// NewSession starts a session with its own variables and tables.
func NewSession(g *Graph, opts ...Option) (*Session, error) {
	s, err := startSession(g, opts)
	if err != nil {
		return nil, fmt.Errorf("tf: new session: %w", err)
	}
	return s, nil
}

func startSession(g *Graph, opts []Option) (*Session, error) {
	o, err := collectOptions(opts)
	switch {
	case err != nil:
		return nil, err
	case !g.imported():
		return nil, errNoGraph
	case o.clusterVariables:
		return startSharingSession(g, opts)
	}
	def := g.def
	if g.unnamedVariables {
		if def, err = nameResources(def, isUnnamedHandle); err != nil {
			return nil, err
		}
	}
	e, err := newEngine(def, o, false)
	if err != nil {
		return nil, err
	}
	return newSession(e), nil
}

// startSharingSession needs a context, to tell shared variables from private ones.
func startSharingSession(g *Graph, opts []Option) (*Session, error) {
	c, err := newGraphContext(opts)
	if err != nil {
		return nil, err
	}
	s, err := c.add("session", g)
	if err != nil {
		return nil, errors.Join(err, c.close())
	}
	s.close = c.close
	return s, nil
}

func newSession(e *engine) *Session {
	return &Session{engine: e, close: e.close, runs: map[string][]*Signature{}}
}

// Run feeds and fetches tensors named as in "y" or "y:1", and runs the target
// operations for their effects. The results are keyed as they were asked for.
func (s *Session) Run(ctx context.Context, feeds Tensors, fetches []string, targets ...string) (Tensors, error) {
	return s.run(ctx, feeds, fetches, targets, Tensors{})
}

func (s *Session) run(ctx context.Context, feeds Tensors, fetches, targets []string, room Tensors) (Tensors, error) {
	prepared, err := s.preparedFor(ctx, feeds, fetches, targets)
	if err != nil {
		return nil, err
	}
	return prepared.call(ctx, feeds, room)
}

func (s *Session) preparedFor(ctx context.Context, feeds Tensors, fetches, targets []string) (*Signature, error) {
	if !s.started() {
		return nil, fmt.Errorf("tf: run: %w", errNoSession)
	}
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
	prepared, err := s.preparePromptly(ctx, sortedNames(feeds), slices.Clone(fetches), slices.Clone(targets))
	if err != nil {
		return nil, fmt.Errorf("tf: prepare run: %w", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.ContainsFunc(s.runs[string(key)], func(p *Signature) bool { return p.takesExactly(feeds) }) {
		s.runs[string(key)] = append(s.runs[string(key)], prepared)
	}
	return prepared, nil
}

// preparePromptly takes over its slices, since it can go on after ctx has ended.
func (s *Session) preparePromptly(ctx context.Context, feeds, fetches, targets []string) (*Signature, error) {
	return s.engine.promptly(ctx, func() (*Signature, error) { return s.prepare(feeds, fetches, targets, nil) })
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
	if !s.started() {
		return nil, fmt.Errorf("tf: prepare run: %w", errNoSession)
	}
	prepared, err := s.prepare(feeds, fetches, targets, opts)
	if err != nil {
		return nil, fmt.Errorf("tf: prepare run: %w", err)
	}
	return prepared, nil
}

// Close frees the session. Runs in progress finish or fail with [ErrClosed], and
// Close waits for them. It can be repeated. Results stay valid. In a
// [GraphContext], it removes the graph.
func (s *Session) Close() error {
	if !s.started() {
		return nil
	}
	if err := s.close(); err != nil {
		return fmt.Errorf("tf: close session: %w", err)
	}
	return nil
}

func (s *Session) prepare(feeds, fetches, targets []string, opts []CallOption) (*Signature, error) {
	e := s.engine
	if s.member != nil {
		_ = s.member.home.visit(context.Background()) // this ctx never ends
		defer s.member.home.leave()
		e = s.member.home.engine
	}
	if err := e.enter(); err != nil {
		return nil, err
	}
	defer e.leave()
	if s.member != nil && s.member.ended.Err() != nil {
		return nil, ErrClosed
	}
	if len(fetches)+len(targets) == 0 {
		return nil, inputErrorf("", "there is nothing to fetch and no target to run")
	}
	ins, err := s.ports(e, feeds)
	if err != nil {
		return nil, err
	}
	outs, err := s.ports(e, fetches)
	if err != nil {
		return nil, err
	}
	nodes := make([]string, len(targets))
	for i, target := range targets {
		at, err := s.locate(e, strings.TrimPrefix(target, "^"))
		if err != nil {
			return nil, &InputError{Name: target, Err: err}
		}
		nodes[i] = at.node
	}
	prepared, err := e.prepare(strings.Join(slices.Concat(fetches, targets), ","), ins, outs, nodes, opts)
	if err == nil && s.member != nil {
		s.member.adopt(prepared, nodes)
	}
	return prepared, err
}

// locate finds a name's operation in the engine's graph.
func (s *Session) locate(e *engine, name string) (endpoint, error) {
	at := parseEndpoint(name)
	e.mu.Lock()
	defer e.mu.Unlock()
	nodes := e.index.nodes
	if _, ok := nodes[s.prefix+at.node]; ok {
		return endpoint{s.prefix + at.node, at.index}, nil
	}
	return at, noOperation(at.node, func(yield func(string) bool) {
		for node := range nodes {
			if own, ok := strings.CutPrefix(node, s.prefix); ok && !yield(own) {
				return
			}
		}
	})
}

func (s *Session) ports(e *engine, names []string) ([]port, error) {
	ports := make([]port, len(names))
	for i, name := range names {
		at, err := s.locate(e, name)
		if err == nil {
			ports[i].Spec, err = describe(e.graph, s.prefix, at)
		}
		if err != nil {
			return nil, &InputError{Name: name, Err: err}
		}
		ports[i].Name, ports[i].at = name, at
	}
	return ports, nil
}

// runOnce runs targets for our own purposes, unseen by the observer.
func (e *engine) runOnce(ctx context.Context, feeds Tensors, targets ...string) error {
	names := sortedNames(feeds)
	s, err := e.promptly(ctx, func() (*Signature, error) {
		return newSession(e).prepare(names, nil, targets, []CallOption{ForcePool()})
	})
	if err != nil {
		return err
	}
	return s.callUnobserved(ctx, mapped(names, func(name string) *tensor.Tensor { return feeds[name] }), nil)
}
