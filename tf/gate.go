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

// lane bounds the OS threads that one kind of call occupies, since each call
// inside TensorFlow holds a thread. An engine has one lane for graphs that
// always finish, one for loops, one for loops that cannot be stopped, and one for
// each set of ops that can block, so calls stuck in a dequeue never keep out the
// enqueue that would free them.
type lane struct {
	*gate
	interrupts *interrupts // nil for graphs that always finish
}
