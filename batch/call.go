package batch

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/sched"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// This file is what happens on a caller's goroutine.

func (q *queue) call(ctx context.Context, in, reuse tf.Tensors) (tf.Tensors, error) {
	c := q.signature.NewCall(ctx)
	defer c.End()
	c.Via = q
	if err := c.Do(c.SetInputs(in), describeAsSignature); err != nil {
		return nil, err
	}
	return c.Results(reuse), nil
}

func describeAsSignature(key string, err error) error { return fmt.Errorf("tf: call %s: %w", key, err) }

// Join implements engine.Joiner.
func (q *queue) Join(ctx context.Context, c *engine.Call) error {
	if !q.users.Enter() {
		return errClosed
	}
	defer q.users.Leave()
	if err := errs.OfContext(ctx); err != nil {
		return err
	}
	if q.whyStopped() != nil {
		return q.runAlone(c, nil, nil)
	}
	if q.config.Wait == 0 && (q.config.MaxSize == 0 || !q.config.resizes(q.rowsOf(c.In))) {
		if t := q.tryStart(c.Estimate().Mean); t != nil && q.keepsAlone(t) {
			return q.runAlone(c, t, nil)
		}
	}
	return q.wait(ctx, c)
}

// A yield wakes a thread, which takes some microseconds. So runs shorter than worthYielding
// do without, and once loneYields calls have met no other, only one in so many yields.
const (
	worthYielding = 100 * time.Microsecond
	loneYields    = 16
)

// keepsAlone first lets in the callers that only lack a core, such as a busy server's
// handlers. If any then wait, it ends the turn, so that the call joins them.
func (q *queue) keepsAlone(t *turn) bool {
	if !t.yields {
		return true
	}
	runtime.Gosched()
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.waiting.Len() == 0 {
		return true
	}
	q.finishLocked(t)
	return false
}

// runAlone runs the caller's own inputs, and ends the turn. r is nil if it did not wait.
func (q *queue) runAlone(c *engine.Call, t *turn, r *request) error {
	observe, waiting := q.config.Observer, c.Info().Waiting
	var start, took time.Duration
	isTimed := observe != nil || r != nil
	if isTimed {
		start = sched.Now()
	}
	err := c.RunAlone()
	if isTimed {
		took = sched.Now() - start
	}
	if err != nil {
		r = nil
	}
	q.finishAlone(t, r, took)
	if observe != nil {
		observe(Info{
			Signature: q.signature.Key(), Calls: 1, Rows: q.rowsOf(c.In),
			Waiting: waiting, Running: took, Err: err, Stopped: q.whyStopped(),
		})
	}
	return err
}

func (q *queue) wait(ctx context.Context, c *engine.Call) error {
	r := &request{inputs: c.In, arrived: sched.Now(), deadline: never, alone: c.Estimate(), answer: make(chan answer, 1)}
	if deadline, ok := ctx.Deadline(); ok {
		r.deadline = r.arrived + min(time.Until(deadline), never-r.arrived)
	}
	hold, err := q.enter(r, q.describe(r, make([]byte, 0, 64)))
	if err != nil {
		return err
	}
	a, info := q.await(ctx, r, hold, c.Closing()), c.Info()
	now := sched.Now()
	if a.outputs == nil {
		a.started = now
	} else {
		a.unread.Done()
	}
	info.Waiting, info.Running = a.started-r.arrived, now-a.started
	switch {
	case a.turn != nil:
		return q.runAlone(c, a.turn, r)
	case a.outputs != nil && q.signature.Engine().Config().Observer != nil:
		info.CopiedIn, info.CopiedOut = bytesIn(c.In), bytesIn(a.outputs)
	}
	copy(c.Out, a.outputs)
	return a.err
}

func bytesIn(tensors []*tensor.Tensor) (n int) {
	for _, t := range tensors {
		n += t.NumBytes()
	}
	return n
}

// await returns r's answer. hold is how long Config.Wait may keep r from starting.
func (q *queue) await(ctx context.Context, r *request, hold time.Duration, modelClosing <-chan struct{}) answer {
	var due <-chan time.Time
	if hold > 0 {
		timer := time.NewTimer(hold)
		defer timer.Stop()
		due = timer.C
	}
	for closing := q.closing; ; {
		select {
		case a := <-r.answer:
			return a
		case <-due:
			q.release(r)
		case <-closing:
			if closing = nil; q.withdraw(r) {
				return answer{err: errClosed}
			}
		case <-modelClosing:
			if modelClosing = nil; q.withdraw(r) {
				return answer{err: errs.ErrModelClosed}
			}
		case <-ctx.Done():
			q.leave(r)
			r.takeInputsBack()
			select {
			case a := <-r.answer: // it may hold a turn, or kept outputs
				return a
			default:
				return answer{err: errs.OfContext(ctx)}
			}
		}
	}
}
