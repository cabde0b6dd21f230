package shmqueue

import (
	"container/list"
	"context"
	"math"
	"sync"
	"time"

	"github.com/tensorbridge/tensorbridge/tensor"
)

// reapInterval is how often blocked senders look for dead peers, while any peer
// holds a message. The kernel announces no lock's release, so they have to ask.
const reapInterval = 200 * time.Millisecond

// line holds a peer's blocked senders. One goroutine, in serveLine, sleeps in the
// kernel for all of them and reserves room for whichever fits, so a message that
// cannot fit yet holds up no smaller one.
//
// A large message could then wait for ever. So a waiter that too many messages
// have overtaken is starved, and gets priority over every sender of every peer.
type line struct {
	mu       sync.Mutex // protects the fields below; take the segment's lock first
	waiting  list.List  // of *waiter, oldest first
	served   bool       // serveLine is running
	starved  *waiter    // the waiter that has priority, if it is one of this peer's
	lastReap time.Time
}

type waiter struct {
	size    uint64
	since   uint64        // control.sent when it began to wait
	place   *list.Element // nil once it has left the line
	granted chan grant
}

type grant struct {
	lease
	err error
}

// acquire waits for room for a message. On success, the caller's count in p.uses
// passes to the lease.
func (p *peer) acquire(ctx context.Context, size uint64) (lease, error) {
	for spun := false; ; spun = true {
		if err := p.lock(ctx, p.closed); err != nil {
			return lease{}, err
		}
		l, ok := p.reserveIfNoneStarved(size)
		if ok {
			p.unlock()
			return l, nil
		}
		if spun {
			return p.waitInLine(ctx, size)
		}
		used := p.used
		p.unlock()
		p.sendSpin.while(&p.used, used)
	}
}

// waitInLine must be called with the segment's lock, which it releases.
func (p *peer) waitInLine(ctx context.Context, size uint64) (lease, error) {
	if err := p.sendable(); err != nil {
		p.unlock()
		return lease{}, err
	}
	// Joining under the lock leaves no moment in which room could appear unseen.
	w := &waiter{size: size, since: p.sent, granted: make(chan grant, 1)}
	p.joinLine(w)
	p.wakeDormantSenders()
	p.unlock()

	var err error
	select {
	case g := <-w.granted:
		return g.lease, g.err
	case <-ctx.Done():
		err = ctx.Err()
	case <-p.closed:
		err = tensor.ErrClosed
	}
	if !p.leaveLine(w) {
		if g := <-w.granted; g.err == nil {
			p.uses.Add(1)
			p.giveBack(g.lease)
		}
	}
	return lease{}, err
}

// reserveIfNoneStarved reserves room unless a starved sender has priority.
// That one waits for the queue to drain; if it does not fit even then, it is
// waiting for a held message, and must not stop the others.
func (p *peer) reserveIfNoneStarved(size uint64) (lease, bool) {
	if p.status != statusOpen || p.starvedPeer != 0 && (p.queued > 0 || p.firstFit(p.starvedSize) >= 0) {
		return lease{}, false
	}
	return p.reserve(p.id, size)
}

func (p *peer) joinLine(w *waiter) {
	p.line.mu.Lock()
	defer p.line.mu.Unlock()
	w.place = p.line.waiting.PushBack(w)
	if !p.line.served {
		p.line.served = true
		p.uses.Add(1)
		go p.serveLine()
	}
}

// leaveLine reports false if it is too late: w has been answered.
func (p *peer) leaveLine(w *waiter) bool {
	p.line.mu.Lock()
	defer p.line.mu.Unlock()
	if w.place == nil {
		return false
	}
	p.line.remove(w)
	if p.line.waiting.Len() == 0 || w == p.line.starved {
		p.senders.interrupt()
	}
	return true
}

func (l *line) remove(w *waiter) {
	l.waiting.Remove(w.place)
	w.place = nil
}

// serveLine answers waiters until the line is empty.
func (p *peer) serveLine() {
	defer p.drop()
	progress, timedOut := time.Now(), false
	for {
		p.mustLock()
		ticket, timeout, more := p.serveOnce(timedOut)
		p.unlock()
		if !more {
			return
		}
		if timeout != forever {
			timeout = min(timeout, forgotten.delay())
		}
		if timedOut = p.senders.sleep(ticket, timeout); !timedOut || forgotten.collectAfter(time.Since(progress)) {
			progress = time.Now()
		}
	}
}

// serveOnce answers the waiters that it can, and prepares the sleep if any remain.
// timedOut says that the last sleep ran to its timeout.
func (p *peer) serveOnce(timedOut bool) (ticket uint32, timeout time.Duration, more bool) {
	p.line.mu.Lock()
	defer p.line.mu.Unlock()
	if time.Since(p.line.lastReap) >= reapInterval {
		p.line.lastReap = time.Now()
		p.reap(p.alive)
	}
	p.serveStarved()
	p.serveOthers()
	if p.line.waiting.Len() == 0 {
		p.line.served = false
		return 0, 0, false
	}
	p.claimPriority()
	if p.queued == 0 && !p.senders.armed() {
		p.receivers.signal() // They hold every message, and may need a collection to free unclosed ones.
	}
	timeout = reapInterval
	if timedOut && p.used == p.queued && (p.starvedPeer == 0 || p.starvedPeer == p.id) {
		p.dormant, timeout = 1, forever // No peer holds a message, so no need to check for dead ones.
	}
	return p.senders.arm(), timeout, true
}

// serveStarved answers the starved waiter if it can, and gives up the priority once
// that waiter is answered or gone.
func (p *peer) serveStarved() {
	w := p.line.starved
	if w == nil || w.place != nil && !p.answer(w, func(size uint64) (lease, bool) { return p.reserve(p.id, size) }) {
		return
	}
	p.senders.signal()
	p.line.starved, p.starvedPeer = nil, 0
}

func (p *peer) serveOthers() {
	refused := uint64(math.MaxUint64) // the smallest size that did not fit
	for next := p.line.waiting.Front(); next != nil && (p.hasSpareSlot() || p.sendable() != nil); {
		w := next.Value.(*waiter)
		next = next.Next()
		if w != p.line.starved && w.size < refused && !p.answer(w, p.reserveIfNoneStarved) {
			refused = w.size
		}
	}
}

// answer gives w room or an error, and reports false if it has to go on waiting.
func (p *peer) answer(w *waiter, reserve func(uint64) (lease, bool)) bool {
	if err := p.sendable(); err != nil {
		p.line.remove(w)
		w.granted <- grant{err: err}
		return true
	}
	l, ok := reserve(w.size)
	if !ok {
		return false
	}
	p.line.remove(w)
	w.granted <- grant{lease: l}
	return true
}

// claimPriority marks the oldest waiter as starved, once more than MaxMessages
// messages have overtaken it.
func (p *peer) claimPriority() {
	oldest := p.line.waiting.Front().Value.(*waiter)
	if p.starvedPeer == 0 && p.sent-oldest.since > uint64(len(p.slots)) {
		p.starvedSize = padded(oldest.size)
		p.line.starved, p.starvedPeer = oldest, p.id
	}
}
