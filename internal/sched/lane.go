package sched

import (
	"context"

	"github.com/tensorbridge/tensorbridge/internal/errs"
)

// Lane bounds the calls of one kind, each of which holds an OS thread.
type Lane struct {
	*Gate
	Cores *Cores        // for its long calls; nil if their time is spent waiting
	first chan struct{} // taken by one call, which then needs no place in SharedLimit.others
}

// NewLane returns a Lane for size calls at once.
func NewLane(size int) *Lane {
	return &Lane{Gate: NewGate(size, Unlimited), first: make(chan struct{}, 1)}
}

// SharedLimit bounds the calls of several lanes together. Full lanes always
// leave room for the first call of another, which may be the one to unblock them.
type SharedLimit struct {
	all    *Gate
	others chan struct{} // for the calls that are not the first of their lanes
}

// NewSharedLimit returns a limit of one and a half times laneSize.
func NewSharedLimit(laneSize int) *SharedLimit {
	return &SharedLimit{all: NewGate(sharedPlaces(laneSize), Unlimited), others: make(chan struct{}, laneSize)}
}

func sharedPlaces(laneSize int) int { return laneSize + max(1, laneSize/2) }

// Enter waits for a place for a call that has entered l.
func (s *SharedLimit) Enter(ctx context.Context, closing <-chan struct{}, l *Lane) (leave func(), err error) {
	place := l.first
	select {
	case l.first <- struct{}{}:
	case s.others <- struct{}{}:
		place = s.others
	case <-ctx.Done():
		return nil, errs.OfContext(ctx)
	case <-closing:
		return nil, errs.ErrModelClosed
	}
	if err := s.all.Enter(ctx, closing); err != nil {
		<-place
		return nil, err
	}
	return func() { s.all.Leave(); <-place }, nil
}
