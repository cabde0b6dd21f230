package tf

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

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
	engine    *engine // a move replaces it: to read it, visit, or hold changing or mu
	variables *variableSet
	id        string           // sets its private resources apart on a cluster
	versions  *tfpb.VersionDef // the library's

	open   context.Context // ends with Close
	cancel context.CancelFunc

	changing sync.Mutex // held to add or remove a graph
	added    int
	removed  map[fingerprint][]*joinedGraph // those whose nodes can serve again
	waste    int                            // the weight of the graphs removed since the last move

	visitors atomic.Int64
	paused   atomic.Pointer[chan struct{}] // closed when a move ends

	mu     sync.RWMutex
	graphs map[string]*joinedGraph
}

type joinedGraph struct {
	*graphNodes
	name    string
	session *Session
}

// graphNodes is what adding a graph put in the engine.
type graphNodes struct {
	prefix   string
	library  string // the prefix of its functions
	private  []*variable
	tables   []*tfpb.NodeDef // the static ones
	discard  []string        // the nodes that free its private resources
	drains   []string        // and those that empty its queues
	oneShots []string        // and those that free its one-shot iterators
	sum      fingerprint
	reusable bool
	movable  bool
	weight   int
}

var errNoContext = errors.New("the graph context is nil, or did not come from NewGraphContext")

func (c *GraphContext) made() bool { return c != nil && c.variables != nil }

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
	c := &GraphContext{
		engine: e, variables: newVariableSet(e), id: rand.Text(), versions: empty.Versions,
		graphs: map[string]*joinedGraph{}, removed: map[fingerprint][]*joinedGraph{},
	}
	c.open, c.cancel = context.WithCancel(context.Background())
	return c, nil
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
	if !c.made() {
		return nil, errNoContext
	}
	c.changing.Lock()
	defer c.changing.Unlock()
	if err := c.engine.enter(); err != nil {
		return nil, err
	}
	defer func() { c.engine.leave() }()
	switch {
	case name == "":
		return nil, inputErrorf(name, "the name is empty")
	case c.graphs[name] != nil:
		return nil, inputErrorf(name, "the context has a graph of this name already")
	case !g.imported():
		return nil, errNoGraph
	}
	nodes, err := c.nodesFor(name, g)
	if c.engine.closed() { // TensorFlow has its own words for that
		return nil, ErrClosed
	}
	if err != nil {
		return nil, err
	}
	joined := &joinedGraph{graphNodes: nodes, name: name, session: newSession(c.engine)}
	joined.session.prefix, joined.session.member = nodes.prefix, newMembership(c)
	joined.session.close = func() error { return c.remove(context.Background(), joined) }
	c.variables.put(nodes.private...)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.graphs[name] = joined
	return joined.session, nil
}

// nodesFor finds or puts a graph's nodes in the engine, and lists its new shared variables.
func (c *GraphContext) nodesFor(name string, g *Graph) (*graphNodes, error) {
	def, err := parseCanonical(g.def)
	if err != nil {
		return nil, err
	}
	sum, err := fingerprintOf(def)
	if err != nil {
		return nil, err
	}
	if nodes, err := c.reclaim(name, sum); nodes != nil || err != nil {
		return nodes, err
	}
	c.shedWaste()
	e := c.engine
	reusable := !e.remote() && startsAfresh(def) // a worker can go on with a run that has failed here
	movable := canMove(def)
	c.added++
	a, err := c.adapt(name, def, g.outputs)
	if err != nil {
		return nil, err
	}
	adapted, err := a.rehearse()
	if err != nil {
		return nil, err
	}
	e.mu.Lock()
	_, err = importAndIndex(e.graph, e.index, adapted, !e.remote())
	e.mu.Unlock()
	if err == nil {
		_, err = e.place()
	}
	if err != nil {
		return nil, err
	}
	nodes := &graphNodes{
		prefix: a.prefix, library: a.library, tables: staticTablesOf(a.def), discard: a.discard, drains: a.drains, oneShots: a.oneShots,
		sum: sum, reusable: reusable, movable: movable, weight: len(adapted) + graphOverhead,
	}
	for _, v := range a.fresh {
		if v.localName == "" {
			c.variables.put(v)
		} else {
			nodes.private = append(nodes.private, v)
		}
	}
	return nodes, nil
}

