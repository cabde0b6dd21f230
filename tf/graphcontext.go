package tf

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// GraphContext runs several graphs that share the variables of the same name.
// It is safe for concurrent use.
//
// A variable's name is its shared_name. One that has none, or a default one such
// as "Variable_1", is private to its graph and is called "graph:name" here.
// Tables and queues are always private.
type GraphContext struct {
	engine    *engine
	variables *variableSet
	id        string           // sets its private resources apart on a cluster
	versions  *tfpb.VersionDef // the library's

	changing sync.Mutex // held to add or remove a graph
	added    int

	mu     sync.RWMutex
	graphs map[string]*joinedGraph
}

type joinedGraph struct {
	session *Session
	private []string // variables
	discard []string // the nodes that free its private resources
}

// WithSharedNames makes a context share these variables although they have
// default names, or none, in which case they go by their operations' names.
// Without arguments it shares them all.
func WithSharedNames(names ...string) Option {
	return func(o *options) {
		o.sharedNames, o.shareAll = append(o.sharedNames, names...), o.shareAll || len(names) == 0
	}
}

// NewGraphContext starts a context with no graphs.
func NewGraphContext(opts ...Option) (*GraphContext, error) {
	c, err := newGraphContext(opts)
	if err != nil {
		return nil, fmt.Errorf("tf: new graph context: %w", err)
	}
	return c, nil
}

func newGraphContext(opts []Option) (*GraphContext, error) {
	o, err := collectOptions(opts)
	if err == nil {
		err = o.loadLibraries()
	}
	if err != nil {
		return nil, err
	}
	// An empty graph says which version of GraphDef the library writes.
	scratch, empty := cbridge.NewGraph(), new(tfpb.GraphDef)
	defer scratch.Delete()
	def, err := scratch.Export()
	if err == nil {
		err = proto.Unmarshal(def, empty)
	}
	if err != nil {
		return nil, fromStatus(err)
	}
	e, err := newEngine(def, o, true)
	if err != nil {
		return nil, err
	}
	return &GraphContext{engine: e, variables: newVariableSet(e), id: rand.Text(), versions: empty.Versions, graphs: map[string]*joinedGraph{}}, nil
}

// Add adds a graph, even while others run, and returns the session that runs it
// by its own node names. It is an error if the graph gives a variable another
// dtype, shape or device than the context does. An error changes nothing.
//
// Closing the session removes the graph.
func (c *GraphContext) Add(name string, g *Graph) (*Session, error) {
	s, err := c.add(name, g)
	if err != nil {
		return nil, fmt.Errorf("tf: add graph %s: %w", name, err)
	}
	return s, nil
}

func (c *GraphContext) add(name string, g *Graph) (*Session, error) {
	c.changing.Lock()
	defer c.changing.Unlock()
	e := c.engine
	if err := e.enter(); err != nil {
		return nil, err
	}
	defer e.leave()
	switch {
	case name == "":
		return nil, inputErrorf(name, "the name is empty")
	case c.graphs[name] != nil:
		return nil, inputErrorf(name, "the context has a graph of this name already")
	case g == nil || g.def == nil:
		return nil, errNoGraph
	}
	c.added++
	a, err := c.adapt(name, g)
	if err != nil {
		return nil, err
	}
	def, err := a.rehearse()
	if err != nil {
		return nil, err
	}
	e.mu.Lock()
	_, err = importAndIndex(e.graph, e.index, def)
	e.mu.Unlock()
	if err == nil {
		_, err = e.place()
	}
	if err != nil {
		return nil, err
	}

	joined := &joinedGraph{session: newSession(e), discard: a.discard}
	joined.session.prefix, joined.session.member = a.prefix, newMembership()
	joined.session.close = func() error { return c.remove(context.Background(), name, joined) }
	c.variables.mu.Lock()
	for _, v := range a.fresh {
		if c.variables.byName[v.Name] = v; v.localName != "" {
			joined.private = append(joined.private, v.Name)
		}
	}
	c.variables.mu.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.graphs[name] = joined
	return joined.session, nil
}

// Graphs lists the names of the graphs, sorted.
func (c *GraphContext) Graphs() []string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Sorted(maps.Keys(c.graphs))
}

// Session returns the session that [GraphContext.Add] returned for a name.
func (c *GraphContext) Session(name string) (*Session, error) {
	joined, err := c.find(name)
	if err != nil {
		return nil, fmt.Errorf("tf: find graph %s: %w", name, err)
	}
	return joined.session, nil
}

func (c *GraphContext) find(name string) (*joinedGraph, error) {
	c.mu.RLock()
	joined := c.graphs[name]
	c.mu.RUnlock()
	switch {
	case c.engine.closed():
		return nil, ErrClosed
	case joined == nil:
		return nil, inputErrorf(name, "the context has no such graph; its graphs are %s", quoteAll(c.Graphs()))
	}
	return joined, nil
}

// Remove closes a graph's session, and frees its private variables, tables and
// queues. Shared variables stay. TensorFlow cannot delete operations, so those
// and their constants take memory until the context is closed.
func (c *GraphContext) Remove(name string) error {
	joined, err := c.find(name)
	if err == nil {
		err = c.remove(context.Background(), name, joined)
	}
	if err != nil {
		return fmt.Errorf("tf: remove graph %s: %w", name, err)
	}
	return nil
}

func (c *GraphContext) remove(ctx context.Context, name string, joined *joinedGraph) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	if c.graphs[name] != joined {
		return nil
	}
	c.mu.Lock()
	delete(c.graphs, name)
	c.mu.Unlock()
	c.variables.mu.Lock()
	for _, private := range joined.private {
		delete(c.variables.byName, private)
	}
	c.variables.mu.Unlock()
	joined.session.member.end()
	if len(joined.discard) == 0 {
		return nil
	}
	if err := c.engine.runOnce(ctx, nil, joined.discard...); err != nil && !errors.Is(err, ErrClosed) {
		return fmt.Errorf("free its private variables: %w", err)
	}
	return nil
}

// Variables lists the variables, sorted by name, whether or not they have values.
func (c *GraphContext) Variables() []Spec { return c.variables.specs() }

// Variable returns a copy of a variable's value.
func (c *GraphContext) Variable(ctx context.Context, name string) (*tensor.Tensor, error) {
	return c.variables.get(ctx, name)
}

// SetVariable sets or initializes a variable with a copy of t, which must have
// its dtype and shape.
func (c *GraphContext) SetVariable(ctx context.Context, name string, t *tensor.Tensor) error {
	return c.variables.set(ctx, name, t)
}

// Close frees the context, with all its sessions and variables. Runs in progress
// finish or fail with [ErrClosed], and Close waits for them. It can be repeated.
func (c *GraphContext) Close() error {
	if err := c.close(); err != nil {
		return fmt.Errorf("tf: close graph context: %w", err)
	}
	return nil
}

func (c *GraphContext) close() error {
	var failures error
	if c.engine.options.clusterVariables { // then the cluster frees nothing by itself
		ctx, cancel := context.WithTimeout(context.Background(), closeGrace)
		defer cancel()
		c.mu.RLock()
		graphs := maps.Clone(c.graphs)
		c.mu.RUnlock()
		for name, joined := range graphs {
			failures = errors.Join(failures, c.remove(ctx, name, joined))
		}
	}
	return errors.Join(failures, c.engine.close())
}
