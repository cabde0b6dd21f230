package tf

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// Holder serves one version of a model, and swaps in the next without failing
// a call. It is safe for concurrent use.
type Holder struct {
	config  HolderConfig
	current atomic.Pointer[heldModel] // nil once closed
	loading *gate                     // one version loads at a time
	closing chan struct{}

	mu   sync.Mutex
	open map[*heldModel]struct{} // loading, serving or draining
}

// HolderConfig says how a [Holder] loads each version. The zero value works.
type HolderConfig struct {
	// Options are those of [LoadSavedModel].
	Options []Option
	// WarmUp makes a new version's first calls, which are slow. If it is nil,
	// each signature that can neither change the model nor block is called with
	// zeros. Either way, all signatures have been compiled first.
	WarmUp func(context.Context, *Model) error
	// Check runs after the warm-up. An error from either rejects the version.
	Check func(context.Context, *Model) error
}

// Version identifies a model that a [Holder] has loaded.
type Version struct {
	Number int    // 1 for the first, and one more with each swap
	Dir    string // as it was passed
}

type heldModel struct {
	model   *Model
	version Version
	users   atomic.Int64 // the Holder is one, until it swaps this model out
	freed   chan struct{}
}

// NewHolder loads, warms up and checks the first version, from the SavedModel in dir.
func NewHolder(ctx context.Context, dir string, config HolderConfig) (*Holder, error) {
	config.Options = slices.Clone(config.Options)
	h := &Holder{config: config, loading: newGate(1, unlimited), closing: make(chan struct{}), open: map[*heldModel]struct{}{}}
	if err := h.Reload(ctx, dir); err != nil {
		return nil, err
	}
	return h, nil
}

var errNoHolder = errors.New("the holder is nil, or did not come from NewHolder")

func (h *Holder) made() bool { return h != nil && h.loading != nil }

// Use calls fn with the current version, which stays open until fn returns.
// Neither the model nor its Signatures may be used after that: ask the model
// for them each time, which is cheap. The error from fn is returned as it is.
func (h *Holder) Use(fn func(m *Model, v Version) error) error {
	if fn == nil {
		return errors.New("tf: use holder: the function is nil")
	}
	if !h.made() {
		return fmt.Errorf("tf: use holder: %w", errNoHolder)
	}
	held := h.current.Load()
	for held != nil && !held.retain() {
		held = h.current.Load()
	}
	if held == nil {
		return fmt.Errorf("tf: use holder: %w", ErrClosed)
	}
	defer h.release(held)
	return fn(held.model, held.version)
}

// Call runs the current version's default signature, and says which version that was.
func (h *Holder) Call(ctx context.Context, in Tensors) (out Tensors, answered Version, err error) {
	err = h.Use(func(m *Model, v Version) error {
		answered = v
		out, err = m.Call(ctx, in)
		return err
	})
	return out, answered, err
}

// Reload loads the SavedModel in dir, warms it up, checks it and swaps it in.
// On error, the old version goes on serving.
//
// After the swap it waits, for as long as ctx allows, until the old version's
// last user has left and it is closed. So do not call it from inside [Holder.Use].
func (h *Holder) Reload(ctx context.Context, dir string) error {
	old, err := h.replace(ctx, dir)
	if err != nil {
		return fmt.Errorf("tf: load %s: %w", dir, err)
	}
	if old != nil {
		h.release(old)
		select {
		case <-old.freed:
		case <-h.closing:
		case <-ctx.Done():
		}
	}
	return nil
}

func (h *Holder) replace(ctx context.Context, dir string) (old *heldModel, err error) {
	if !h.made() {
		return nil, errNoHolder
	}
	if ctx == nil {
		return nil, errNilContext
	}
	if err := h.loading.enter(ctx, h.closing); err != nil {
		return nil, err
	}
	defer h.loading.leave()
	if err := h.interrupted(ctx); err != nil {
		return nil, err
	}
	m, err := loadSavedModel(dir, h.config.Options)
	if err != nil {
		return nil, err
	}
	next := &heldModel{model: m, version: Version{Number: 1, Dir: dir}, freed: make(chan struct{})}
	next.users.Store(1)
	defer func() { // also when a callback panics
		if h.current.Load() != next {
			h.free(next)
		}
	}()
	if err := h.unlessClosed(func() { h.open[next] = struct{}{} }); err != nil {
		return nil, err
	}
	var previous *Model
	if old = h.current.Load(); old != nil {
		previous, next.version.Number = old.model, old.version.Number+1
	}
	if err := h.vet(ctx, m, previous); err != nil {
		return nil, err
	}
	return old, h.unlessClosed(func() { h.current.Store(next) })
}

func (h *Holder) vet(ctx context.Context, m, previous *Model) error {
	if err := warmUp(ctx, m, previous, h.config.WarmUp); err != nil {
		return fmt.Errorf("warm up: %w", err)
	}
	if h.config.Check != nil {
		if err := h.config.Check(ctx, m); err != nil {
			return fmt.Errorf("check: %w", err)
		}
	}
	if m.engine.closed() {
		return ErrClosed
	}
	return h.interrupted(ctx)
}

func (h *Holder) interrupted(ctx context.Context) error {
	if ctx.Err() != nil {
		return contextError(ctx)
	}
	return h.unlessClosed(func() {})
}

func (h *Holder) unlessClosed(fn func()) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	select {
	case <-h.closing:
		return ErrClosed
	default:
		fn()
		return nil
	}
}

// retain fails only for a model that has been swapped out and drained.
func (m *heldModel) retain() bool {
	for n := m.users.Load(); n > 0; n = m.users.Load() {
		if m.users.CompareAndSwap(n, n+1) {
			return true
		}
	}
	return false
}

func (h *Holder) release(held *heldModel) {
	if held.users.Add(-1) == 0 {
		go h.free(held) // not on a caller's time
	}
}

func (h *Holder) free(held *heldModel) {
	_ = held.model.Close() // a run that cannot be stopped frees the model when it ends
	h.mu.Lock()
	delete(h.open, held)
	h.mu.Unlock()
	close(held.freed)
}

// Close closes every version as [Model.Close] does, and fails a Reload in
// progress. It can be repeated.
func (h *Holder) Close() error {
	if !h.made() {
		return nil
	}
	_ = h.unlessClosed(func() { // a second Close only waits
		h.current.Store(nil)
		close(h.closing)
	})
	h.mu.Lock()
	open := slices.Collect(maps.Keys(h.open))
	h.mu.Unlock()
	var failures []error
	for _, held := range open {
		failures = append(failures, held.model.Close())
	}
	return errors.Join(failures...)
}
