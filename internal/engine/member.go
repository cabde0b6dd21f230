package engine

import (
	"context"
	"sync/atomic"

	"github.com/tensorbridge/tensorbridge/internal/errs"
)

// Member is a graph in a context, which can remove it or move it to another Engine.
type Member interface {
	// Enter returns the Engine that holds the graph, and keeps it there until Leave.
	Enter(ctx context.Context) (*Engine, error)
	Leave()
	// Removed returns a context that ends when the graph is removed.
	Removed() context.Context
}

// Follow has a call that was just prepared run wherever its member's graph is.
func (p *Prepared) Follow(member Member) {
	p.member, p.latest = member, new(atomic.Pointer[Prepared])
	p.latest.Store(p)
}

// runAsMember makes the call on the member's present engine, and ends it if the member is removed.
func (c *Call) runAsMember() error {
	e, err := c.member.Enter(c.ctx)
	if err != nil {
		return err
	}
	defer c.member.Leave()
	if err := c.follow(e); err != nil {
		return err
	}
	if !c.route.waits {
		return c.runChecked()
	}
	given, removed := c.ctx, c.member.Removed()
	ctx, cancel := context.WithCancel(given)
	defer cancel()
	defer context.AfterFunc(removed, cancel)()
	c.ctx = ctx
	err = c.runChecked()
	c.ctx = given
	if err != nil && removed.Err() != nil {
		return errs.ErrModelClosed
	}
	return err
}

// follow replaces the call's Prepared with its equal on e.
func (c *Call) follow(e *Engine) error {
	if latest := c.latest.Load(); latest.engine == e {
		c.Prepared = latest
		return nil
	}
	if err := e.Enter(); err != nil {
		return err
	}
	defer e.Leave()
	r, err := e.route(c.route.path)
	if err != nil {
		return err
	}
	moved := *c.Prepared
	moved.engine, moved.route = e, r
	c.latest.Store(&moved)
	c.Prepared = &moved
	return nil
}
