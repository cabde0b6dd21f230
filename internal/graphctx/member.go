package graphctx

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/inuse"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/session"
	"github.com/tensorbridge/tensorbridge/internal/tfgraph"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/internal/variables"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// member tracks one graph and its calls, from Add until Remove.
type member struct {
	context *Context
	name    string
	prefix  string // of its nodes
	library string // the prefix of its functions
	session *session.Session

	private []*variables.Variable
	tables  []*tfpb.NodeDef // the static ones
	seeds   []*variables.Variable
	cleanup graphdef.Release
	fixedBy string // an op whose state cannot move, if it has one
	weight  int

	calls   *inuse.Count
	left    chan struct{} // it is removed, and its last call has left
	removed context.Context
	cancel  context.CancelFunc
}

func (m *member) Enter(ctx context.Context) (*engine.Engine, error) {
	if !m.calls.Enter() {
		return nil, errs.ErrModelClosed
	}
	if err := m.context.enter(ctx); err != nil {
		m.calls.Leave()
		return nil, err
	}
	return m.context.Engine(), nil
}

func (m *member) Leave() {
	m.context.users.Leave()
	m.calls.Leave()
}

func (m *member) Removed() context.Context { return m.removed }

// Add adds a graph, and returns its session. An error changes nothing.
func (c *Context) Add(name string, g *tfgraph.Checked) (*session.Session, error) {
	m, err := c.add(name, g)
	if err != nil {
		return nil, err
	}
	return m.session, nil
}

func (c *Context) add(name string, g *tfgraph.Checked) (*member, error) {
	if !c.made() {
		return nil, errNoContext
	}
	c.changing.Lock()
	defer c.changing.Unlock()
	switch {
	case c.open.Err() != nil:
		return nil, errs.ErrModelClosed
	case name == "":
		return nil, errs.Inputf(name, "the name is empty")
	case c.graphs[name] != nil:
		return nil, errs.Inputf(name, "the context has a graph of this name already")
	}
	m, err := c.importLocked(name, g)
	if c.open.Err() != nil { // err would be whatever step Close interrupted
		return nil, errs.ErrModelClosed
	}
	if err != nil {
		return nil, err
	}
	m.context, m.left = c, make(chan struct{})
	m.calls = inuse.New(func() { close(m.left) })
	m.removed, m.cancel = context.WithCancel(c.open)
	m.session = session.NewMember(c.Engine(), m, m.prefix, func() error { return c.remove(context.Background(), m) })
	c.mu.Lock()
	defer c.mu.Unlock()
	c.graphs[name] = m
	return m, nil
}

// importLocked puts a graph's nodes in the engine, and lists its new variables.
func (c *Context) importLocked(name string, g *tfgraph.Checked) (*member, error) {
	serialized, err := g.Bytes()
	if err != nil {
		return nil, err
	}
	def, err := tfgraph.Parse(serialized)
	if err != nil {
		return nil, err
	}
	if err := c.compactLocked(len(serialized)); err != nil {
		return nil, err
	}
	c.added++
	m := &member{name: name, prefix: fmt.Sprintf("graph%d/", c.added)}
	a, err := c.adapt(m, def, g)
	if err != nil {
		return nil, err
	}
	m.tables, m.fixedBy, m.seeds = staticTablesOf(def), unmovableOp(def), slices.Collect(maps.Keys(a.seeds))
	// In the same import, because calls in progress would extend the session for each node added later.
	vars := slices.Collect(maps.Values(a.created))
	def.Node = slices.Concat(def.Node, variables.AccessorNodes(vars), variables.AccessorNodes(m.seeds))
	if serialized, err = proto.Marshal(def); err != nil {
		return nil, err
	}
	m.weight = len(serialized) + graphOverhead
	set, e := c.variables.Load(), c.Engine()
	if err := e.Enter(); err != nil {
		return nil, err
	}
	defer e.Leave()
	if err := e.Import(serialized); err != nil {
		return nil, err
	}
	c.libraries[m.library] = proto.Size(def.Library)
	if _, err := e.Place(); err != nil {
		return nil, err
	}
	first := lists.Map(m.seeds, func(v *variables.Variable) *tensor.Tensor { return a.seeds[v] })
	if err := c.seeds.PutAll(context.Background(), m.seeds, first); err != nil {
		return nil, err
	}
	c.seeds.Add(m.seeds...)
	set.Add(vars...)
	m.private = slices.DeleteFunc(vars, func(v *variables.Variable) bool { return v.LocalName == "" })
	return m, nil
}

// remove refuses a member's new calls, ends those that wait, and frees its private state.
func (c *Context) remove(ctx context.Context, m *member) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	if c.graphs[m.name] != m {
		return nil
	}
	c.mu.Lock()
	delete(c.graphs, m.name)
	c.mu.Unlock()
	c.variables.Load().Remove(m.private...)
	c.seeds.Remove(m.seeds...)
	m.calls.Close()
	m.cancel()
	<-m.left
	c.waste += m.weight
	for _, size := range c.libraries { // each of its runs has a copy of them all
		c.waste += functionCopies * size
	}
	run := func(targets ...string) error { return session.RunTargets(ctx, c.Engine(), nil, targets...) }
	if err := m.cleanup.Run(run); err != nil && !errors.Is(err, errs.ErrModelClosed) {
		return fmt.Errorf("free its private variables: %w", err)
	}
	return nil
}
