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
	interrupts *interrupts   // nil for graphs that always finish
	first      chan struct{} // taken by one run, which then needs no place among spinners.further
}

// spinners bounds, across all their lanes, the runs that both block and loop. A
// loop keeps a thread of the pool, and in a full pool no interrupt can run.
type spinners struct {
	all *gate
	// further is smaller, so that lanes which are full leave room for the first
	// run of another, which may be the one to unblock them.
	further chan struct{}
}

func newSpinners(laneSize int) *spinners {
	return &spinners{all: newGate(laneSize+max(1, laneSize/2), unlimited), further: make(chan struct{}, laneSize)}
}

func (s *spinners) enter(ctx context.Context, closing <-chan struct{}, l *lane) (leave func(), err error) {
	place := l.first
	select {
	case l.first <- struct{}{}:
	case s.further <- struct{}{}:
		place = s.further
	case <-ctx.Done():
		return nil, contextError(ctx)
	case <-closing:
		return nil, ErrClosed
	}
	if err := s.all.enter(ctx, closing); err != nil {
		<-place
		return nil, err
	}
	return func() { s.all.leave(); <-place }, nil
}