// Graphs lists the names of the graphs, sorted.
func (c *GraphContext) Graphs() []string {
	if !c.made() {
		return nil
	}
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
	if !c.made() {
		return nil, errNoContext
	}
	c.mu.RLock()
	joined, closed := c.graphs[name], c.engine.closed()
	c.mu.RUnlock()
	switch {
	case closed:
		return nil, ErrClosed
	case joined == nil:
		return nil, inputErrorf(name, "the context has no such graph; its graphs are %s", quoteAll(c.Graphs()))
	}
	return joined, nil
}

// Remove closes a graph's session, and frees its private variables and tables and
// the elements of its queues. Shared variables stay. Its operations and constants
// are freed by a later Add: see docs/graphs.md.
func (c *GraphContext) Remove(name string) error {
	joined, err := c.find(name)
	if err == nil {
		err = c.remove(context.Background(), joined)
	}
	if err != nil {
		return fmt.Errorf("tf: remove graph %s: %w", name, err)
	}
	return nil
}

func (c *GraphContext) remove(ctx context.Context, joined *joinedGraph) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	if c.graphs[joined.name] != joined {
		return nil
	}
	c.mu.Lock()
	delete(c.graphs, joined.name)
	c.mu.Unlock()
	c.variables.mu.Lock()
	for _, private := range joined.private {
		delete(c.variables.byName, private.Name)
	}
	c.variables.mu.Unlock()
	joined.session.member.end()
	c.waste += joined.weight
	if joined.reusable {
		c.removed[joined.sum] = append(c.removed[joined.sum], joined)
	}
	if err := c.discard(ctx, joined.graphNodes); err != nil && !errors.Is(err, ErrClosed) {
		return fmt.Errorf("free its private variables: %w", err)
	}
	return nil
}

func (c *GraphContext) discard(ctx context.Context, nodes *graphNodes) error {
	for _, destroy := range nodes.oneShots {
		_ = c.engine.runOnce(ctx, nil, destroy) // one whose start failed or was cancelled repeats that error
	}
	var err error
	if len(nodes.discard) > 0 {
		err = c.engine.runOnce(ctx, nil, nodes.discard...)
	}
	for _, take := range nodes.drains {
		err = errors.Join(err, c.engine.drain(ctx, take))
	}
	return err
}

// Variables lists the variables, sorted by name, whether or not they have values.
func (c *GraphContext) Variables() []Spec {
	if !c.made() {
		return nil
	}
	return c.variables.specs()
}

// Variable returns a copy of a variable's value.
func (c *GraphContext) Variable(ctx context.Context, name string) (*tensor.Tensor, error) {
	if err := c.visit(ctx); err != nil {
		return nil, fmt.Errorf("tf: read variable %s: %w", name, err)
	}
	defer c.leave()
	return c.variables.get(ctx, name)
}

// SetVariable sets or initializes a variable with a copy of t, which must have
// its dtype and shape.
func (c *GraphContext) SetVariable(ctx context.Context, name string, t *tensor.Tensor) error {
	if err := c.visit(ctx); err != nil {
		return fmt.Errorf("tf: set variable %s: %w", name, err)
	}
	defer c.leave()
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
	if !c.made() {
		return nil
	}
	c.cancel() // so no move replaces the engine from here on
	c.mu.RLock()
	e, graphs := c.engine, maps.Clone(c.graphs)
	c.mu.RUnlock()
	var failures error
	if e.options.clusterVariables { // then the cluster frees nothing by itself
		ctx, cancel := context.WithTimeout(context.Background(), closeGrace)
		defer cancel()
		for _, joined := range graphs {
			failures = errors.Join(failures, c.remove(ctx, joined))
		}
	}
	return errors.Join(failures, e.close())
}
