package reload

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/inuse"
	"github.com/tensorbridge/tensorbridge/internal/sched"
)

// Holder is safe for concurrent use. T's Close must be safe to repeat, and to call during a use.
type Holder[T io.Closer] struct {
	current atomic.Pointer[Version[T]] // nil before the first version, and once closed
	loading *sched.Gate                // one version loads at a time
	closing chan struct{}

	mu   sync.Mutex               // guards open, and the closing of closing
	open map[*Version[T]]struct{} // being checked, serving or draining
}

// Version is one loaded value.
type Version[T io.Closer] struct {
	Value  T
	Number int // 1 for the first
	Source string

	users *inuse.Count // closed when it is swapped out
	freed chan struct{}
}

// New returns a Holder with no version.
func New[T io.Closer]() *Holder[T] {
	return &Holder[T]{loading: sched.NewGate(1, sched.Unlimited), closing: make(chan struct{}), open: map[*Version[T]]struct{}{}}
}

// Enter returns the current version, which is not swapped away under its user until Leave.
func (h *Holder[T]) Enter() (*Version[T], error) {
	for v := h.current.Load(); v != nil; v = h.current.Load() {
		if v.users.Enter() {
			return v, nil
		}
	}
	return nil, errs.ErrModelClosed
}

// Leave undoes Enter.
func (v *Version[T]) Leave() { v.users.Leave() }

// Replace swaps in what load returns, if check accepts it. previous is the zero
// T for the first version. Then it waits, while ctx allows, until the old one is closed.
func (h *Holder[T]) Replace(ctx context.Context, source string, load func() (T, error), check func(next, previous T) error) error {
	old, err := h.swap(ctx, source, load, check)
	if err != nil || old == nil {
		return err
	}
	old.users.Close()
	select {
	case <-old.freed:
	case <-h.closing:
	case <-ctx.Done():
	}
	return nil
}

func (h *Holder[T]) swap(ctx context.Context, source string, load func() (T, error), check func(next, previous T) error) (old *Version[T], err error) {
	if err := h.loading.Enter(ctx, h.closing); err != nil {
		return nil, err
	}
	defer h.loading.Leave()
	if err := h.unlessEnded(ctx, func() {}); err != nil {
		return nil, err
	}
	next := &Version[T]{Number: 1, Source: source, freed: make(chan struct{})}
	if next.Value, err = load(); err != nil {
		return nil, err
	}
	next.users = inuse.New(func() { go h.free(next) }) // not on a caller's time
	swapped := false
	defer func() { // also when check panics
		if !swapped {
			h.free(next)
		}
	}()
	if err := h.unlessEnded(ctx, func() { h.open[next] = struct{}{} }); err != nil {
		return nil, err
	}
	var previous T
	if old = h.current.Load(); old != nil {
		previous, next.Number = old.Value, old.Number+1
	}
	if err := check(next.Value, previous); err != nil {
		return nil, err
	}
	return old, h.unlessEnded(ctx, func() {
		h.current.Store(next)
		swapped = true
	})
}

// unlessEnded runs fn under the lock, unless ctx has ended or the Holder is closed.
func (h *Holder[T]) unlessEnded(ctx context.Context, fn func()) error {
	if err := errs.OfContext(ctx); err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	select {
	case <-h.closing:
		return errs.ErrModelClosed
	default:
		fn()
		return nil
	}
}

func (h *Holder[T]) free(v *Version[T]) {
	_ = v.Value.Close() // a run that cannot be stopped frees its model when it ends
	h.mu.Lock()
	delete(h.open, v)
	h.mu.Unlock()
	close(v.freed)
}

// Close closes every version, even one in use, and fails a Replace in progress.
func (h *Holder[T]) Close() error {
	_ = h.unlessEnded(context.Background(), func() { // a second Close only waits
		h.current.Store(nil)
		close(h.closing)
	})
	h.mu.Lock()
	open := slices.Collect(maps.Keys(h.open))
	h.mu.Unlock()
	var failures error
	for _, v := range open {
		failures = errors.Join(failures, v.Value.Close())
	}
	return failures
}
