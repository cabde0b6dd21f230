package tf

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

// maxInlineCalls keeps graphs with very many function calls off the caller's
// thread, where TensorFlow runs each on top of the last one's stack.
const maxInlineCalls = 500

// timeoutGrace is how long after a deadline a worker's timeout ends a remote
// run. Coming second spares the log a warning.
const timeoutGrace = 50 * time.Millisecond

// longestTimeout keeps TensorFlow's clock from overflowing.
const longestTimeout = 365 * 24 * time.Hour

var runInline = runOptions(-1, 0)

func runOptions(pool int32, timeout time.Duration) []byte {
	options := &tfpb.RunOptions{InterOpThreadPool: pool, TimeoutInMs: timeout.Milliseconds()}
	serialized, _ := proto.Marshal(options) // numbers always marshal
	return serialized
}

// runQuick runs a graph that always finishes, on this goroutine.
func (c *call) runQuick() error {
	e, r := c.engine, c.route
	switch {
	case c.forcePool || r.calls > maxInlineCalls:
		return c.frame.Run(e.session, nil)
	case e.neverPool || len(r.lane.tokens) >= e.cores: // no core is free to run a branch
		return c.frame.Run(e.session, runInline)
	}
	class := r.pacer.class(c.elements)
	venue := class.choose()
	var options []byte
	if venue == inline {
		options = runInline
	}
	start := clock()
	err := c.frame.Run(e.session, options)
	if err == nil {
		r.pacer.record(class, venue, clock()-start)
	}
	return err
}

// runWaiting runs a graph that loops or blocks. If the context ends first, the
// call leaves at once, and the run takes over its frame and its place in the
// lane until TensorFlow has stopped.
func (c *call) runWaiting() error {
	ctx, e, r, frame, member := c.ctx, c.engine, c.route, c.frame, c.member
	if !c.abandonable() {
		return e.runUntilDone(ctx, r, frame)
	}
	done, abandoned := make(chan error), make(chan struct{})
	go func() {
		select {
		case done <- e.runUntilDone(ctx, r, frame):
		case <-abandoned:
			frame.Finish()
			member.countAbandoned(-1)
			r.lane.leave()
			e.leave()
		}
	}()
	reason := ErrClosed
	select {
	case err := <-done:
		return err
	case <-e.closing:
	case <-ctx.Done():
		reason = contextError(ctx)
	}
	select {
	case err := <-done: // a finished dequeue is better delivered than lost
		return err
	default:
	}
	c.frame, c.admitted = nil, false
	member.countAbandoned(1)
	close(abandoned)
	return reason
}

func (c *call) abandonable() bool { return c.route.waits && c.ctx.Done() != nil }

// runUntilDone never runs inline: there a loop can overflow the stack.
func (e *engine) runUntilDone(ctx context.Context, r *route, frame *cbridge.Frame) error {
	if e.spinners != nil && r.loopsAndBlocks() {
		leave, err := e.spinners.enter(ctx, e.closing, r.lane)
		if err != nil {
			return err
		}
		defer leave()
	}
	e.waitingRuns.Add(1)
	defer e.waitingRuns.Add(-1)
	var timeout time.Duration
	// A local run has its interrupt. It gets no timeout, because TensorFlow never
	// frees the rendezvous of a run that has one and then fails.
	if deadline, ok := ctx.Deadline(); ok && e.remote() {
		timeout = min(max(time.Until(deadline), 0), longestTimeout) + timeoutGrace
	}
	pool := e.waitPool
	// A loop wastes time waking the large pool's spare threads. So one run at a time
	// has a small pool, if it is sure to leave a thread there to start its interrupt's side branch.
	if len(r.blockers) == 0 && r.spinners < e.loopPoolSize && e.loopAlone.CompareAndSwap(false, true) {
		defer e.loopAlone.Store(false)
		pool++
	}
	return r.run(ctx, e, frame, runOptions(pool, timeout))
}

func (r *route) run(ctx context.Context, e *engine, frame *cbridge.Frame, options []byte) error {
	if r.lane.interrupts == nil {
		return frame.Run(e.session, options)
	}
	return r.lane.interrupts.run(ctx, e, r, frame, options)
}

// runError says why a run failed. TensorFlow reports our own ways of stopping
// it in its words.
func (c *call) runError(err error) error {
	switch {
	case c.engine.closed():
		return ErrClosed
	case c.route.waits && c.ctx.Err() != nil:
		return contextError(c.ctx)
	case c.route.waits && pastDeadline(c.ctx): // on a busy machine, a worker's timer can beat Go's
		return context.DeadlineExceeded
	case c.engine.fromSavedModel:
		return explainUnsaved(fromStatus(err))
	}
	return fromStatus(err)
}

func pastDeadline(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ok && time.Until(deadline) <= 0
}
