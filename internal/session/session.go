package session

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/tfgraph"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Session prepares calls by the names of a graph's tensors. It has no exported
// field, because tf.Session is defined as this type.
type Session struct {
	engine *engine.Engine // with a member, the one that it joined
	member engine.Member  // nil if the graph has the engine to itself
	prefix string         // on the graph's nodes, in the engine
	close  func() error

	mu sync.RWMutex // guards the rest
	// paths holds the keys of the runs that have been prepared.
	paths      map[string]bool
	remembered int // in runs
	// runs holds what PreparedFor has made, by fetches and targets; they differ in their feeds.
	runs map[string][]*engine.Prepared
}

var errNoSession = errors.New("the session is nil, or came from neither NewSession nor a GraphContext")

// Open starts an Engine for one graph, and returns its Session.
func Open(g *tfgraph.Checked, c engine.Config) (*Session, error) {
	serialized, err := g.Bytes()
	if err != nil {
		return nil, err
	}
	e, err := engine.New(serialized, c, func(def *tfpb.GraphDef) bool { return graphdef.NameResources(def, graphdef.IsUnnamedVariable) })
	if err != nil {
		return nil, err
	}
	return New(e), nil
}

// New returns a Session for all of an Engine's graph. Closing it closes the Engine.
func New(e *engine.Engine) *Session { return NewMember(e, nil, "", e.Close) }

// NewMember returns a Session for the nodes under a prefix.
func NewMember(e *engine.Engine, member engine.Member, prefix string, closeSession func() error) *Session {
	return &Session{engine: e, member: member, prefix: prefix, close: closeSession, runs: map[string][]*engine.Prepared{}, paths: map[string]bool{}}
}

func (s *Session) started() bool { return s != nil && s.engine != nil }

// Engine returns the engine that the Session started on.
func (s *Session) Engine() *engine.Engine { return s.engine }

// Close calls the function that the Session was made with.
func (s *Session) Close() error {
	if !s.started() {
		return nil
	}
	return s.close()
}

// PreparedFor is Prepare for the names of feeds, and remembers its answers.
func (s *Session) PreparedFor(ctx context.Context, feeds engine.Tensors, fetches, targets []string) (*engine.Prepared, error) {
	if !s.started() {
		return nil, errNoSession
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
	for _, p := range known {
		if takesExactly(p, feeds) {
			return p, nil
		}
	}
	// Sorted, because TensorFlow keeps an entry for each order of feeds.
	prepared, err := s.prepareWithContext(ctx, engine.SortedNames(feeds), slices.Clone(fetches), slices.Clone(targets), engine.Options{})
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.ContainsFunc(s.runs[string(key)], func(p *engine.Prepared) bool { return takesExactly(p, feeds) }) {
		if s.remembered++; s.remembered > maxPaths { // one path can be asked for in many orders
			s.runs, s.remembered = map[string][]*engine.Prepared{}, 1
		}
		s.runs[string(key)] = append(s.runs[string(key)], prepared)
	}
	return prepared, nil
}

// prepareWithContext takes over its slices, since it can go on after ctx has ended.
func (s *Session) prepareWithContext(ctx context.Context, feeds, fetches, targets []string, o engine.Options) (*engine.Prepared, error) {
	return s.engine.PrepareWithContext(ctx, func() (*engine.Prepared, error) { return s.Prepare(feeds, fetches, targets, o) })
}

func takesExactly(p *engine.Prepared, feeds engine.Tensors) bool {
	inputs := p.Inputs()
	if len(feeds) != len(inputs) {
		return false
	}
	for i := range inputs {
		if _, ok := feeds[inputs[i].Name]; !ok {
			return false
		}
	}
	return true
}

// Prepare resolves a run. Its inputs and outputs have the names given here, in this order.
func (s *Session) Prepare(feeds, fetches, targets []string, o engine.Options) (_ *engine.Prepared, err error) {
	if !s.started() {
		return nil, errNoSession
	}
	e := s.engine
	if s.member != nil {
		if e, err = s.member.Enter(context.Background()); err != nil {
			return nil, err
		}
		defer s.member.Leave()
	}
	if err := e.Enter(); err != nil {
		return nil, err
	}
	defer e.Leave()
	req, err := s.resolve(e, feeds, fetches, targets)
	if err != nil {
		return nil, err
	}
	if err := s.countPath(req); err != nil {
		return nil, err
	}
	p, err := e.Prepare(req, o)
	if err != nil || s.member == nil {
		return p, err
	}
	p.Follow(s.member)
	return p, nil
}

// maxPaths bounds a session's compiled graphs, none of which TensorFlow ever frees.
const maxPaths = 4096

func (s *Session) countPath(req engine.Request) error {
	key := req.Path()
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.paths) == maxPaths && !s.paths[key] {
		return errs.Statusf(errs.ResourceExhausted, "the session has run %d different sets of feeds, fetches and targets, and "+
			"TensorFlow keeps a compiled graph for each: prepare one run with all the fetches, and choose with tf.OnlyOutputs", maxPaths)
	}
	s.paths[key] = true
	return nil
}

