package tf

import (
	"cmp"
	"context"

	"github.com/tensorbridge/tensorbridge/internal/checkpoint"
	"github.com/tensorbridge/tensorbridge/internal/graphctx"
	"github.com/tensorbridge/tensorbridge/internal/variables"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// GraphContext runs several graphs that share the variables of the same name.
// It is safe for concurrent use.
//
// A variable's name is its shared_name. One that has none, or a default one such
// as "Variable_1", is private to its graph and is called "graph:name" here.
// Tables and queues are always private.
type GraphContext graphctx.Context

func (c *GraphContext) context() *graphctx.Context { return (*graphctx.Context)(c) }

// NewGraphContext starts a context with no graphs.
func NewGraphContext(opts ...Option) (*GraphContext, error) {
	o, err := collectOptions(opts, forContext)
	if err != nil {
		return nil, wrap(err, "new graph context")
	}
	c, err := graphctx.New(o.Config)
	return (*GraphContext)(c), wrap(err, "new graph context")
}

// Add adds a graph, even while others run, and returns the session that runs it
// by its own node names. It is an error if the graph gives a variable another
// dtype, shape or device than the context does. An error changes nothing.
//
// Closing the session removes the graph.
func (c *GraphContext) Add(name string, g *Graph) (*Session, error) {
	s, err := c.context().Add(name, g.checked())
	return (*Session)(s), wrap(err, "add graph", name)
}

// Graphs lists the names of the graphs, sorted.
func (c *GraphContext) Graphs() []string { return c.context().Graphs() }

// Session returns the session that [GraphContext.Add] returned for a name.
func (c *GraphContext) Session(name string) (*Session, error) {
	s, err := c.context().Session(name)
	return (*Session)(s), wrap(err, "find graph", name)
}

// Remove closes a graph's session, and frees its private variables and tables and
// the elements of its queues. Shared variables stay. Its operations and constants
// are freed by a later Add: see docs/graphs.md.
func (c *GraphContext) Remove(name string) error {
	s, err := c.context().Session(name)
	return wrap(cmp.Or(err, s.Close()), "remove graph", name)
}

// Variables lists the variables, sorted by name, whether or not they have values.
func (c *GraphContext) Variables() []Spec { return variableSpecs(c.context().Variables()) }

// Variable returns a copy of a variable's value.
func (c *GraphContext) Variable(ctx context.Context, name string) (*tensor.Tensor, error) {
	var t *tensor.Tensor
	err := c.context().UseVariables(ctx, func(set *variables.Set) (err error) {
		t, err = set.Get(ctx, name)
		return err
	})
	return t, wrap(err, "read variable", name)
}

// SetVariable sets or initializes a variable with a copy of t, which must have
// its dtype and shape.
func (c *GraphContext) SetVariable(ctx context.Context, name string, t *tensor.Tensor) error {
	err := c.context().UseVariables(ctx, func(set *variables.Set) error { return set.Put(ctx, name, t) })
	return wrap(err, "set variable", name)
}

// Save writes the variables to a TensorFlow checkpoint, keyed by their names: the
// files prefix.index and prefix.data-*, on this machine. It is an error if a
// shared variable has no value. A failure leaves an earlier checkpoint whole.
func (c *GraphContext) Save(ctx context.Context, prefix string) error {
	err := c.context().UseVariables(ctx, func(set *variables.Set) error { return checkpoint.Save(ctx, set, prefix) })
	return wrap(err, "save checkpoint", prefix)
}

// Restore sets the variables from a checkpoint: one of ours, of a
// tf.compat.v1.train.Saver or of a tf.train.Checkpoint. It must hold every
// shared variable, and may lack private ones. All values are read and checked
// first, so a wrong or damaged checkpoint changes nothing.
func (c *GraphContext) Restore(ctx context.Context, prefix string) error {
	err := c.context().UseVariables(ctx, func(set *variables.Set) error { return checkpoint.Restore(ctx, set, prefix) })
	return wrap(err, "restore checkpoint", prefix)
}

// Close frees the context, with all its sessions and variables. Runs in progress
// finish or fail with [ErrModelClosed], and Close waits for them. It can be repeated.
func (c *GraphContext) Close() error { return wrap(c.context().Close(), "close graph context") }
