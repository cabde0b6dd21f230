package tf

import (
	"context"
	"sync"
	"sync/atomic"
)

// membership is a graph's stay in a context, whose engine outlasts it.
type membership struct {
	calls  sync.RWMutex // each call holds it for reading
	ended  context.Context
	cancel context.CancelFunc
	gone   <-chan struct{} // ended's

	abandoned atomic.Int64 // runs that have outlived their calls
}

func newMembership(open context.Context) *membership {
	m := new(membership)
	m.ended, m.cancel = context.WithCancel(open)
	m.gone = m.ended.Done()
	return m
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
