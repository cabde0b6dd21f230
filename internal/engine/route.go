package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/interrupt"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/sched"
)

// path is one way through a graph. Its lists are sorted, because TensorFlow compiles
// and keeps a graph for each order that it is given.
type path struct {
	feeds, fetches []graphdef.Endpoint
	targets        []string
}

// pathOf also tells each port its slot in the path.
func pathOf(inputs, outputs Ports, targets []string) path {
	return path{inputs.assignSlots(), outputs.assignSlots(), slices.Compact(slices.Sorted(slices.Values(targets)))}
}

func (p path) key() string { return fmt.Sprintf("%q %q %q", p.feeds, p.fetches, p.targets) }

// needed returns the nodes that a run of the path has.
func (p path) needed(index *graphdef.Index) map[string]graphdef.Node {
	roots := slices.Clone(p.targets)
	for _, fetch := range p.fetches {
		if !slices.Contains(p.feeds, fetch) {
			roots = append(roots, fetch.Node)
		}
	}
	return index.Needed(roots, p.feeds)
}

// route is a path, and what is known about running it. Calls that differ only in
// names or options share one, so preparing a call again adds nothing to the graph.
type route struct {
	path
	graphdef.Traits
	plan       *cbridge.Plan // its last input is the interrupt's, if there are interrupts
	barePlan   *cbridge.Plan // the same without interrupts, if there are any
	lane       *sched.Lane
	interrupts *interrupt.Set // nil for graphs that always finish
	waits      bool
	summed     map[graphdef.Endpoint]bool // the feeds that could reach AddN or ZerosLike
	timings    sched.Timings
	spares     *cbridge.Spares

	iterators   []string // the nodes that name its iterators
	supplyCheck *supplyCheck
	late        *lateRuns

	findElementwise sync.Once
	elementwise     []bool // by feed: it reaches only elementwise ops
}

// mayShareIterator reports whether other could take from an iterator that r names.
func (r *route) mayShareIterator(other *route) bool {
	if !slices.ContainsFunc(other.Takes, func(t graphdef.Take) bool { return t.FromIterator }) {
		return false
	}
	return len(r.iterators) == 0 || len(other.iterators) == 0 ||
		slices.ContainsFunc(r.iterators, func(name string) bool { return slices.Contains(other.iterators, name) })
}

// waitLane is a lane for graphs that loop or block, with the means to stop them.
type waitLane struct {
	lane       *sched.Lane
	interrupts *interrupt.Set
}

func (e *Engine) allRoutes() []*route {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Collect(maps.Values(e.routes))
}

// Routes counts the distinct runs that have been prepared.
func (e *Engine) Routes() int { return len(e.allRoutes()) }

// route returns the route for a path. The caller has entered the engine.
func (e *Engine) route(p path) (*route, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.routeLocked(p)
}

func (e *Engine) routeLocked(p path) (*route, error) {
	key := p.key()
	if r, ok := e.routes[key]; ok {
		return r, nil
	}
	r, err := e.newRouteLocked(p)
	if err != nil {
		return nil, err
	}
	e.routes[key] = r
	e.session.Own(r.spares)
	if len(r.Takes) > 0 {
		e.session.Own(r.late)
	}
	return r, nil
}

func (e *Engine) newRouteLocked(p path) (_ *route, err error) {
	graph, added := e.Graph(), graphdef.NewNodes(graphdef.Host)
	feeds, fetches := lists.Map(p.feeds, graphdef.Endpoint.String), lists.Map(p.fetches, graphdef.Endpoint.String)
	for i, fetch := range p.fetches {
		if slices.Contains(p.feeds, fetch) { // TensorFlow refuses to fetch what is fed
			fetches[i] = added.Add("Identity", nil, fetches[i])
		}
	}
	needed, targets := p.needed(graph.Index), p.targets
	r := &route{path: p, lane: e.lanes.Quick, spares: new(cbridge.Spares), late: new(lateRuns)}
	if r.inspect(graph.Index, needed); r.Unregistered != "" {
		return nil, graphdef.Unregistered(r.Unregistered)
	}
	if err := graph.Add(added.List...); err != nil {
		return nil, err
	}
	switch {
	case r.Waits():
		if err := e.joinWaitLaneLocked(r); err != nil {
			return nil, err
		}
		if r.barePlan, err = graph.Plan(feeds, fetches, targets); err != nil {
			return nil, err
		}
		r.barePlan.MayBlock = len(r.Blockers) > 0
		// Several loops can take a whole pool. A worker's is not ours to size, and
		// branches that hold threads could fill it.
		branch, err := r.interrupts.AddBranch(graph, fetches, targets, r.HeldThreads > 1 && !r.Unstoppable && !e.Remote())
		if err != nil {
			return nil, err
		}
		feeds, targets = append(feeds, r.interrupts.Feed()), slices.Concat(targets, branch)
	case e.Remote():
		// The network can hold up any remote run. With a lane of their own, those
		// that are stuck on one silent worker keep out no others.
		r.waits, r.lane = true, sched.NewLane(e.lanes.WaitLaneSize)
	}
	if len(r.Takes) > 0 {
		if r.supplyCheck, err = e.newSupplyCheckLocked(needed, p.feeds); err != nil {
			return nil, err
		}
	}
	if r.plan, err = graph.Plan(feeds, fetches, targets); err != nil {
		return nil, err
	}
	r.plan.MayBlock = len(r.Blockers) > 0
	return r, nil
}

// inspect learns what the needed nodes could do.
func (r *route) inspect(index *graphdef.Index, needed map[string]graphdef.Node) {
	r.Traits = graphdef.TraitsOf(needed)
	if r.SumsVariants {
		r.summed = index.SummedFeeds(needed, r.feeds)
	}
	for name, node := range needed {
		if strings.Contains(node.Op, "Iterator") && len(node.Inputs) == 0 {
			r.iterators = append(r.iterators, name)
		}
	}
}

func (e *Engine) joinWaitLaneLocked(r *route) error {
	key := fmt.Sprint(r.Unstoppable, r.Blockers)
	if e.waitLanes[key] == nil {
		// One batch can fill while the last runs.
		lane := sched.NewLane(max(e.lanes.WaitLaneSize, min(2*r.BatchSize, native.MaxThreads)))
		if len(r.Blockers) == 0 && !e.Remote() {
			lane.Cores = sched.NewCores(e.lanes.Cores)
		}
		interrupts, err := interrupt.New(e.session, lane.Size(), e.Remote())
		if err != nil {
			return err
		}
		e.waitLanes[key] = &waitLane{lane, interrupts}
	}
	r.waits, r.lane, r.interrupts = true, e.waitLanes[key].lane, e.waitLanes[key].interrupts
	return nil
}
