package tf

import (
	"context"
	"sync"
)

// membership is a graph's stay in a context, whose engine outlasts it.
type membership struct {
	calls  sync.RWMutex // each call holds it for reading
	ended  context.Context
	cancel context.CancelFunc
}

func newMembership() *membership {
	m := new(membership)
	m.ended, m.cancel = context.WithCancel(context.Background())
	return m
}

// end refuses new calls, cancels those that wait, and returns when all have left.
func (m *membership) end() {
	m.cancel()
	m.calls.Lock() // for good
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
