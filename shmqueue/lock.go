package shmqueue

import (
	"context"
	"time"

	"github.com/tensorbridge/tensorbridge/tensor"
)

// The lock is one futex that holds its owner's id, so taking it and saying who
// has it are a single instruction. The kernel's robust futexes would not do:
// they go by thread ids, which differ between containers.
const (
	contended = 1 << 31
	// maxPeer is the largest id. No id is contended, slotFree or slotQueued.
	maxPeer = contended - 1

	// holderCheckInterval is the sleep between checks that the holder is alive.
	holderCheckInterval = 10 * time.Millisecond
)

// tryLock takes the lock if that needs no sleep.
func (p *peer) tryLock() bool {
	word := &p.control.lock
	take := func() bool { return word.Load() == 0 && word.CompareAndSwap(0, p.id) }
	return word.CompareAndSwap(0, p.id) || spinBriefly(take) || p.lockSpin.until(take)
}

// lock takes the lock, from a dead holder if need be. It gives up only when ctx
// ends or closed is closed, which may be nil.
func (p *peer) lock(ctx context.Context, closed <-chan struct{}) error {
	if p.tryLock() {
		return nil
	}
	if err := p.lockGate.enter(ctx, closed); err != nil {
		return err
	}
	defer p.lockGate.leave()
	word := &p.control.lock
	for {
		seen := word.Load()
		if seen == 0 {
			if word.CompareAndSwap(0, p.id|contended) {
				return nil
			}
			continue
		}
		if err := interrupted(ctx, closed); err != nil {
			return err
		}
		if !word.CompareAndSwap(seen, seen|contended) || !futexWait(word, seen|contended, holderCheckInterval) {
			continue
		}
		// Ids are not reused, so a holder that is dead now cannot hold it afresh.
		if !p.alive(seen&^contended) && word.CompareAndSwap(seen|contended, p.id|contended) {
			p.repair()
			return nil
		}
	}
}

func (p *peer) unlock() {
	if p.control.lock.Swap(0)&contended != 0 {
		futexWake(&p.control.lock)
	}
}

// repair finishes or undoes whatever the lock's dead holder was doing.
func (p *peer) repair() {
	p.receivers.interrupt()
	p.senders.interrupt()
	p.repairs++
	if !p.reap(p.alive) {
		p.rebuild()
	}
}

// gate lets one goroutine at a time into a kernel sleep. The others wait in Go,
// in order, where they take up no thread.
type gate chan struct{}

func newGate() gate { return make(gate, 1) }

func (g gate) enter(ctx context.Context, closed <-chan struct{}) error {
	select {
	case g <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-closed:
		return tensor.ErrClosed
	}
}

func (g gate) leave() { <-g }

// interrupted returns the reason, if any, to stop waiting.
func interrupted(ctx context.Context, closed <-chan struct{}) error {
	select {
	case <-closed:
		return tensor.ErrClosed
	default:
		return ctx.Err()
	}
}
