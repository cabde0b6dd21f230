package tf

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// membership is a graph's stay in a context.
type membership struct {
	home   *GraphContext
	calls  sync.RWMutex // each call holds it for reading
	ended  context.Context
	cancel context.CancelFunc
	gone   <-chan struct{} // ended's

	abandoned atomic.Int64 // runs that have outlived their calls

	mu       sync.Mutex
	prepared map[string]*Signature // one for each route
}

// forwarding leads from a member's Signature to its equal on the context's
// present engine.
type forwarding struct {
	targets []string
	latest  atomic.Pointer[Signature]
}

func newMembership(c *GraphContext) *membership {
	m := &membership{home: c, prepared: map[string]*Signature{}}
	m.ended, m.cancel = context.WithCancel(c.open)
	m.gone = m.ended.Done()
	return m
}

// adopt makes a new Signature the member's.
func (m *membership) adopt(s *Signature, targets []string) {
	s.member, s.forwarding = m, &forwarding{targets: targets}
	s.forwarding.latest.Store(s)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.prepared[fmt.Sprintf("%q %q %q", endpointsOf(s.inputs), endpointsOf(s.outputs), targets)] = s
}

func (m *membership) preparedRuns() []*Signature {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.prepared))
}

// movedTo returns a member's Signature as it is on another engine, which the caller has entered.
func (s *Signature) movedTo(e *engine) (_ *Signature, err error) {
	moved := *s
	moved.engine = e
	moved.route, err = e.route(endpointsOf(s.inputs), endpointsOf(s.outputs), s.forwarding.targets)
	return &moved, err
}

// followMove puts the call on the engine of the context, which it is visiting.
func (c *call) followMove() error {
	e, latest := c.member.home.engine, c.forwarding.latest.Load()
	if latest.engine != e {
		err := e.enter()
		if err != nil {
			return err
		}
		defer e.leave()
		if latest, err = c.movedTo(e); err != nil {
			return err
		}
		c.forwarding.latest.Store(latest)
	}
	c.Signature = latest
	return nil
}

// end refuses new calls, cancels those that wait, and returns when all have left.
func (m *membership) end() {
	m.cancel()
	m.calls.Lock() // for good
}

// countAbandoned also takes the nil membership of a call outside a context.
func (m *membership) countAbandoned(n int64) {
	abandonedRuns.Add(n)
	if m != nil {
		m.abandoned.Add(n)
	}
}

func (c *call) takeTurnAsMember() error {
	m := c.member
	if !m.calls.TryRLock() {
		return ErrClosed
	}
	defer m.calls.RUnlock()
	if err := m.home.visit(c.ctx); err != nil {
		return err
	}
	defer m.home.leave()
	if err := c.followMove(); err != nil {
		return err
	}
	if !c.route.waits {
		return c.takeTurn()
	}
	given := c.ctx
	ctx, cancel := context.WithCancel(given)
	defer cancel()
	defer context.AfterFunc(m.ended, cancel)()
	c.ctx = ctx
	err := c.takeTurn()
	c.ctx = given
	if err != nil && m.ended.Err() != nil {
		return ErrClosed
	}
	return err
}
