package tf

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/model"
	"github.com/tensorbridge/tensorbridge/internal/reload"
)

// Holder serves one version of a model, and swaps in the next without failing
// a call. It is safe for concurrent use.
type Holder struct {
	config   HolderConfig
	versions *reload.Holder[*Model]
}

// HolderConfig says how a [Holder] loads each version. The zero value works.
type HolderConfig struct {
	// Options are those of [LoadSavedModel].
	Options []Option
	// WarmUp makes a new version's first calls, which are slow. If it is nil,
	// each signature that can neither change the model nor block is called with
	// zeros. Either way, all signatures have been compiled first.
	WarmUp func(context.Context, *Model) error
	// Check runs after the warm-up. An error from either rejects the version. If it
	// is nil, a version that lacks the previous one's default signature is rejected.
	Check func(context.Context, *Model) error
}

// Version identifies a model that a [Holder] has loaded.
type Version struct {
	Number int    // 1 for the first, and one more with each swap
	Dir    string // as it was passed
}

// NewHolder loads, warms up and checks the first version, from the SavedModel in dir.
func NewHolder(ctx context.Context, dir string, config HolderConfig) (*Holder, error) {
	config.Options = slices.Clone(config.Options)
	h := &Holder{config: config, versions: reload.New[*Model]()}
	if err := h.Reload(ctx, dir); err != nil {
		return nil, err
	}
	return h, nil
}

// NewHolderOf is [NewHolder] for a model that the program has made or loaded.
// The Holder owns m from then on, and closes it on error too.
func NewHolderOf(ctx context.Context, m *Model, config HolderConfig) (*Holder, error) {
	config.Options = slices.Clone(config.Options)
	h := &Holder{config: config, versions: reload.New[*Model]()}
	var err error
	switch {
	case ctx == nil:
		err = errs.ErrNilContext
	case len(m.Signatures()) == 0:
		err = errors.New("the model is nil, or has no signature")
	default:
		err = h.replace(ctx, "", func() (*Model, error) { return m, nil })
	}
	if err != nil {
		return nil, wrap(errors.Join(err, m.Close()), "hold model")
	}
	return h, nil
}

var errNoHolder = errors.New("the holder is nil, or did not come from NewHolder")

func (h *Holder) made() bool { return h != nil && h.versions != nil }

// Use calls fn with the current version, and returns its error as it is. No Reload
// closes that version under fn. [Holder.Close] does, as does [Holder.Drain] once its
// context ends, and the calls that fn makes then fail with [ErrModelClosed].
//
// Keep neither the model nor its Signatures once fn has returned. Ask the model
// for them each time, which is cheap.
func (h *Holder) Use(fn func(m *Model, v Version) error) error {
	switch {
	case fn == nil:
		return wrap(errors.New("the function is nil"), "use holder")
	case !h.made():
		return wrap(errNoHolder, "use holder")
	}
	v, err := h.versions.Enter()
	if err != nil {
		return wrap(err, "use holder")
	}
	defer v.Leave()
	return fn(v.Value, Version{Number: v.Number, Dir: v.Source})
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
// On error, the old version goes on serving. A version is refused if its default
// signature, or one that could run before, can never run.
//
// It returns when ctx ends. A load that is under way then finishes by itself and is discarded.
//
// After the swap it waits, for as long as ctx allows, until the old version's
// last user has left and it is closed. So do not call it from inside [Holder.Use].
func (h *Holder) Reload(ctx context.Context, dir string) error {
	switch {
	case !h.made():
		return wrap(errNoHolder, "load", dir)
	case ctx == nil:
		return wrap(errs.ErrNilContext, "load", dir)
	}
	return wrap(h.replace(ctx, dir, func() (*Model, error) { return loadSavedModel(dir, h.config.Options) }), "load", dir)
}

func (h *Holder) replace(ctx context.Context, dir string, load func() (*Model, error)) error {
	return h.versions.Replace(ctx, dir, reload.Steps[*Model]{
		Load:    load,
		Prepare: func(next, previous *Model) error { return h.prepare(ctx, next.model(), previous.model()) },
		Check:   func(next *Model) error { return h.runCallbacks(ctx, next) },
	})
}

func (h *Holder) prepare(ctx context.Context, next, previous *model.Model) error {
	if h.config.Check == nil {
		if err := next.CheckKeepsDefault(previous); err != nil {
			return err
		}
	}
	if err := next.WarmUp(ctx, previous, h.config.WarmUp == nil); err != nil {
		return fmt.Errorf("warm up: %w", err)
	}
	return nil
}

func (h *Holder) runCallbacks(ctx context.Context, m *Model) error {
	if h.config.WarmUp != nil {
		if err := h.config.WarmUp(ctx, m); err != nil {
			return fmt.Errorf("warm up: %w", err)
		}
	}
	if h.config.Check != nil {
		if err := h.config.Check(ctx, m); err != nil {
			return fmt.Errorf("check: %w", err)
		}
	}
	if m.model().Closed() {
		return ErrModelClosed
	}
	return nil
}

// Drain is [Holder.Close] after the last user has left, or when ctx ends. Later
// calls of [Holder.Use] fail with [ErrModelClosed], so do not call it from inside one.
func (h *Holder) Drain(ctx context.Context) error {
	switch {
	case !h.made():
		return wrap(errNoHolder, "drain holder")
	case ctx == nil:
		return wrap(errs.ErrNilContext, "drain holder")
	}
	return h.versions.Drain(ctx)
}

// Close closes every version as [Model.Close] does, and fails a Reload in
// progress. It can be repeated.
func (h *Holder) Close() error {
	if !h.made() {
		return nil
	}
	return h.versions.Close()
}
