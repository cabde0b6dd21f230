package shmqueue

import (
	"context"
	"fmt"
	"io"
	"runtime"

	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensormap"
)

// Receive waits for the oldest message and returns it. Its fixed-width tensors
// lie in the queue's memory, aligned for TensorFlow, and its strings are Go
// strings. Close the map to give the space back; messages may be closed in any
// order, and stay valid after [Queue.Close].
//
// Once the stream has ended and is drained, the error is [io.EOF] itself.
func (q *Queue) Receive(ctx context.Context) (*tensormap.Map, error) {
	defer runtime.KeepAlive(q)
	m, err := q.attachment().receive(ctx)
	if err == io.EOF { //nolint:errorlint // A truncated message must not pass for the end.
		return nil, err
	}
	return m, q.failed("receive from", err)
}

func (p *peer) receive(ctx context.Context) (*tensormap.Map, error) {
	if err := p.begin(ctx); err != nil {
		return nil, err
	}
	l, err := p.next(ctx)
	if err != nil {
		p.drop()
		return nil, err
	}
	forgotten.held.Add(1)
	owner := storage.NewBuffer(int(l.size), func() {
		forgotten.held.Add(-1)
		p.giveBack(l)
	})
	m, err := p.parser.Parse(p.bytes(l), owner)
	if err != nil {
		owner.Drop()
		return nil, fmt.Errorf("%w: dropped a message: %w", ErrDamaged, err)
	}
	return m, nil
}

// next waits for a message. On success, the caller's count in p.uses passes to
// the lease.
func (p *peer) next(ctx context.Context) (lease, error) {
	if err := p.lock(ctx, p.closed); err != nil {
		return lease{}, err
	}
	l, done, err := p.poll()
	p.unlock()
	if done {
		return l, err
	}

	if err := p.receiveGate.enter(ctx, p.closed); err != nil {
		return lease{}, err
	}
	defer p.receiveGate.leave()
	p.receiveSpin.while(&p.queued, 0)
	for {
		if err := p.lock(ctx, p.closed); err != nil {
			return lease{}, err
		}
		if l, done, err := p.poll(); done {
			p.unlock()
			return l, err
		}
		if p.starvedPeer != 0 {
			p.senders.signal() // The queue has drained, so they need no longer wait for the starved sender.
		}
		ticket, stalled := p.receivers.arm(), p.senders.armed()
		p.unlock()
		if err := p.awaitMessage(ctx, ticket, stalled); err != nil {
			return lease{}, err
		}
	}
}

// poll takes a message without waiting. done is false if the queue is empty and
// the stream has not ended. It needs the lock.
func (p *peer) poll() (l lease, done bool, err error) {
	if l, ok := p.take(p.id); ok {
		return l, true, nil
	}
	switch p.status {
	case statusOpen:
		return lease{}, false, nil
	case statusEnded:
		return lease{}, true, io.EOF
	}
	return lease{}, true, ErrDamaged
}

// awaitMessage sleeps once. stalled says that senders are blocked although the
// queue is empty.
func (p *peer) awaitMessage(ctx context.Context, ticket uint32, stalled bool) error {
	// This check sees an earlier interrupt. A later one makes sleep return at once.
	if err := interrupted(ctx, p.closed); err != nil {
		return err
	}
	if ctx.Done() != nil {
		defer context.AfterFunc(ctx, func() {
			if p.retain() {
				defer p.drop()
				p.receivers.interrupt()
			}
		})()
	}
	timeout := forever
	if stalled && forgotten.held.Load() > 0 {
		timeout = forgotten.delay()
	}
	if p.receivers.sleep(ticket, timeout) {
		forgotten.collectAfter(timeout)
	}
	return interrupted(ctx, p.closed)
}
