package graphctx

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/inuse"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/session"
	"github.com/tensorbridge/tensorbridge/internal/tfgraph"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/internal/variables"
)

// Config says how a Context runs, and what it shares.
type Config struct {
	engine.Config
	Container   string   // holds the variables
	SharedNames []string // default names that are shared after all
	ShareAll    bool
}

// Context holds graphs that share variables. It has no exported field, because
// tf.GraphContext is defined as this type.
type Context struct {
	config   Config
	id       string           // sets its private resources apart on a cluster
	versions *tfpb.VersionDef // the library's

	// A move replaces the variables and their engine. To use either, enter users or hold changing.
	variables atomic.Pointer[variables.Set]
	users     *inuse.Count                  // closed during a move
	moved     atomic.Pointer[chan struct{}] // closed when the latest move ends

	open   context.Context // ends with Close
	cancel context.CancelFunc

	changing  sync.Mutex     // held to add or remove a graph; guards the next five
	seeds     *variables.Set // the state of the seeded random ops
	added     int
	libraries map[string]int // the size of each set of functions in the session, by its prefix
	waste     int            // the weight of the graphs removed since the last move
	retryAt   int            // the waste at which a move that failed or was costly is due again

	mu     sync.RWMutex // guards graphs, which changes only under changing too
	graphs map[string]*member
}

var errNoContext = errors.New("the graph context is nil, or did not come from NewGraphContext")

func (c *Context) made() bool { return c != nil && c.users != nil }

// New starts a Context with no graphs.
func New(config Config) (*Context, error) {
	if err := native.LoadLibraries(); err != nil {
		return nil, err
	}
	// An empty graph says which version of GraphDef the library writes.
	scratch := tfgraph.New()
	defer scratch.Delete()
	empty, err := scratch.Export()
	if err != nil {
		return nil, err
	}
	config.Growing = true
	e, err := newEngine(empty, config.Config)
	if err != nil {
		return nil, err
	}
	c := &Context{config: config, id: rand.Text(), versions: empty.Versions, users: inuse.New(func() {}), graphs: map[string]*member{}}
	c.libraries = map[string]int{}
	c.variables.Store(variables.NewSet(e))
	c.seeds = variables.NewSet(e)
	c.open, c.cancel = context.WithCancel(context.Background())
	return c, nil
}

func newEngine(def *tfpb.GraphDef, config engine.Config) (*engine.Engine, error) {
	serialized, err := proto.Marshal(def)
	if err != nil {
		return nil, err
	}
	return engine.New(serialized, config)
}

// NewSession starts a Context for one graph, which tells shared variables on a
// cluster from private ones. Closing the session closes the Context.
func NewSession(g *tfgraph.Checked, config Config) (*session.Session, error) {
	c, err := New(config)
	if err != nil {
		return nil, err
	}
	m, err := c.add("session", g)
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return session.NewMember(c.Engine(), m, m.prefix, c.Close), nil
}

// Engine returns the engine that holds the graphs at present.
func (c *Context) Engine() *engine.Engine { return c.variables.Load().Engine() }

// enter keeps the Context on its engine until users.Leave. It waits for a move to end.
func (c *Context) enter(ctx context.Context) error {
	for !c.users.Enter() {
		select {
		case <-*c.moved.Load():
		case <-ctx.Done():
			return errs.OfContext(ctx)
		}
	}
	return nil
}

// UseVariables calls use, and keeps the Context from moving meanwhile.
func (c *Context) UseVariables(ctx context.Context, use func(*variables.Set) error) error {
	switch {
	case !c.made():
		return errNoContext
	case ctx == nil:
		return errs.ErrNilContext
	}
	if err := c.enter(ctx); err != nil {
		return err
	}
	defer c.users.Leave()
	return use(c.variables.Load())
}

// Variables lists the variables, sorted by name.
func (c *Context) Variables() []*variables.Variable {
	if !c.made() {
		return nil
	}
	return c.variables.Load().List()
}

// Graphs lists the names of the graphs, sorted.
func (c *Context) Graphs() []string {
	if !c.made() {
		return nil
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Sorted(maps.Keys(c.graphs))
}

// Session returns the session that Add returned for a name.
func (c *Context) Session(name string) (*session.Session, error) {
	if !c.made() {
		return nil, errNoContext
	}
	c.mu.RLock()
	m := c.graphs[name]
	c.mu.RUnlock()
	switch {
	case c.open.Err() != nil:
		return nil, errs.ErrModelClosed
	case m == nil:
		return nil, errs.Inputf(name, "the context has no such graph; its graphs are %s", errs.QuoteAll(c.Graphs()))
	}
	return m.session, nil
}

// Close frees the Context, with all its sessions and variables.
func (c *Context) Close() error {
	if !c.made() {
		return nil
	}
	c.cancel() // so no move replaces the engine from here on
	c.mu.RLock()
	e, graphs := c.Engine(), maps.Clone(c.graphs)
	c.mu.RUnlock()
	var failures error
	if c.config.SharesCluster { // then the cluster frees nothing by itself
		ctx, cancel := context.WithTimeout(context.Background(), engine.CloseGrace)
		defer cancel()
		for _, m := range graphs {
			failures = errors.Join(failures, c.remove(ctx, m))
		}
	}
	failures = errors.Join(failures, e.Close())
	if failures == nil {
		c.changing.Lock() // an Add in progress has a session of its own to free
		defer c.changing.Unlock()
	}
	return failures
}
