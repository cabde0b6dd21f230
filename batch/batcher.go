package batch

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/tensorbridge/tensorbridge/tf"
)

// Batcher joins concurrent calls of one signature. It is safe for concurrent use.
type Batcher struct {
	use     func(func(*tf.Signature) error) error
	observe func(Info)
	closed  atomic.Bool
}

// New returns a Batcher for s, whose rows must be independent of each other.
func New(s *tf.Signature, c Config) (*Batcher, error) {
	if s == nil {
		return nil, errors.New("batch: new: nil signature")
	}
	return &Batcher{observe: c.Observer, use: func(fn func(*tf.Signature) error) error { return fn(s) }}, nil
}

// ForHolder returns a Batcher for a signature of whichever version h is serving.
// key and opts are those of [tf.Model.Signature].
func ForHolder(h *tf.Holder, key string, c Config, opts ...tf.CallOption) (*Batcher, error) {
	b := &Batcher{observe: c.Observer, use: func(fn func(*tf.Signature) error) error {
		return h.Use(func(m *tf.Model, _ tf.Version) error {
			s, err := m.Signature(key, opts...)
			if err != nil {
				return err
			}
			return fn(s)
		})
	}}
	if err := b.use(func(*tf.Signature) error { return nil }); err != nil {
		return nil, err
	}
	return b, nil
}

// Inputs describes the signature's inputs.
func (b *Batcher) Inputs() (specs []tf.Spec) {
	_ = b.use(func(s *tf.Signature) error { specs = s.Inputs(); return nil })
	return specs
}

// Outputs describes the signature's outputs.
func (b *Batcher) Outputs() (specs []tf.Spec) {
	_ = b.use(func(s *tf.Signature) error { specs = s.Outputs(); return nil })
	return specs
}

// Call takes and returns what [tf.Signature.Call] does. For now each call runs alone.
func (b *Batcher) Call(ctx context.Context, in tf.Tensors) (out tf.Tensors, err error) {
	if b.closed.Load() {
		return nil, fmt.Errorf("batch: call: %w", tf.ErrModelClosed)
	}
	start := time.Now()
	err = b.use(func(s *tf.Signature) error {
		out, err = s.Call(ctx, in)
		return err
	})
	if b.observe != nil {
		b.observe(Info{Calls: 1, Running: time.Since(start), Err: err})
	}
	return out, err
}

// Close fails later calls with [tf.ErrModelClosed]. The model stays open.
func (b *Batcher) Close() error {
	b.closed.Store(true)
	return nil
}
