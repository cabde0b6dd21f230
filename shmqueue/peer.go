package shmqueue

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/flat"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
)

// peer is one attachment to a segment. It outlives its Queue for as long as a
// message or a call is using the mapping, and to other peers it is alive until then.
type peer struct {
	segment
	file   *file
	id     uint32
	parser flat.Codec[*tensormap.Map]

	uses      atomic.Int64 // one while open, and one for each call, lease and helper
	closed    chan struct{}
	closeOnce sync.Once

	lockGate    gate
	receiveGate gate
	lockSpin    spinner
	receiveSpin spinner
	sendSpin    spinner
	line        line
}

// join maps f, whose guard the caller holds, and takes an id.
func join(f *file, c Config, fresh bool) (*peer, error) {
	memory, err := f.mapAll(c)
	if err != nil {
		return nil, err
	}
	p := &peer{
		segment: overlay(memory, c), file: f, parser: codec.ForStream(),
		closed: make(chan struct{}), lockGate: newGate(), receiveGate: newGate(),
	}
	p.uses.Store(1)
	if fresh {
		// A random first id keeps stray bytes from looking like a live peer.
		p.lastPeer.Store(rand.Uint32())
		p.rebuild()
	}
	for claimed := false; !claimed; {
		p.id = p.lastPeer.Add(1)%maxPeer + 1
		if claimed, err = f.claim(p.id); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *peer) alive(id uint32) bool { return id == p.id || p.file.claimed(id) }

// retain keeps the mapping until drop, unless it is gone already.
func (p *peer) retain() bool {
	for {
		n := p.uses.Load()
		if n == 0 {
			return false
		}
		if p.uses.CompareAndSwap(n, n+1) {
			return true
		}
	}
}

func (p *peer) drop() {
	if p.uses.Add(-1) == 0 {
		p.file.close()
	}
}

// begin starts a call, which the caller ends with drop.
func (p *peer) begin(ctx context.Context) error {
	if p == nil {
		return errNilQueue
	}
	if err := interrupted(ctx, p.closed); err != nil {
		return err
	}
	if !p.retain() {
		return tensor.ErrClosed
	}
	return nil
}

// locked runs a whole call under the lock.
func (p *peer) locked(ctx context.Context, fn func() error) error {
	if err := p.begin(ctx); err != nil {
		return err
	}
	defer p.drop()
	if err := p.lock(ctx, p.closed); err != nil {
		return err
	}
	defer p.unlock()
	return fn()
}

// giveBack releases a lease and its count in p.uses. If a stopped
// process has the lock, it finishes in the background, so that Close never hangs.
func (p *peer) giveBack(l lease) {
	const maxWait = 50 * time.Millisecond
	if !p.tryLock() {
		ctx, cancel := context.WithTimeout(context.Background(), maxWait)
		defer cancel()
		if p.lock(ctx, nil) != nil {
			go func() {
				p.mustLock()
				p.releaseAndUnlock(l)
			}()
			return
		}
	}
	p.releaseAndUnlock(l)
}

func (p *peer) releaseAndUnlock(l lease) {
	p.release(p.id, l)
	p.unlock()
	p.drop()
}

// mustLock waits for the lock however long that takes.
func (p *peer) mustLock() { _ = p.lock(context.Background(), nil) }

// close stops the calls in progress, and gives up the name.
func (p *peer) close() (err error) {
	p.closeOnce.Do(func() {
		close(p.closed)
		p.receivers.interrupt()
		defer p.drop()
		var last bool
		if last, err = p.file.leave(); err != nil || !last {
			return
		}
		if lost := p.undelivered(); lost > 0 {
			err = fmt.Errorf("%w: %d lost", ErrUndelivered, lost)
		}
	})
	return err
}
