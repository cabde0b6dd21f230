package sched

import (
	"context"
	"sync"

	"github.com/tensorbridge/tensorbridge/internal/errs"
)

// Pools shares a fixed set of thread pools among all the models whose runs can
// keep a thread for good, as an endless loop does.
//
// A pool admits fewer such runs than it has threads, so one is always free to
// stop a run. Each model may have only as many as one large pool admits. A greedy
// run, which has several loops and could take every thread, joins its model's
// other greedy runs, and the other models avoid that pool.
type Pools struct {
	mu    sync.Mutex // guards the rest
	pools [3]pool    // the small one, then the large ones
	freed chan struct{}
}

type pool struct {
	threads, places, taken int
	runs, greedy           map[any]int // by owner
}

// NewPools returns Pools for models with lanes of laneSize.
func NewPools(cores, laneSize int) *Pools {
	p := &Pools{freed: make(chan struct{})}
	for i := range p.pools {
		p.pools[i] = pool{threads: sharedPlaces(laneSize) + 2, places: sharedPlaces(laneSize), runs: map[any]int{}, greedy: map[any]int{}}
	}
	p.pools[0].threads, p.pools[0].places = cores+1, cores
	return p
}

// Sizes returns the number of threads in each pool.
func (p *Pools) Sizes() (threads []int) {
	for i := range p.pools {
		threads = append(threads, p.pools[i].threads)
	}
	return threads
}

// Enter chooses a pool for a run that could keep this many threads, and waits for
// a place if it needs one. A run of several must bring the thread that stops it.
func (p *Pools) Enter(ctx context.Context, closing <-chan struct{}, owner any, threads int) (index int, leave func(), err error) {
	for {
		p.mu.Lock()
		index, places, greedy := p.chooseLocked(owner, threads)
		if index >= 0 {
			defer p.mu.Unlock()
			p.pools[index].add(owner, places, greedy)
			return index, func() { p.leave(index, owner, places, greedy) }, nil
		}
		freed := p.freed
		p.mu.Unlock()
		select {
		case <-freed:
		case <-ctx.Done():
			return 0, nil, errs.OfContext(ctx)
		case <-closing:
			return 0, nil, errs.ErrModelClosed
		}
	}
}

// chooseLocked returns the index -1 if there is no room. greedy is 0 or 1.
func (p *Pools) chooseLocked(owner any, threads int) (index, places, greedy int) {
	// Waking a large pool's spare threads makes an LSTM 15 to 60% slower.
	small := &p.pools[0]
	switch {
	case threads == 1 && small.taken < small.places:
		return 0, 1, 0
	case threads > 1 && small.taken == 0 && threads <= small.places:
		return 0, small.places, 0
	case threads > 1:
		greedy = 1
	}
	index, places = -1, min(threads, 1)
	for i := 1; i < len(p.pools); i++ {
		pool := &p.pools[i]
		fits := pool.taken+places <= pool.places
		switch {
		case greedy > 0 && pool.greedy[owner] > 0 && fits:
			return i, places, greedy
		case greedy > 0 && pool.greedy[owner] > 0:
			return -1, 0, 0
		case fits && (index < 0 || pool.riskTo(owner) < p.pools[index].riskTo(owner)):
			index = i
		}
	}
	return index, places, greedy
}

// riskTo grows with what other models have in the pool, and falls with the owner's own.
func (p *pool) riskTo(owner any) int {
	greedyOthers := len(p.greedy) - min(p.greedy[owner], 1)
	return greedyOthers*2*p.threads + p.taken - 2*p.runs[owner]
}

func (p *pool) add(owner any, places, greedy int) {
	p.taken += places
	if p.runs[owner] += places; p.runs[owner] == 0 {
		delete(p.runs, owner)
	}
	if p.greedy[owner] += greedy; p.greedy[owner] == 0 {
		delete(p.greedy, owner)
	}
}

func (p *Pools) leave(index int, owner any, places, greedy int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pools[index].add(owner, -places, -greedy)
	close(p.freed)
	p.freed = make(chan struct{})
}
