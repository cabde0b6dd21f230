package engine

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/sched"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

// run is an admitted call's share of the engine. It is a value of its own because
// it can outlive the call.
type run struct {
	engine    *Engine // nil until it is admitted, and once it is handed on
	route     *route
	class     *sched.SizeClass
	turn      *sched.Turn // nil for a short one
	frame     *cbridge.Frame
	forcePool bool
	isRewrite bool
	bare      bool // its frame is for the route's barePlan
}

// leave gives back the run's places. The frame is the caller's to finish first.
func (r *run) leave() {
	r.route.lane.Leave()
	r.engine.Leave()
}

// execute runs the frame on this goroutine. When stop ends, it stops the run if it can.
func (r *run) execute(stop context.Context) error {
	defer r.turn.Leave()
	if r.route.waits {
		return r.executeWaiting(stop)
	}
	return r.executeQuick()
}

// maxInlineCalls keeps graphs with very many function calls off the caller's
// thread, where TensorFlow runs each on top of the last one's stack.
const maxInlineCalls = 500

// maxOnOneThread bounds the time that a run loses if a core comes free after it starts.
// Only rewrites are kept to one thread, since that changes the order of sums.
const maxOnOneThread = 10 * time.Millisecond

// traceOps is the trace level at which TensorFlow times each op.
const traceOps = 1

var traced = native.RunOptions(&tfpb.RunOptions{TraceLevel: traceOps})

func (r *run) executeQuick() error {
	l, mode, chosen := r.engine.lanes, sched.Inline, false
	switch {
	case r.forcePool || r.route.Calls > maxInlineCalls:
		mode = sched.Pooled
	case !l.NeverPool && r.frame.Metadata == nil && r.route.lane.Running() < l.Cores: // else no core is free to run a branch
		mode, chosen = r.class.Choose(), true
	case r.isRewrite && r.route.lane.Running() >= l.Cores && r.class.Estimate().Mean < maxOnOneThread:
		r.frame.KeepToOneThread() // another thread would have to wait for a core
	}
	var options []byte
	if mode == sched.Inline {
		options = native.Inline
	}
	if r.frame.Metadata != nil { // its time would mislead the scheduler
		return r.frame.Run(r.engine.session.Native, slices.Concat(options, traced))
	}
	start := sched.Now()
	if err := r.frame.Run(r.engine.session.Native, options); err != nil {
		return err
	}
	if took := sched.Now() - start; r.route.timings.Record(r.class, took) && chosen {
		r.class.RecordMode(mode, took)
	}
	return nil
}

// executeWaiting never runs inline: there a loop can overflow the stack.
func (r *run) executeWaiting(stop context.Context) error {
	e, l := r.engine, r.engine.lanes
	options := &tfpb.RunOptions{TimeoutInMs: e.timeoutFor(stop).Milliseconds()}
	if r.frame.Metadata != nil {
		options.TraceLevel = traceOps
	}
	if l.Pools != nil {
		e.session.RanQueues.Store(true) // if only its interrupt's
		if r.route.HeldThreads > 0 {
			leave, err := l.HoldingThreads.Enter(stop, e.closing, r.route.lane)
			if err != nil {
				return err
			}
			defer leave()
		}
		pool, leave, err := l.Pools.Enter(stop, e.closing, l, r.route.HeldThreads)
		if err != nil {
			return err
		}
		defer leave()
		options.InterOpThreadPool = int32(l.FirstPool + pool)
	}
	e.waitingRuns.Add(1)
	defer e.waitingRuns.Add(-1)
	if len(r.route.Blockers) > 0 {
		defer e.claims.Notify()
	}
	start := sched.Now()
	var err error
	if r.bare {
		err = r.frame.Run(e.session.Native, native.RunOptions(options))
	} else {
		err = e.runInterruptibly(stop, r.route, r.frame, native.RunOptions(options))
	}
	if took := sched.Now() - start; err == nil {
		r.route.timings.Record(r.class, took)
	} else if stop.Err() != nil {
		r.route.timings.RecordStopped(r.class, took)
	}
	return err
}

