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

// Steps says how to bring up a version. previous is the zero T for the first.
type Steps[T io.Closer] struct {
	// Load and Prepare run on a goroutine of their own, since they may ignore the context.
	Load    func() (T, error)
	Prepare func(next, previous T) error
	// Check runs on the caller's.
	Check func(next T) error
}

// Replace swaps in a new version, if every step succeeds before ctx ends. Then it
// waits, while ctx allows, until the old one is closed.
func (h *Holder[T]) Replace(ctx context.Context, source string, steps Steps[T]) error {
	old, err := h.swap(ctx, source, steps)
	if err != nil || old == nil {
		return err
	}
	old.users.Close()
	_ = h.await(ctx, old.freed)
	return nil
}

func (h *Holder[T]) await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-h.closing:
		return errs.ErrModelClosed
	case <-ctx.Done():
		return errs.OfContext(ctx)
	}
}

func (h *Holder[T]) swap(ctx context.Context, source string, steps Steps[T]) (*Version[T], error) {
	if err := h.loading.Enter(ctx, h.closing); err != nil {
		return nil, err
	}
	old := h.current.Load()
	next := &Version[T]{Number: 1, Source: source, freed: make(chan struct{})}
	prepared, over := make(chan struct{}), make(chan struct{})
	var loadErr error
	go func() {
		defer close(prepared)
		loadErr = h.load(ctx, next, old, steps)
	}()
	swapped := false
	defer func() { // also when Check panics
		// The next load waits for this, so that no more than two versions are in memory.
		go func() {
			defer close(over)
			defer h.loading.Leave()
			if <-prepared; !swapped && next.users != nil {
				h.free(next)
			}
		}()
		_ = h.await(ctx, over)
	}()
	if err := h.await(ctx, prepared); err != nil {
		return nil, err
	}
	if loadErr != nil {
		return nil, loadErr
	}
	if err := steps.Check(next.Value); err != nil {
		return nil, err
	}
	return old, h.unlessEnded(ctx, func() {
		h.current.Store(next)
		swapped = true
	})
}

// load sets next.users if there is something to free.
func (h *Holder[T]) load(ctx context.Context, next, old *Version[T], steps Steps[T]) (err error) {
	if err := h.unlessEnded(ctx, func() {}); err != nil {
		return err
	}
	if next.Value, err = steps.Load(); err != nil {
		return err
	}
	next.users = inuse.New(func() { go h.free(next) }) // so that the last user does not wait for it
	if err := h.unlessEnded(ctx, func() { h.open[next] = struct{}{} }); err != nil {
		return err
	}
	var previous T
	if old != nil {
		previous, next.Number = old.Value, old.Number+1
	}
	return steps.Prepare(next.Value, previous)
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

// Drain refuses new users, waits while ctx allows until those of every
// version have left, and then does as Close does.
func (h *Holder[T]) Drain(ctx context.Context) error {
	if h.loading.Enter(ctx, h.closing) == nil { // so that no version is swapped in meanwhile
		defer h.loading.Leave()
		if v := h.current.Swap(nil); v != nil {
			v.users.Close()
		}
		for _, v := range h.openVersions() {
			_ = h.await(ctx, v.freed)
		}
	}
	return h.Close()
}

func (h *Holder[T]) openVersions() []*Version[T] {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Keys(h.open))
}

// Close closes every version, even one in use, and fails a Replace in progress.
func (h *Holder[T]) Close() error {
	_ = h.unlessEnded(context.Background(), func() { // a second Close only waits
		h.current.Store(nil)
		close(h.closing)
	})
	var failures error
	for _, v := range h.openVersions() {
		failures = errors.Join(failures, v.Value.Close())
	}
	return failures
}
