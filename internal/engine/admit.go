package engine

import (
	"context"

	"github.com/tensorbridge/tensorbridge/internal/sched"
)

// removed returns a context that ends when the call's graph is removed from its context.
func (c *Call) removed() context.Context {
	if c.member == nil {
		return context.Background()
	}
	return c.member.Removed()
}

// Closing returns a channel that is closed when the call must stop waiting. A
// member outlives its engine, which closes when the context moves.
func (c *Call) Closing() <-chan struct{} {
	if c.member != nil {
		return c.member.Removed().Done()
	}
	return c.engine.closing
}

// admit takes the call's places, in order: the engine's users, the user's limit,
// a core if the call is long, and the lane. Whatever it returns, dismiss undoes it.
func (c *Call) admit() (err error) {
	e, r := c.engine, c.route
	if err := e.Enter(); err != nil {
		return err
	}
	closing, hasWaited := c.Closing(), false
	if limit := e.config.Limit; limit != nil && c.isUsers {
		hasWaited = limit.Full()
		if err := limit.Enter(c.ctx, closing); err != nil {
			e.Leave()
			return err
		}
		c.limit = limit
	}
	var turn *sched.Turn
	class := r.timings.Class(c.inputBytes, c.largestCount)
	if r.lane.Cores != nil && c.isUsers && class.Estimate().IsLong() {
		if turn, err = r.lane.Cores.Enter(c.ctx, closing, class, hasWaited); err != nil {
			e.Leave()
			return err
		}
	}
	if err := r.lane.Enter(c.ctx, closing); err != nil {
		turn.Leave()
		e.Leave()
		return err
	}
	c.run = run{engine: e, route: r, class: class, turn: turn, forcePool: c.flags.ForcePool, isRewrite: c.isRewrite}
	return nil
}

// dismiss undoes admit, apart from what a run or a view has taken over.
func (c *Call) dismiss() {
	c.finishFrame()
	if c.limit != nil {
		c.limit.Leave()
	}
	if c.run.engine != nil {
		c.run.turn.Leave() // if it never ran
		c.run.leave()
	}
}

func (c *Call) finishFrame() {
	if c.run.frame != nil && c.view == nil {
		c.run.frame.Finish()
	}
}
