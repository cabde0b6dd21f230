package engine

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/sched"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// path is one way through a graph.
type path struct {
	feeds, fetches []graphdef.Endpoint
	targets        []string
}

// route is a path, and what is known about running it. Calls that differ only in
// names or options share one, so preparing a call again adds nothing to the graph.
type route struct {
	path
	graphdef.Traits
	plan       *cbridge.Plan // its last input is the interrupt's, if there are interrupts
	lane       *sched.Lane
	interrupts *interrupts // nil for graphs that always finish
	waits      bool
	summed     map[graphdef.Endpoint]bool // the feeds that could reach AddN or ZerosLike
	timings    sched.Timings
	spares     *cbridge.Spares
}

// waitLane is a lane for graphs that loop or block, with the means to stop them.
type waitLane struct {
	lane       *sched.Lane
	interrupts *interrupts
}

// route returns the route for a path. The caller has entered the engine.
func (e *Engine) route(p path) (*route, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	key := fmt.Sprintf("%q %q %q", p.feeds, p.fetches, p.targets)
	if r, ok := e.routes[key]; ok {
		return r, nil
	}
	r, err := e.newRouteLocked(p)
	if err != nil {
		return nil, err
	}
	e.routes[key] = r
	e.session.Own(r.spares)
	return r, nil
}

func (e *Engine) newRouteLocked(p path) (_ *route, err error) {
	graph, added := e.Graph(), graphdef.NewNodes("")
	feeds, fetches := lists.Map(p.feeds, graphdef.Endpoint.String), lists.Map(p.fetches, graphdef.Endpoint.String)
	roots, targets := slices.Clone(p.targets), p.targets
	for i, fetch := range p.fetches {
		if slices.Contains(p.feeds, fetch) { // TensorFlow refuses to fetch what is fed
			fetches[i] = added.Add("Identity", nil, fetches[i])
		} else {
			roots = append(roots, fetch.Node)
		}
	}
	needed := graph.Index.Needed(roots, p.feeds)
	r := &route{path: p, Traits: graphdef.TraitsOf(needed), lane: e.lanes.quick, spares: new(cbridge.Spares)}
	if r.Unregistered != "" {
		return nil, graphdef.Unregistered(r.Unregistered)
	}
	if r.SumsVariants {
		r.summed = summedFeeds(graph.Index, needed, p.feeds)
	}
	if err := graph.Add(added.List...); err != nil {
		return nil, err
	}
	switch {
	case r.Waits():
		if err := e.joinWaitLaneLocked(r); err != nil {
			return nil, err
		}
		// Several loops can take a whole pool. A worker's is not ours to size, and
		// branches that hold threads could fill it.
		branch, err := r.interrupts.addBranch(graph, fetches, targets, r.LoopThreads > 1 && !r.Unstoppable && !e.Remote())
		if err != nil {
			return nil, err
		}
		feeds, targets = append(feeds, r.interrupts.fed), slices.Concat(targets, branch)
	case e.Remote():
		// The network can hold up any remote run. With a lane of their own, those
		// that are stuck on one silent worker keep out no others.
		r.waits, r.lane = true, sched.NewLane(e.lanes.waitLaneSize)
	}
	if r.plan, err = graph.Plan(feeds, fetches, targets); err != nil {
		return nil, err
	}
	r.plan.MayBlock = len(r.Blockers) > 0
	return r, nil
}

func (e *Engine) joinWaitLaneLocked(r *route) error {
	key := fmt.Sprint(r.Unstoppable, r.Blockers)
	if e.waitLanes[key] == nil {
		interrupts, err := newInterrupts(e)
		if err != nil {
			return err
		}
		e.waitLanes[key] = &waitLane{sched.NewLane(e.lanes.waitLaneSize), interrupts}
	}
	r.waits, r.lane, r.interrupts = true, e.waitLanes[key].lane, e.waitLanes[key].interrupts
	return nil
}

// summedFeeds finds the feeds that a run could pass to AddN or ZerosLike. A
// function that has one of those counts for all its arguments.
func summedFeeds(index *graphdef.Index, needed map[string]graphdef.Node, feeds []graphdef.Endpoint) map[graphdef.Endpoint]bool {
	var sums []string
	for name, node := range needed {
		if node.Traits.SumsVariants {
			sums = append(sums, name)
		}
	}
	summed := map[graphdef.Endpoint]bool{}
	for _, node := range index.Needed(sums, feeds) {
		for _, input := range node.Inputs {
			summed[input] = true
		}
	}
	return summed
}

// refusedRun names a pool that does not exist. TensorFlow finds that out after
// it has optimized the graph and made its kernels, and before it runs any.
var refusedRun = native.RunOptions(&tfpb.RunOptions{InterOpThreadPool: math.MaxInt32})

// compile does the slow part of a route's first call, and runs none of its ops.
func (e *Engine) compile(ctx context.Context, r *route) error {
	if e.Remote() { // a worker ignores the pool, and would run the graph
		return nil
	}
	if err := e.Enter(); err != nil {
		return err
	}
	defer e.Leave()
	if err := r.lane.Enter(ctx, e.closing); err != nil {
		return err
	}
	defer r.lane.Leave()
	frame := cbridge.NewFrame(r.plan)
	defer frame.Finish()
	anything := native.FeedOf(tensor.Scalar(false))
	for i := range r.feeds {
		if _, err := frame.Copy(i, &anything, false); err != nil {
			return err
		}
	}
	_ = e.runInterruptibly(ctx, r, frame, refusedRun) // always fails
	return nil
}

// CompileAsIn compiles every run that old has prepared and whose nodes e has.
// The caller has entered e.
func (e *Engine) CompileAsIn(ctx context.Context, old *Engine) error {
	old.mu.Lock()
	prepared := slices.Collect(maps.Values(old.routes))
	old.mu.Unlock()
	// All are prepared before any is compiled, so TensorFlow extends its graph only once.
	var routes []*route
	for _, r := range prepared {
		if !e.hasNodesOf(r.path) {
			continue
		}
		moved, err := e.route(r.path)
		if err != nil {
			return err
		}
		routes = append(routes, moved)
	}
	if _, err := e.Place(); err != nil {
		return err
	}
	for _, r := range routes {
		if err := e.compile(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) hasNodesOf(p path) bool {
	_, tensorErr := e.Graph().Outputs(slices.Concat(p.feeds, p.fetches)...)
	_, targetErr := e.Graph().Operations(p.targets...)
	return tensorErr == nil && targetErr == nil
}
