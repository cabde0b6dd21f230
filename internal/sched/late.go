package sched

import (
	"slices"
	"sync"
)

// Late holds runs whose callers have left, oldest first, for other calls to adopt.
// The zero value is empty.
type Late[R any] struct {
	mu      sync.Mutex // guards the rest
	runs    []R
	changed chan struct{} // closed when there may be a new result; nil if nobody waits
}

// Match reports whether a call could adopt a run, and whether that has its result yet.
type Match[R any] func(R) (fits, hasResult bool)

// Add adds the run that handOn returns, unless there are limit already.
func (l *Late[R]) Add(limit int, handOn func() R) bool {
	defer l.Notify() // it may have ended just now
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.runs) >= limit {
		return false
	}
	l.runs = append(l.runs, handOn())
	return true
}

// PutBack undoes Adopt.
func (l *Late[R]) PutBack(run R) {
	defer l.Notify()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.runs = slices.Insert(l.runs, 0, run)
}

// findLocked returns the oldest run that fits and has a result, or else the oldest that fits, or else -1.
func (l *Late[R]) findLocked(match Match[R]) (index int, hasResult bool) {
	index = -1
	for i, run := range l.runs {
		switch fits, hasResult := match(run); {
		case fits && hasResult:
			return i, true
		case fits && index < 0:
			index = i
		}
	}
	return index, false
}

// Has reports whether a run fits.
func (l *Late[R]) Has(match Match[R]) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	i, _ := l.findLocked(match)
	return i >= 0
}

// Watch reports whether a run that fits has a result, and when to ask again.
func (l *Late[R]) Watch(match Match[R]) (found bool, changed <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.changed == nil {
		l.changed = make(chan struct{})
	}
	_, found = l.findLocked(match)
	return found, l.changed
}

// Notify says that a run has ended.
func (l *Late[R]) Notify() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.changed != nil {
		close(l.changed)
		l.changed = nil
	}
}

// Adopt removes and returns a run that fits, or the zero R.
func (l *Late[R]) Adopt(match Match[R]) (run R) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i, _ := l.findLocked(match); i >= 0 {
		run = l.runs[i]
		l.runs = slices.Delete(l.runs, i, i+1)
	}
	return run
}

// AdoptAll removes and returns every run.
func (l *Late[R]) AdoptAll() (runs []R) {
	l.mu.Lock()
	defer l.mu.Unlock()
	runs, l.runs = l.runs, nil
	return runs
}