func (s *Session) resolve(e *engine.Engine, feeds, fetches, targets []string) (req engine.Request, err error) {
	if len(fetches)+len(targets) == 0 {
		return req, errs.Inputf("", "there is nothing to fetch and no target to run")
	}
	req.Key = strings.Join(slices.Concat(fetches, targets), ",")
	if req.Inputs, err = s.ports(e, feeds); err != nil {
		return req, err
	}
	if req.Outputs, err = s.ports(e, fetches); err != nil {
		return req, err
	}
	for _, target := range targets {
		at, err := s.locate(e, strings.TrimPrefix(target, "^"))
		if err != nil {
			return req, &errs.Input{Name: target, Err: err}
		}
		req.Targets = append(req.Targets, at.Node)
	}
	return req, nil
}

func (s *Session) ports(e *engine.Engine, names []string) (engine.Ports, error) {
	ports := make(engine.Ports, len(names))
	for i, name := range names {
		var err error
		if ports[i], err = s.port(e, name); err != nil {
			return nil, &errs.Input{Name: name, Err: err}
		}
	}
	return ports, nil
}

func (s *Session) port(e *engine.Engine, name string) (engine.Port, error) {
	at, err := s.locate(e, name)
	if err != nil {
		return engine.Port{}, err
	}
	spec, err := e.Graph().Describe(at)
	if err != nil { // users do not know the prefix
		return engine.Port{}, errors.New(strings.ReplaceAll(err.Error(), `"`+s.prefix, `"`))
	}
	spec.Name = name
	return engine.Port{Spec: spec, At: at}, nil
}

// locate finds a name's operation in the engine's graph.
func (s *Session) locate(e *engine.Engine, name string) (graphdef.Endpoint, error) {
	at, index := graphdef.ParseEndpoint(name), e.Graph().Index
	if _, ok := index.Node(s.prefix + at.Node); ok {
		return graphdef.Endpoint{Node: s.prefix + at.Node, Index: at.Index}, nil
	}
	return at, errs.NoOperation(at.Node, func(yield func(string) bool) {
		for node := range index.Nodes() {
			if own, ok := strings.CutPrefix(node, s.prefix); ok && !graphdef.IsOwn(node) && !yield(own) {
				return
			}
		}
	})
}

// RunTargets runs nodes for our own purposes, as [engine.Prepared.Run] does.
func RunTargets(ctx context.Context, e *engine.Engine, feeds engine.Tensors, targets ...string) error {
	names := engine.SortedNames(feeds)
	p, err := New(e).prepareWithContext(ctx, names, nil, targets, engine.Options{Flags: engine.Flags{ForcePool: true}})
	if err != nil {
		return err
	}
	_, err = p.Run(ctx, lists.Map(names, func(name string) *tensor.Tensor { return feeds[name] })...)
	return err
}
