package tf

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// A session frees no node or compiled run of a removed graph, and each addition
// costs in proportion to all that it holds. So once removed graphs outweigh the
// others, a context moves those others and its variables to a new engine.

const (
	// graphOverhead is added to a GraphDef's size to give a graph's weight.
	graphOverhead = 64 << 10
	// leastWaste spreads the cost of a move over several small graphs.
	leastWaste = 16 * graphOverhead
	// movePatience is how long new calls are held up for the running ones to end.
	movePatience = 50 * time.Millisecond
)

var errCannotMove = errors.New("the context is in use")

// canMove reports whether all of a graph's state is in its variables and static tables.
func canMove(def *tfpb.GraphDef) bool {
	tables := staticTablesOf(def) // those in functions are out of our nodes' reach
	return allNodes(def, func(node *tfpb.NodeDef) bool {
		if node.Op == staticTable {
			return slices.Contains(tables, node)
		}
		return isVariable(node.Op) || node.Op == "LookupTableImportV2" || forgets(node) || isUnseeded(node)
	})
}

// isUnseeded picks the random ops whose numbers nobody can expect.
func isUnseeded(node *tfpb.NodeDef) bool {
	info, ok := lookupOp(node.Op)
	isZero := func(name string) bool { return node.Attr[name].GetI() == 0 && node.Attr[name].GetPlaceholder() == "" }
	return ok && attrDef(info.def, "seed2") != nil && attrDef(info.def, "shared_name") == nil && isZero("seed") && isZero("seed2")
}

// shedWaste moves the context if that is due and possible. The caller holds
// c.changing and has entered c.engine, which may be another afterwards.
func (c *GraphContext) shedWaste() {
	weight := 0
	for _, joined := range c.graphs {
		if !joined.movable {
			return
		}
		weight += joined.weight
	}
	// A variant can point into its session.
	opaque := func(v *variable) bool { return v.DType == tensor.Variant || v.DType == tensor.Resource }
	if c.waste < max(weight, leastWaste) || c.engine.remote() || slices.ContainsFunc(c.variables.sorted(), opaque) {
		return
	}
	c.waste = 0
	_ = c.move() // a failure changes nothing, and as much waste again brings another try
}

func (c *GraphContext) move() error {
	old := c.engine
	def, err := c.exportLive()
	if err != nil {
		return err
	}
	next, err := newEngine(def, old.options, true)
	if err != nil {
		return err
	}
	next.limit = old.limit
	_ = next.enter() // nobody else can have closed it
	unused := next
	if err = c.moveTo(next); err == nil {
		unused = old
	}
	unused.leave()
	return errors.Join(err, unused.close())
}

// moveTo does all that is slow before it holds up any call.
func (c *GraphContext) moveTo(next *engine) error {
	tables, err := c.prepareTableCopies(next)
	if err == nil {
		err = c.compileOn(next)
	}
	if err == nil {
		tables, err = c.copyTables(tables)
	}
	if err != nil {
		return err
	}
	rehearsed, err := c.copyVariables(next)
	if err != nil {
		return err
	}
	resume := make(chan struct{})
	c.paused.Store(&resume)
	defer close(resume)
	defer c.paused.Store(nil)
	// Abandoned runs are users of the engine, as is this Add.
	for deadline := time.Now().Add(movePatience); c.visitors.Load() > 0 || c.engine.users.Load() != 1; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			return errCannotMove
		}
	}
	if _, err := c.copyTables(tables); err != nil {
		return err
	}
	copied, err := c.copyVariables(next)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil || !slices.Equal(copied, rehearsed) || c.open.Err() != nil {
		return errors.Join(err, errCannotMove)
	}
	c.engine, c.variables.engine = next, next
	for _, v := range c.variables.sorted() {
		v.getter.Store(nil)
		v.setter.Store(nil)
	}
	clear(c.removed)
	return nil
}

// exportLive returns the graphs that are in the context, and the nodes that reach its variables.
func (c *GraphContext) exportLive() ([]byte, error) {
	exported, err := c.engine.graph.Export()
	def := new(tfpb.GraphDef)
	if err == nil {
		err = proto.Unmarshal(exported, def)
	}
	if err != nil {
		return nil, err
	}
	prefixes, libraries, ofVariables := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, joined := range c.graphs {
		prefixes[joined.prefix], libraries[joined.library] = true, true
	}
	for _, v := range c.variables.sorted() {
		ofVariables[v.node] = true
		for _, node := range v.accessorNodes() {
			ofVariables[node.Name] = true
		}
	}
	def.Node = slices.DeleteFunc(def.Node, func(node *tfpb.NodeDef) bool {
		if prefixes[upTo(strings.TrimPrefix(node.Name, "tensorbridge/"), "/")] {
			return false
		}
		if isVariable(node.Op) { // it may outlast the graph that declared it
			node.Input = nil
			delete(node.Attr, "_class")
		}
		return !ofVariables[node.Name]
	})
	if library := def.Library; library != nil {
		library.Function = slices.DeleteFunc(library.Function, func(f *tfpb.FunctionDef) bool {
			return !libraries[upTo(f.Signature.Name, "_")]
		})
		library.Gradient = slices.DeleteFunc(library.Gradient, func(g *tfpb.FunctionDefLibrary_GradientDef) bool {
			return !libraries[upTo(g.GradientFunc, "_")]
		})
	}
	return proto.Marshal(def)
}

// upTo returns a name's start, with its first separator.
func upTo(name, separator string) string { return name[:strings.Index(name, separator)+1] }

// compileOn readies every run that the graphs have prepared.
func (c *GraphContext) compileOn(next *engine) error {
	// All are prepared before any is compiled, so TensorFlow extends its graph only once.
	var signatures []*Signature
	for _, joined := range c.graphs {
		for _, s := range joined.session.member.preparedRuns() {
			moved, err := s.movedTo(next)
			if err != nil {
				return err
			}
			signatures = append(signatures, moved)
		}
	}
	_, err := next.place()
	for _, s := range signatures {
		if err == nil {
			err = s.compile(c.open)
		}
	}
	return err
}

// copyVariables returns those that have values. Both engines then share each
// buffer until one writes to it.
func (c *GraphContext) copyVariables(to *engine) ([]*variable, error) {
	ctx := context.Background()
	vars, _, err := c.variables.split(ctx)
	if len(vars) == 0 {
		return nil, err
	}
	values, err := c.variables.fetch(ctx, vars, readNode, KeepOutputs())
	if err != nil {
		return nil, err
	}
	defer closeAll(values)
	assign, err := newVariableSet(to).prepareWrite(ctx, vars...)
	if err != nil {
		return nil, err
	}
	return vars, assign.callUnobserved(ctx, values, nil)
}

// visit keeps the context on its engine until leave. It waits out a move.
func (c *GraphContext) visit(ctx context.Context) error {
	switch {
	case !c.made():
		return errNoContext
	case ctx == nil:
		return errNilContext
	}
	for {
		c.visitors.Add(1)
		resume := c.paused.Load()
		if resume == nil {
			return nil
		}
		c.leave()
		select {
		case <-*resume:
		case <-ctx.Done():
			return contextError(ctx)
		}
	}
}

func (c *GraphContext) leave() { c.visitors.Add(-1) }
