package tf

import (
	"context"
	"sync/atomic"
)

const unlimited = -1

// gate lets a fixed number of calls through at once; the rest wait in order.
type gate struct {
	tokens     chan struct{}
	waiting    atomic.Int64
	maxWaiting int64
}

func newGate(size, maxWaiting int) *gate {
	return &gate{tokens: make(chan struct{}, size), maxWaiting: int64(maxWaiting)}
}

func (g *gate) enter(ctx context.Context, closing <-chan struct{}) error {
	select {
	case g.tokens <- struct{}{}:
		return nil
	default:
	}
	if g.maxWaiting != unlimited {
		defer g.waiting.Add(-1)
		if g.waiting.Add(1) > g.maxWaiting {
			return ErrOverloaded
		}
	}
	select {
	case g.tokens <- struct{}{}:
		if ctx.Err() == nil {
			return nil
		}
		g.leave()
		return contextError(ctx)
	case <-ctx.Done():
		return contextError(ctx)
	case <-closing:
		return ErrClosed
	}
}

func (g *gate) leave() { <-g.tokens }
