package engine

import (
	"context"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/sched"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Stopping a run that takes from a queue can lose what it has just taken. So
// where the graph allows, such a call waits in Go until its elements are there,
// and starts only then. If its context ends first, it has taken nothing.

// supplyCheck asks whether a route's takes would have to wait.
type supplyCheck struct {
	supplies []graphdef.Supply
	probe    *Prepared   // fetches each supply's Size, then its Closed if it has one
	head     *sched.Gate // the calls of the route ask in turn
}

// newSupplyCheckLocked returns nil if the answer cannot be known beforehand.
func (e *Engine) newSupplyCheckLocked(needed map[string]graphdef.Node, feeds []graphdef.Endpoint) (_ *supplyCheck, err error) {
	nodes := graphdef.NewNodes("")
	s := &supplyCheck{supplies: e.Graph().Index.AddSupplies(nodes, needed, feeds), head: sched.NewGate(1, sched.Unlimited)}
	if len(s.supplies) == 0 {
		return nil, nil
	}
	if err := e.Graph().Add(nodes.List...); err != nil {
		return nil, err
	}
	var outputs Ports
	for _, supply := range s.supplies {
		outputs = append(outputs, Port{At: graphdef.Endpoint{Node: supply.Size}})
		if supply.Closed != "" {
			outputs = append(outputs, Port{At: graphdef.Endpoint{Node: supply.Closed}})
		}
	}
	s.probe, err = e.prepareLocked("supplies", nil, outputs, nil, Flags{})
	return s, err
}

// awaitElements waits until the call's takes would not have to, and claims their elements.
func (c *Call) awaitElements() (release func(), err error) {
	e, check := c.engine, c.route.supplyCheck
	e.waitingRuns.Add(1)
	defer e.waitingRuns.Add(-1)
	if err := check.head.Enter(c.ctx, e.closing); err != nil {
		return nil, err
	}
	defer check.head.Leave()
	wanted := map[string]int{}
	for _, supply := range check.supplies {
		wanted[supply.Name] += max(c.countOf(supply), 0)
	}
	// A run that ends wakes this at once. Polling finds what a loop, or another client, puts in.
	const firstPoll, lastPoll = 100 * time.Microsecond, 10 * time.Millisecond
	for poll := firstPoll; ; poll = min(2*poll, lastPoll) {
		if found, _ := c.route.late.Watch(c.couldAdopt); found {
			return nil, errStartOver
		}
		released, changed := e.claims.Snapshot(wanted)
		spare, exhausted, err := check.spareElements(c.ctx, wanted)
		if err != nil {
			return nil, err
		}
		if err := errs.OfContext(c.ctx); err != nil {
			return nil, err
		}
		if release := e.claims.Claim(wanted, spare, released); release != nil {
			if exhausted && !c.bare && !c.route.Loops && !e.Remote() {
				release()
				return nil, c.startOverBare()
			}
			return release, nil
		}
		select {
		case <-changed:
		case <-time.After(poll):
		case <-c.ctx.Done():
			return nil, errs.OfContext(c.ctx)
		}
	}
}

func (c *Call) countOf(supply graphdef.Supply) int {
	for i := range c.inputs {
		if supply.CountFeed != nil && c.inputs[i].At == *supply.CountFeed {
			count, _ := tensor.Values[int32](c.In[i]) // TensorFlow will say what is wrong with it
			return int(append(count, 0)[0])
		}
	}
	return supply.Count
}

// spareElements returns what each open supply holds beyond the wanted elements,
// and whether a closed one holds too few.
func (s *supplyCheck) spareElements(ctx context.Context, wanted map[string]int) (spare map[string]int, exhausted bool, err error) {
	answers, err := s.probe.Run(ctx)
	if err != nil {
		return nil, false, err
	}
	spare = map[string]int{}
	for _, supply := range s.supplies {
		size, _ := tensor.Values[int32](answers[0])
		if answers = answers[1:]; supply.Closed != "" {
			closed := tensor.Equal(answers[0], tensor.Scalar(true))
			if answers = answers[1:]; closed {
				exhausted = exhausted || int(size[0]) < wanted[supply.Name]
				continue
			}
		}
		needed := wanted[supply.Name] + supply.Reserve
		if supply.Capacity > 0 { // it can hold no more, so the rest must come during the run
			needed = min(needed, supply.Capacity)
		}
		spare[supply.Name] = int(size[0]) - needed
	}
	return spare, exhausted, nil
}
