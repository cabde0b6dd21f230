package batch

import "time"

// Waiting returns how many calls are in b's queue.
func Waiting(b *Batcher) int {
	q := b.current.Load()
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.waiting.Len()
}

// Occupy takes every turn of b, as runs would that are expected to take so long.
func Occupy(b *Batcher, expected time.Duration) (release func()) {
	q := b.current.Load()
	var turns []*turn
	for t := q.tryStart(expected); t != nil; t = q.tryStart(expected) {
		turns = append(turns, t)
	}
	return func() {
		for _, t := range turns {
			q.finishAlone(t, nil, 0)
		}
	}
}

// Turns returns how many runs b counts as in progress.
func Turns(b *Batcher) int {
	q := b.current.Load()
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.running)
}

// SetGrace changes how long b's Close waits.
func SetGrace(b *Batcher, grace time.Duration) { b.grace = grace }
