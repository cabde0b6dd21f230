package graphctx

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/internal/variables"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// A session frees no node or compiled run of a removed graph, and each addition
// costs in proportion to all that it holds. So once removed graphs outweigh the
// others, a context moves those others and its variables to a new engine.

const (
	// graphOverhead is added to a GraphDef's size to give a graph's weight.
	graphOverhead = 64 << 10
	// functionCopies is about how many runs a graph has compiled.
	functionCopies = 4
	// leastWaste spreads the cost of a move over several small graphs.
	leastWaste = 16 * graphOverhead
	// maxWaste, with four times the weight of the graph being added, is all that a
	// context may pile up. TensorFlow holds about eight times as much.
	maxWaste = 64 << 20
	// movePatience is how long new calls are held up for the running ones to end.
	movePatience = 50 * time.Millisecond
)

var errInUse = errors.New("its calls never all end at once")

// compactLocked moves the context if that is due. It fails if the context cannot
// move, and holds too much to add a graph of this size.
func (c *Context) compactLocked(adding int) error {
	weight, full := 0, c.waste > maxWaste+4*adding
	for _, m := range c.graphs {
		weight += m.weight + functionCopies*c.libraries[m.library]
	}
	due := max(weight, leastWaste)
	if c.waste < c.retryAt+due && (!full || c.waste < due) {
		return nil
	}
	err := c.whyFixedLocked()
	if err == nil {
		c.retryAt = c.waste // a failure changes nothing, and as much waste again brings another try
		err = c.moveLocked()
	}
	if err == nil || !full {
		return nil
	}
	return errs.Statusf(errs.ResourceExhausted, "the context holds %d MiB of removed graphs, and cannot free them because %v: "+
		"close the context, and start another from a checkpoint", c.waste>>20, err)
}

func (c *Context) whyFixedLocked() error {
	if c.Engine().Remote() {
		return errors.New("it is on a cluster")
	}
	for _, m := range c.graphs {
		if m.fixedBy != "" {
			return fmt.Errorf("graph %q has a %s, whose state cannot be copied", m.name, m.fixedBy)
		}
	}
	for _, v := range c.Variables() {
		if v.DType == tensor.Variant || v.DType == tensor.Resource {
			return fmt.Errorf("variable %q holds a %s, which could point into its session", v.Name, v.DType)
		}
	}
	return nil
}

func (c *Context) moveLocked() error {
	old := c.Engine()
	if err := old.Enter(); err != nil {
		return err
	}
	next, err := c.copyEngineLocked()
	if err != nil {
		old.Leave()
		return err
	}
	err = c.moveToLocked(next)
	old.Leave()
	if err != nil {
		return errors.Join(err, next.Close())
	}
	_ = old.Close() // nothing runs on it
	return nil
}

// moveToLocked does all that is slow before it holds up any call.
func (c *Context) moveToLocked(next *engine.Engine) error {
	_ = next.Enter() // nobody else can have closed it
	defer next.Leave()
	from, to, seeds := c.variables.Load(), c.variables.Load().CloneOn(next), c.seeds.CloneOn(next)
	if err := errors.Join(to.Install(), seeds.Install()); err != nil {
		return err
	}
	copyState := func() ([]*variables.Variable, error) {
		_, seedErr := copyVariables(c.seeds, seeds)
		copied, err := copyVariables(from, to)
		return copied, errors.Join(seedErr, err)
	}
	tables, err := c.prepareTableCopies(next)
	if err != nil {
		return err
	}
	if err := next.CompileRunsOf(c.open, from.Engine()); err != nil {
		return err
	}
	tables, tableBytes, err := copyTables(tables)
	if err != nil {
		return err
	}
	compiled, err := copyState()
	if err != nil {
		return err
	}

	moved := make(chan struct{})
	c.moved.Store(&moved)
	defer close(moved)
	c.users.Close()
	defer c.users.Reopen()
	// Runs that outlived their calls are users of the engine, as is this move.
	for deadline := time.Now().Add(movePatience); c.users.Users() > 0 || from.Engine().Users() != 1; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			return errInUse
		}
	}
	if _, _, err := copyTables(tables); err != nil {
		return err
	}
	copied, err := copyState()
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil || !slices.Equal(copied, compiled) || c.open.Err() != nil {
		return errors.Join(err, errInUse)
	}
	c.variables.Store(to)
	maps.DeleteFunc(c.libraries, func(prefix string, _ int) bool {
		return !slices.ContainsFunc(slices.Collect(maps.Values(c.graphs)), func(m *member) bool { return m.library == prefix })
	})
	c.seeds, c.waste, c.retryAt = seeds, 0, tableBytes // large tables make moves rarer
	return nil
}

// copyEngineLocked returns an engine with the graphs that are in the context,
// and the nodes that declare its variables.
func (c *Context) copyEngineLocked() (*engine.Engine, error) {
	def, err := c.Engine().Graph().Export()
	if err != nil {
		return nil, err
	}
	live, declarations := map[string]bool{}, map[string]bool{}
	for _, m := range c.graphs {
		live[m.prefix], live[m.library] = true, true
	}
	for _, v := range c.Variables() {
		declarations[v.Node] = true
	}
	def.Node = slices.DeleteFunc(def.Node, func(node *tfpb.NodeDef) bool {
		if live[upTo(strings.TrimPrefix(node.Name, addedScope), "/")] {
			return false
		}
		if graphdef.IsVariable(node.Op) { // it may outlast the graph that declared it
			node.Input = nil
			delete(node.Attr, "_class")
		}
		return !declarations[node.Name]
	})
	if library := def.Library; library != nil {
		library.Function = slices.DeleteFunc(library.Function, func(f *tfpb.FunctionDef) bool {
			return !live[upTo(f.Signature.Name, "_")]
		})
		library.Gradient = slices.DeleteFunc(library.Gradient, func(g *tfpb.FunctionDefLibrary_GradientDef) bool {
			return !live[upTo(g.GradientFunc, "_")]
		})
	}
	return newEngine(def, c.config.Config)
}

// upTo returns a name's start, with its first separator.
func upTo(name, separator string) string { return name[:strings.Index(name, separator)+1] }

// copyVariables returns those that have values. Both engines then share each
// buffer until one writes to it.
func copyVariables(from, to *variables.Set) ([]*variables.Variable, error) {
	ctx := context.Background()
	vars, _, err := from.Split(ctx)
	if err != nil {
		return nil, err
	}
	values, err := from.GetAll(ctx, vars)
	if err != nil {
		return nil, err
	}
	defer native.CloseAll(values)
	return vars, to.PutAll(ctx, lists.Map(vars, func(v *variables.Variable) *variables.Variable { return to.Lookup(v.Name) }), values)
}
