package engine

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/sched"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

// maxInlineCalls keeps graphs with very many function calls off the caller's
// thread, where TensorFlow runs each on top of the last one's stack.
const maxInlineCalls = 500

var abandonedRuns atomic.Int64

// AbandonedRuns counts the process's runs that have outlived their calls.
func AbandonedRuns() int64 { return abandonedRuns.Load() }

// runQuick runs a graph that always finishes, on this goroutine.
func (c *Call) runQuick() error {
	session, l, r := c.engine.session.Native, c.engine.lanes, c.route
	switch {
	case c.flags.ForcePool || r.Calls > maxInlineCalls:
		return c.frame.Run(session, nil)
	case l.neverPool || r.lane.Running() >= l.cores: // no core is free to run a branch
		return c.frame.Run(session, native.Inline)
	}
	class := r.timings.Class(c.elements)
	mode := class.Choose()
	var options []byte
	if mode == sched.Inline {
		options = native.Inline
	}
	start := sched.Now()
	if err := c.frame.Run(session, options); err != nil {
		return err
	}
	r.timings.Record(class, mode, sched.Now()-start)
	return nil
}

// mayLeaveEarly reports whether the call can return while TensorFlow still runs.
func (c *Call) mayLeaveEarly() bool { return c.route.waits && c.ctx.Done() != nil }

// runWaiting runs a graph that loops or blocks. If the context ends first, the
// call leaves at once, and the run takes over its frame and its place in the
// lane until TensorFlow has stopped.
func (c *Call) runWaiting() error {
	ctx, e, r, frame := c.ctx, c.engine, c.route, c.frame
	if !c.mayLeaveEarly() {
		return e.runUntilDone(ctx, r, frame)
	}
	done, abandoned := make(chan error), make(chan struct{})
	go func() {
		select {
		case done <- e.runUntilDone(ctx, r, frame):
		case <-abandoned:
			frame.Finish()
			abandonedRuns.Add(-1)
			r.lane.Leave()
			e.Leave()
		}
	}()
	reason := errs.ErrModelClosed
	select {
	case err := <-done:
		return err
	case <-e.closing:
	case <-ctx.Done():
		reason = errs.OfContext(ctx)
	}
	select {
	case err := <-done: // a finished dequeue is better delivered than lost
		return err
	default:
	}
	c.frame, c.admitted = nil, false
	abandonedRuns.Add(1)
	close(abandoned)
	return reason
}

// runUntilDone never runs inline: there a loop can overflow the stack.
func (e *Engine) runUntilDone(ctx context.Context, r *route, frame *cbridge.Frame) error {
	l := e.lanes
	if l.loopingAndBlocking != nil && r.LoopsAndBlocks() {
		leave, err := l.loopingAndBlocking.Enter(ctx, e.closing, r.lane)
		if err != nil {
			return err
		}
		defer leave()
	}
	e.waitingRuns.Add(1)
	defer e.waitingRuns.Add(-1)
	pool := l.waitPool
	// Waking the large pool's spare threads makes an LSTM 15 to 60% slower. So one run
	// at a time has a small pool, if it is sure to leave a thread there for its interrupt.
	if len(r.Blockers) == 0 && r.LoopThreads < l.smallPoolSize && l.smallPoolTaken.CompareAndSwap(false, true) {
		defer l.smallPoolTaken.Store(false)
		pool++
	}
	options := &tfpb.RunOptions{InterOpThreadPool: pool, TimeoutInMs: e.timeoutFor(ctx).Milliseconds()}
	return e.runInterruptibly(ctx, r, frame, native.RunOptions(options))
}

// explain says why a run failed. TensorFlow reports our own ways of stopping it in its words.
func (c *Call) explain(err error) error {
	switch {
	case c.engine.Closed():
		return errs.ErrModelClosed
	case c.route.waits && c.ctx.Err() != nil:
		return errs.OfContext(c.ctx)
	case c.route.waits && pastDeadline(c.ctx): // on a busy machine, a worker's timer can beat Go's
		return context.DeadlineExceeded
	case c.engine.config.ExplainFailure != nil:
		return c.engine.config.ExplainFailure(err)
	}
	return err
}

func pastDeadline(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ok && time.Until(deadline) <= 0
}
