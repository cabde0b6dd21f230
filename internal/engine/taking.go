package engine

import (
	"context"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/sched"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// A run that may have taken an element is never stopped by its caller's context.
// The call waits a little longer for its result. If that is not enough, the run
// goes on, and the next call of its route with equal inputs gets the result. A call
// that is waiting for an element already gets it too, and leaves its own run in its place.

const (
	// takeGrace is how long a call outstays its context for a run that may be blocked.
	takeGrace = 50 * time.Millisecond
	// suppliedGrace is the same for a run whose elements were there when it started.
	suppliedGrace = time.Second
)

// lateRun is a run that has taken elements, or may yet, for a caller who has left.
type lateRun struct {
	*background
	inputs    []*tensor.Tensor // copies; a kept input stands for itself
	stop      context.CancelFunc
	abandoned bool // it gives back its own places when it ends
}

// lateRuns holds a route's late runs, oldest first.
type lateRuns struct {
	sched.Late[*lateRun]
	possible atomic.Bool // some call has started a run that it could leave
}

func (c *Call) executeTaking() error {
	release := func() {}
	if c.route.supplyCheck != nil {
		var err error
		if release, err = c.awaitElements(); err != nil {
			return err
		}
	}
	defer release()
	// The inputs of a run that takes are always copied, so any call can leave one.
	if !c.leavesEarly && !c.route.late.possible.Load() {
		return c.run.execute(c.removed())
	}
	c.route.late.possible.Store(true)
	stop, cancel := context.WithCancel(c.removed())
	return c.awaitTaken(&lateRun{background: c.run.start(stop), stop: cancel})
}

// awaitTaken waits for a run that the call started or adopted.
func (c *Call) awaitTaken(r *lateRun) error {
	if c.awaitLateResult(r) && c.keepForNextCall(r, true) {
		return errStartOver
	}
	reason := r.await(c.ctx, c.engine.closing)
	if reason != nil && !c.engine.Closed() {
		grace := takeGrace
		if c.route.supplyCheck != nil {
			grace = suppliedGrace
		}
		longer, cancel := context.WithTimeout(context.Background(), grace)
		defer cancel()
		if r.await(longer, c.engine.closing) == nil {
			reason = nil
		}
	}
	if reason != nil && c.keepForNextCall(r, c.engine.Closed()) {
		return reason
	}
	<-r.done
	r.stop()
	return r.err
}

// awaitLateResult reports whether another run has a result for the call before
// its own has ended, and before the call must leave.
func (c *Call) awaitLateResult(own *lateRun) bool {
	for !own.ended() {
		found, changed := c.route.late.Watch(c.couldAdopt)
		if found {
			return true
		}
		select {
		case <-changed:
		case <-own.done:
		case <-c.ctx.Done():
			return false
		case <-c.engine.closing:
			return false
		}
	}
	return false
}

// keepForNextCall fails if too many results are unclaimed, unless it is forced.
// Then the caller must wait for its own.
func (c *Call) keepForNextCall(r *lateRun, force bool) bool {
	late, limit := c.route.late, c.route.lane.Size()
	if r.abandoned {
		c.run.frame = nil
		late.PutBack(r)
		return true
	}
	if force {
		limit = math.MaxInt
	}
	return late.Add(limit, func() *lateRun {
		r.inputs = lists.Map(c.In, func(t *tensor.Tensor) *tensor.Tensor {
			if clone, err := t.Clone(); err == nil {
				return clone
			}
			return t
		})
		r.abandoned, c.run = true, run{}
		r.abandon(late.Notify)
		return r
	})
}

func (r *lateRun) ended() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// couldAdopt is a [sched.Match] for the runs that had the call's inputs.
func (c *Call) couldAdopt(r *lateRun) (fits, hasResult bool) {
	same := func(a, b *tensor.Tensor) bool { return a == b || native.KeptOf(a) == nil && tensor.Equal(a, b) }
	return slices.EqualFunc(r.inputs, c.In, same), r.ended() && r.err == nil
}

// adoptLateRun gives the call the result of an earlier one's run, if there is one for it.
func (c *Call) adoptLateRun() (adopted bool, err error) {
	if err := c.engine.Enter(); err != nil {
		return true, err
	}
	defer c.engine.Leave()
	r := c.route.late.Adopt(c.couldAdopt)
	if r == nil {
		return false, nil
	}
	c.run.frame = r.frame
	defer c.finishFrame()
	if err := c.awaitTaken(r); err != nil {
		return true, c.explain(err)
	}
	return true, c.fetch()
}

// Delete stops the runs, and frees their results.
func (l *lateRuns) Delete() {
	runs := l.AdoptAll()
	for _, r := range runs {
		r.stop()
	}
	for _, r := range runs {
		<-r.done
		r.frame.Finish()
	}
}

// dropLateRuns frees the late runs of the routes that match.
func (e *Engine) dropLateRuns(match func(*route) bool) {
	for _, r := range e.allRoutes() {
		if len(r.Takes) > 0 && match(r) {
			r.late.Delete()
		}
	}
}
