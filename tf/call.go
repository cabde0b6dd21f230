package tf

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// call is the state of one call, on the one path that every call takes: check,
// wait for a turn, feed, run, fetch.
type call struct {
	*Signature
	ctx     context.Context
	viewing bool

	given        []*tensor.Tensor // by input
	destinations []*tensor.Tensor // by output; nil asks for a new tensor
	results      []*tensor.Tensor // by output; nil where a destination was filled
	foreign      []*storage.Array // acquired until the call ends
	elements     int              // in all the inputs
	filling      bool             // some output has a destination

	limit    *gate // the user's cap, which our own calls pass by
	admitted bool  // it has entered the engine and the lane
	frame    *cbridge.Frame
	view     *storage.Buffer // owns the frame, while results point into it
	info     CallInfo
}

var calls = sync.Pool{New: func() any { return new(call) }}

func (s *Signature) newCall(ctx context.Context) *call {
	c := calls.Get().(*call)
	s = s.orZero()
	c.Signature, c.ctx = s, ctx
	c.given = slices.Grow(c.given, len(s.inputs))[:len(s.inputs)]
	c.destinations = slices.Grow(c.destinations, len(s.outputs))[:len(s.outputs)]
	c.results = slices.Grow(c.results, len(s.outputs))[:len(s.outputs)]
	return c
}

// end lets go of the inputs. It comes after the call has left the engine,
// because a release callback may do anything, even close the model.
func (c *call) end() {
	if c.view != nil {
		c.view.Revoke()
	}
	for _, a := range c.foreign {
		a.Release()
	}
	*c = call{given: emptied(c.given), destinations: emptied(c.destinations), results: emptied(c.results), foreign: emptied(c.foreign)}
	calls.Put(c)
}

func emptied[T any](s []T) []T {
	clear(s)
	return s[:0]
}

// attempt makes the call, unless gathering its arguments failed.
func (c *call) attempt(err error) error {
	if err == nil {
		err = c.checkArguments()
	}
	switch {
	case err != nil:
		return err
	case c.member != nil:
		return c.takeTurnAsMember()
	}
	return c.takeTurn()
}

// callUnobserved makes a call for our own purposes. out receives new tensors.
func (s *Signature) callUnobserved(ctx context.Context, in, out []*tensor.Tensor) error {
	if ctx == nil {
		return errNilContext
	}
	c := s.newCall(ctx)
	defer c.end()
	copy(c.given, in)
	if err := c.attempt(nil); err != nil {
		return err
	}
	copy(out, c.results)
	return nil
}

// do is attempt for a user's call: it names the call in errors and tells the observer.
func (c *call) do(err error) error {
	if c.engine == nil {
		return errors.New("tf: call: nil signature")
	}
	if c.ctx == nil {
		return fmt.Errorf("tf: call %s: nil context", c.key)
	}
	c.limit = c.engine.limit
	if err = c.attempt(err); err != nil {
		err = fmt.Errorf("tf: call %s: %w", c.key, err)
	}
	if observe := c.engine.options.observer; observe != nil {
		c.info.Signature, c.info.Err = c.key, err
		observe(c.ctx, c.info)
	}
	return err
}

func (c *call) takeTurn() error {
	if c.ctx.Err() != nil {
		return contextError(c.ctx)
	}
	e := c.engine
	observed := e.options.observer != nil
	if observed {
		c.info.Waiting = -clock()
	}
	err := c.admit()
	if observed {
		now := clock()
		c.info.Waiting += now
		if err == nil {
			defer func() { c.info.Running = clock() - now }()
		}
	}
	if err != nil {
		return err
	}
	defer c.dismiss()
	c.frame = cbridge.NewFrame(&c.route.plan)
	if err := c.feed(); err != nil {
		return err
	}
	if c.route.waits {
		err = c.runWaiting()
	} else {
		err = c.runQuick()
	}
	if err != nil {
		return c.runError(err)
	}
	return c.fetch()
}

func (c *call) admit() error {
	e := c.engine
	if err := e.enter(); err != nil {
		return err
	}
	var err error
	var closing <-chan struct{} = e.closing
	if c.member != nil {
		closing = c.member.gone
	}
	if c.limit != nil {
		err = c.limit.enter(c.ctx, closing)
	}
	if err == nil {
		if err = c.route.lane.enter(c.ctx, closing); err != nil && c.limit != nil {
			c.limit.leave()
		}
	}
	if c.admitted = err == nil; !c.admitted {
		e.leave()
	}
	return err
}

// dismiss undoes admit, apart from what an abandoned run or a view has taken over.
func (c *call) dismiss() {
	e := c.engine
	if c.frame != nil && c.view == nil {
		c.frame.Finish()
	}
	if c.limit != nil {
		c.limit.leave()
	}
	if c.admitted {
		c.route.lane.leave()
		e.leave()
	}
}

func (c *call) namedResults(out Tensors) Tensors {
	const smallMap = 8 // what a map holds before it must grow
	if out == nil || len(c.results) > smallMap {
		out = make(Tensors, len(c.results))
	}
	for i, result := range c.results {
		out[c.outputs[i].Name] = result
	}
	return out
}

// acquire keeps a tensor's memory alive until the call ends.
func (c *call) acquire(t *tensor.Tensor) error {
	a := (*storage.Array)(t)
	if err := a.AcquireAny(); err != nil {
		return err
	}
	if a.Layout().Buffer != nil {
		c.foreign = append(c.foreign, a)
	}
	return nil
}
