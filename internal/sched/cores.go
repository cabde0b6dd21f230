package sched

import (
	"container/list"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/errs"
)

// ErrTooLate reports a call that was refused because it could not meet its deadline.
var ErrTooLate = fmt.Errorf("%w: this one could not finish in time: %w", errs.ErrOverloaded, context.DeadlineExceeded)

// Cores admits one long call for each core. More would only make all of them late.
// The others wait in order, and those that could not finish in time are refused early.
type Cores struct {
	size int

	mu      sync.Mutex // guards the rest
	running map[*Turn]struct{}
	waiting list.List     // of *Turn
	queued  time.Duration // the expected time of those waiting
}

// Turn is one call's claim on a core.
type Turn struct {
	cores    *Cores
	class    *SizeClass
	deadline time.Time // zero if there is none
	expected time.Duration

	decided chan error    // for one that waits: nil when it may start
	place   *list.Element // while it waits
	start   time.Time
	overdue *time.Timer
}

// Overdue returns the time after which a run may be an endless loop. It then
// stops counting, so that it holds up no other.
func Overdue(expected time.Duration) time.Duration { return max(8*expected, 100*time.Millisecond) }

// ToQueue returns the time that a call needs beyond its wait, if it is to wait at all.
// The margin is wide, since a call that starts and then misses wastes a core.
func (e Estimate) ToQueue() time.Duration { return e.Mean*5/4 + 2*e.Deviation }

// ToStart returns the time that a call needs when its wait is over.
func (e Estimate) ToStart() time.Duration { return e.Mean*17/16 + e.Deviation }

// NewCores returns Cores for size calls at once.
func NewCores(size int) *Cores { return &Cores{size: size, running: map[*Turn]struct{}{}} }

// Enter waits for a core. A call that finds all of them idle starts whatever its
// deadline, unless it has waited elsewhere: that keeps the estimates fresh.
func (c *Cores) Enter(ctx context.Context, closing <-chan struct{}, class *SizeClass, hasWaited bool) (*Turn, error) {
	t := &Turn{cores: c, class: class}
	t.deadline, _ = ctx.Deadline()
	if err := c.join(t, hasWaited); err != nil {
		return nil, err
	}
	if t.decided == nil {
		return t, nil
	}
	select {
	case err := <-t.decided:
		if err != nil {
			return nil, err
		}
		return t, nil
	case <-ctx.Done():
		t.Leave()
		return nil, errs.OfContext(ctx)
	case <-closing:
		t.Leave()
		return nil, errs.ErrModelClosed
	}
}

func (c *Cores) join(t *Turn, hasWaited bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	estimate := t.class.Estimate()
	t.expected = estimate.Mean
	if len(c.running) < c.size {
		if (hasWaited || len(c.running) > 0) && !t.hasTimeFor(estimate.Mean-2*estimate.Deviation) {
			return ErrTooLate
		}
		c.startLocked(t)
		return nil
	}
	if !t.hasTimeFor(c.waitLocked() + estimate.ToQueue()) {
		return ErrTooLate
	}
	t.decided, t.place = make(chan error, 1), c.waiting.PushBack(t)
	c.queued += t.expected
	return nil
}

func (t *Turn) hasTimeFor(d time.Duration) bool {
	return t.deadline.IsZero() || time.Until(t.deadline) >= d
}

// waitLocked predicts how long a new call would wait, when every core is taken.
func (c *Cores) waitLocked() time.Duration {
	left := make([]time.Duration, 0, c.size)
	for t := range c.running {
		left = append(left, max(t.expected-time.Since(t.start), 0))
	}
	slices.Sort(left)
	ahead := c.waiting.Len()
	return left[ahead%c.size] + time.Duration(ahead/c.size)*c.queued/time.Duration(max(ahead, 1))
}

func (c *Cores) startLocked(t *Turn) {
	c.running[t] = struct{}{}
	t.start, t.overdue = time.Now(), time.AfterFunc(Overdue(t.expected), t.Leave)
}

func (c *Cores) dequeueLocked(t *Turn) {
	c.waiting.Remove(t.place)
	t.place, c.queued = nil, c.queued-t.expected
}

// Leave gives up the Turn. It can be repeated, and takes nil.
func (t *Turn) Leave() {
	if t == nil {
		return
	}
	c := t.cores
	c.mu.Lock()
	defer c.mu.Unlock()
	if t.place != nil {
		c.dequeueLocked(t)
	}
	if t.overdue != nil {
		t.overdue.Stop()
	}
	delete(c.running, t)
	for len(c.running) < c.size && c.waiting.Len() > 0 {
		next := c.waiting.Front().Value.(*Turn)
		c.dequeueLocked(next)
		estimate := next.class.Estimate()
		if next.expected = estimate.Mean; next.hasTimeFor(estimate.ToStart()) {
			c.startLocked(next)
			next.decided <- nil
		} else {
			next.decided <- ErrTooLate
		}
	}
}