// runInterruptibly runs a frame of a route, and stops it if it can when ctx ends.
// The caller has a place in the route's lane.
func (e *Engine) runInterruptibly(ctx context.Context, r *route, frame *cbridge.Frame, options []byte) error {
	if r.interrupts == nil {
		return frame.Run(e.session.Native, options)
	}
	return r.interrupts.Run(ctx, frame, len(r.feeds), options, e.Closed)
}

// background is a run on a goroutine of its own, which its call can leave.
type background struct {
	run
	done chan struct{} // the run has ended with err
	err  error
}

func (r *run) start(stop context.Context) *background {
	b := &background{run: *r, done: make(chan struct{})}
	go func() {
		defer close(b.done)
		b.err = b.execute(stop)
	}()
	return b
}

// await returns nil once the run has ended, or else why the caller must leave.
func (b *background) await(ctx context.Context, closing <-chan struct{}) (reason error) {
	select {
	case <-b.done:
		return nil
	case <-closing:
		reason = errs.ErrModelClosed
	case <-ctx.Done():
		reason = errs.OfContext(ctx)
	}
	select {
	case <-b.done:
		return nil
	default:
		return reason
	}
}

var abandonedRuns atomic.Int64

// AbandonedRuns counts the process's runs that have outlived their calls.
func AbandonedRuns() int64 { return abandonedRuns.Load() }

// abandon has a run keep its places until TensorFlow has stopped. Then it calls ended.
func (b *background) abandon(ended func()) {
	abandonedRuns.Add(1)
	go func() {
		<-b.done
		ended()
		abandonedRuns.Add(-1)
		b.leave()
		b.engine, b.route, b.class, b.turn = nil, nil, nil, nil // a result that is kept must not keep a forgotten engine
	}()
}

// mayLeaveEarly reports whether the call can return while TensorFlow still runs.
// Our own calls wait for graphs that always finish, so that their writes keep their order.
func (c *Call) mayLeaveEarly() bool {
	return c.ctx.Done() != nil && (c.route.waits || c.isUsers && c.run.class.WorthLeaving(c.inputBytes))
}

// IsShort reports, after Do, whether such a call is now known to be short.
func (c *Call) IsShort() bool {
	return !c.route.timings.Class(c.inputBytes, c.largestCount).WorthLeaving(c.inputBytes)
}

// execute runs the frame. A call that leaves early hands its run on.
func (c *Call) execute() error {
	switch {
	case len(c.route.Takes) > 0:
		return c.executeTaking()
	case !c.leavesEarly:
		return c.run.execute(c.ctx)
	}
	stop := c.ctx
	if c.route.SharesWork {
		stop = c.removed()
	}
	b := c.run.start(stop)
	if reason := b.await(c.ctx, c.engine.closing); reason != nil {
		c.run = run{}
		b.abandon(b.frame.Finish)
		return reason
	}
	return b.err
}

// explain says why a run failed. When we stopped it, TensorFlow's message is about our side branch.
func (c *Call) explain(err error) error {
	stoppable := c.route.waits && len(c.route.Takes) == 0
	switch {
	case c.engine.Closed():
		return errs.ErrModelClosed
	case errors.Is(err, errStartOver), errs.HasCode(err, errs.OutOfRange) && c.route.late.Has(c.couldAdopt): // the end comes after that element
		return errStartOver
	case stoppable && c.ctx.Err() != nil:
		return errs.OfContext(c.ctx)
	case stoppable && pastDeadline(c.ctx): // on a busy machine, a worker's timer can beat Go's
		return context.DeadlineExceeded
	case c.failureIsHidden(err):
		return c.revealFailure(err)
	case c.engine.config.ExplainFailure != nil:
		return c.engine.config.ExplainFailure(err)
	}
	return err
}

func pastDeadline(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ok && time.Until(deadline) <= 0
}
