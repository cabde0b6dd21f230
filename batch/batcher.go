package batch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/inuse"
	"github.com/tensorbridge/tensorbridge/tf"
)

// Batcher joins concurrent calls of one signature. It is safe for concurrent use,
// and [tf.Bind] takes it in place of the signature.
type Batcher struct {
	config  Config
	current atomic.Pointer[queue]
	users   *inuse.Count  // calls and jobs
	closing chan struct{} // Close has been called
	drained chan struct{} // and no user is left
	grace   time.Duration // how long Close waits for that

	// These are for a Holder.
	holder   *tf.Holder
	key      string
	options  []tf.CallOption
	swapping sync.Mutex // guards the replacement of current
}

// New returns a Batcher for s, whose rows must be independent of each other. If s
// changes state, or an output has no batch dimension, the error matches [ErrUnbatchable].
func New(s *tf.Signature, c Config) (*Batcher, error) {
	b, err := newBatcher(c)
	if err != nil {
		return nil, err
	}
	if err := b.start(s, 0); err != nil {
		return nil, err
	}
	return b, nil
}

// ForHolder is [New] for a signature of whichever version h is serving. key and opts
// are those of [tf.Model.Signature]. Each version has batches of its own, and a later
// one that New would refuse is served one call at a time.
func ForHolder(h *tf.Holder, key string, c Config, opts ...tf.CallOption) (*Batcher, error) {
	b, err := newBatcher(c)
	if err != nil {
		return nil, err
	}
	b.holder, b.key, b.options = h, key, slices.Clone(opts)
	err = h.Use(func(m *tf.Model, v tf.Version) error {
		s, err := m.Signature(key, opts...)
		if err != nil {
			return err
		}
		return b.start(s, v.Number)
	})
	if err != nil {
		return nil, err
	}
	return b, nil
}

func newBatcher(c Config) (*Batcher, error) {
	c, err := c.checked()
	if err != nil {
		return nil, fmt.Errorf("batch: new: %w", err)
	}
	b := &Batcher{config: c, closing: make(chan struct{}), drained: make(chan struct{}), grace: engine.CloseGrace}
	b.users = inuse.New(func() { close(b.drained) })
	return b, nil
}

func (b *Batcher) start(s *tf.Signature, version int) error {
	p := (*engine.Prepared)(s)
	if p.Engine() == nil {
		return errors.New("batch: new: nil signature")
	}
	q, err := b.newQueue(p, version)
	if err != nil {
		return fmt.Errorf("batch: new %s: %w", p.Key(), err)
	}
	b.current.Store(q)
	return nil
}

var errNoBatcher = errors.New("batch: the batcher is nil, or did not come from New or ForHolder")

func (b *Batcher) made() bool { return b != nil && b.users != nil }

// Call takes and returns what [tf.Signature.Call] does, with the same errors.
// Numbers may differ by rounding, as they do between sizes of batch.
func (b *Batcher) Call(ctx context.Context, in tf.Tensors) (tf.Tensors, error) {
	return b.call(ctx, in, tf.Tensors{}) // once this is inlined, the map can stay on the user's stack
}

func (b *Batcher) call(ctx context.Context, in, reuse tf.Tensors) (tf.Tensors, error) {
	switch {
	case !b.made():
		return nil, errNoBatcher
	case b.holder == nil:
		return b.current.Load().call(ctx, in, reuse)
	}
	return b.callHolder(ctx, in)
}

// callHolder uses one version from start to end, so that no reload closes it under the call.
func (b *Batcher) callHolder(ctx context.Context, in tf.Tensors) (out tf.Tensors, err error) {
	err = b.holder.Use(func(m *tf.Model, v tf.Version) error {
		q, err := b.queueFor(m, v.Number)
		if err == nil {
			out, err = q.call(ctx, in, nil)
		}
		return err
	})
	return out, err
}

func (b *Batcher) queueFor(m *tf.Model, version int) (*queue, error) {
	if q := b.current.Load(); q.version == version {
		return q, nil
	}
	s, err := m.Signature(b.key, b.options...)
	if err != nil {
		return nil, err
	}
	b.swapping.Lock()
	defer b.swapping.Unlock()
	current := b.current.Load()
	if current.version == version {
		return current, nil
	}
	q, err := b.newQueue((*engine.Prepared)(s), version)
	if err != nil {
		q.stop(err)
	}
	if version > current.version { // else the call was overtaken by a reload
		b.current.Store(q)
	}
	return q, nil
}

// signature returns nil if there is none.
func (b *Batcher) signature() (s *tf.Signature) {
	if !b.made() {
		return nil
	}
	if b.holder != nil { // bring current up to date; a closed holder leaves its last version
		_ = b.holder.Use(func(m *tf.Model, v tf.Version) error {
			_, err := b.queueFor(m, v.Number)
			return err
		})
	}
	return (*tf.Signature)(b.current.Load().signature)
}

// Inputs describes the signature's inputs.
func (b *Batcher) Inputs() []tf.Spec { return b.signature().Inputs() }

// Outputs describes the signature's outputs.
func (b *Batcher) Outputs() []tf.Spec { return b.signature().Outputs() }

// Close fails waiting and later calls with [tf.ErrModelClosed], and waits for those
// that have started. After five seconds it returns an error, and leaves them to the
// model's Close. It can be repeated. The model or holder stays open.
func (b *Batcher) Close() error {
	if !b.made() {
		return nil
	}
	if b.users.Close() {
		close(b.closing)
	}
	select {
	case <-b.drained:
		return nil
	case <-time.After(b.grace):
		return errors.New("batch: close: calls are still running; closing the model stops them")
	}
}

// errClosed is tf.ErrModelClosed, with the thing that is closed named.
var errClosed = fmt.Errorf("the batcher is closed: %w", errs.ErrModelClosed)
