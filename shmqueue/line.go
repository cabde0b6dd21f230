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

// line holds a peer's blocked senders. One goroutine, the usher, sleeps in the
// kernel for all of them and reserves room for whichever fits, so a message that
// cannot fit yet holds up no smaller one.
type line struct {
	mu       sync.Mutex // taken after the segment's lock
	waiting  list.List  // of *waiter, oldest first
	ushered  bool       // the usher is running
	starved  *waiter    // the one for which this peer has the turn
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

// acquire waits for room for a message. The lease takes over the caller's use of p.
func (p *peer) acquire(ctx context.Context, size uint64) (lease, error) {
	for spun := false; ; spun = true {
		if err := p.lock(ctx, p.closed); err != nil {
			return lease{}, err
		}
		l, ok := p.reserveInTurn(size)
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

// waitInLine is entered with the lock, and gives it up.
func (p *peer) waitInLine(ctx context.Context, size uint64) (lease, error) {
	if err := p.sendable(); err != nil {
		p.unlock()
		return lease{}, err
	}
	// Joining under the lock leaves no moment in which room could appear unseen.
	w := &waiter{size: size, since: p.sent, granted: make(chan grant, 1)}
	p.joinLine(w)
	p.rouse()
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

// reserveInTurn reserves room unless a starved sender comes first. That one
// waits for the queue to drain; if it does not fit even then, it is waiting for
// a held message, and must not stop the others.
func (p *peer) reserveInTurn(size uint64) (lease, bool) {
	if p.status != statusOpen || p.turn != 0 && (p.queued > 0 || p.firstFit(p.turnSize) >= 0) {
		return lease{}, false
	}
	return p.reserve(p.id, size)
}

func (p *peer) joinLine(w *waiter) {
	p.line.mu.Lock()
	defer p.line.mu.Unlock()
	w.place = p.line.waiting.PushBack(w)
	if !p.line.ushered {
		p.line.ushered = true
		p.uses.Add(1)
		go p.usher()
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

// usher serves the line until it is empty.
func (p *peer) usher() {
	defer p.drop()
	progress, quiet := time.Now(), false
	for {
		p.mustLock()
		ticket, timeout, more := p.serveLine(quiet)
		p.unlock()
		if !more {
			return
		}
		if timeout != forever {
			timeout = min(timeout, forgotten.patience())
		}
		if quiet = p.senders.sleep(ticket, timeout); !quiet || forgotten.collectAfter(time.Since(progress)) {
			progress = time.Now()
		}
	}
}

// serveLine answers the waiters that it can, and prepares the sleep if any remain.
// quiet says that the last sleep ran to its timeout.
func (p *peer) serveLine(quiet bool) (ticket uint32, timeout time.Duration, more bool) {
	p.line.mu.Lock()
	defer p.line.mu.Unlock()
	if time.Since(p.line.lastReap) >= reapInterval {
		p.line.lastReap = time.Now()
		p.reap(p.alive)
	}
	p.serveStarved()
	p.serveOthers()
	if p.line.waiting.Len() == 0 {
		p.line.ushered = false
		return 0, 0, false
	}
	p.claimTurn()
	if p.queued == 0 && !p.senders.armed() {
		p.receivers.signal() // They hold everything, and may have forgotten to close it.
	}
	timeout = reapInterval
	if quiet && p.used == p.queued && (p.turn == 0 || p.turn == p.id) {
		p.dormant, timeout = 1, forever // No death could free anything.
	}
	return p.senders.arm(), timeout, true
}

// serveStarved gives up the turn once its waiter is answered or gone.
func (p *peer) serveStarved() {
	w := p.line.starved
	if w == nil || w.place != nil && !p.answer(w, func(size uint64) (lease, bool) { return p.reserve(p.id, size) }) {
		return
	}
	p.senders.signal()
	p.line.starved, p.turn = nil, 0
}

func (p *peer) serveOthers() {
	refused := uint64(math.MaxUint64) // the smallest size that did not fit
	for next := p.line.waiting.Front(); next != nil && (p.hasSpareSlot() || p.sendable() != nil); {
		w := next.Value.(*waiter)
		next = next.Next()
		if w != p.line.starved && w.size < refused && !p.answer(w, p.reserveInTurn) {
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

// claimTurn puts the oldest waiter before all other senders, once a whole
// queueful of messages has overtaken it.
func (p *peer) claimTurn() {
	oldest := p.line.waiting.Front().Value.(*waiter)
	if p.turn == 0 && p.sent-oldest.since > uint64(len(p.slots)) {
		p.turnSize = padded(oldest.size)
		p.line.starved, p.turn = oldest, p.id
	}
}
