package sched

import (
	"context"
	"sync/atomic"

	"github.com/tensorbridge/tensorbridge/internal/errs"
)

// Unlimited lets any number of calls wait at a Gate.
const Unlimited = -1

// Gate lets a fixed number of calls through at once. The rest wait in order.
type Gate struct {
	tokens     chan struct{}
	waiting    atomic.Int64
	maxWaiting int64
}

// NewGate returns a Gate for size calls, which refuses any beyond maxWaiting more.
func NewGate(size, maxWaiting int) *Gate {
	return &Gate{tokens: make(chan struct{}, size), maxWaiting: int64(maxWaiting)}
}

// Enter waits for a place, or until ctx ends or closing is closed.
func (g *Gate) Enter(ctx context.Context, closing <-chan struct{}) error {
	select {
	case g.tokens <- struct{}{}:
		return nil
	default:
	}
	if g.maxWaiting != Unlimited {
		defer g.waiting.Add(-1)
		if g.waiting.Add(1) > g.maxWaiting {
			return errs.ErrOverloaded
		}
	}
	select {
	case g.tokens <- struct{}{}:
		err := errs.OfContext(ctx)
		if err != nil {
			g.Leave()
		}
		return err
	case <-ctx.Done():
		return errs.OfContext(ctx)
	case <-closing:
		return errs.ErrModelClosed
	}
}

// Leave gives back the place of a successful Enter.
func (g *Gate) Leave() { <-g.tokens }

// Full reports whether Enter would wait.
func (g *Gate) Full() bool { return len(g.tokens) == cap(g.tokens) }

// Size returns how many calls can have a place.
func (g *Gate) Size() int { return cap(g.tokens) }

// MaxWaiting returns how many calls may wait, or Unlimited.
func (g *Gate) MaxWaiting() int { return int(g.maxWaiting) }

// Running returns how many calls have a place.
func (g *Gate) Running() int { return len(g.tokens) }
