package servable

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/tensorbridge/tensorbridge/batch"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/model"
	"github.com/tensorbridge/tensorbridge/internal/serve/servingpb"
	"github.com/tensorbridge/tensorbridge/tf"
)

// Settings are those that all versions share. serving.Config documents them.
type Settings struct {
	Options          []tf.Option
	Optimize         bool
	WarmUpRepeats    int // 0 leaves the warm-up file unread
	CheckMethodNames bool
	TensorContent    bool
	// Batching returns nil if the version in dir, which may be empty, is not to be batched.
	Batching func(name, dir string) (*batch.Config, error)
	// Observer returns what is to see a model's calls.
	Observer func(name string) func(context.Context, tf.CallInfo)
	Log      *slog.Logger
}

// Version is safe for concurrent use. Its methods, apart from Drain, are for the inside of Use.
type Version struct {
	Name   string
	Number int64
	Model  *tf.Model

	settings *Settings
	batching *batch.Config
	holder   *tf.Holder

	mu       sync.RWMutex // guards the rest
	calls    map[callKey]*Call
	filtered int // the calls that have only some outputs
}

// Load loads and warms up the SavedModel in dir. previous, which may be nil, shows which outputs clients ask for.
func Load(ctx context.Context, s *Settings, name string, number int64, dir string, previous *Version) (*Version, error) {
	dir, err := filepath.EvalSymlinks(dir) // so that all its files are of one version
	if err != nil {
		return nil, err
	}
	var records []*servingpb.PredictionLog
	if s.WarmUpRepeats > 0 {
		if records, err = readWarmUp(dir); err != nil {
			return nil, err
		}
	}
	v := &Version{Name: name, Number: number, settings: s}
	config := tf.HolderConfig{Options: slices.Concat([]tf.Option{tf.WithObserver(s.Observer(name))}, s.Options)}
	if s.Optimize {
		config.Options = append(config.Options, tf.WithOptimization(samplesOf(records)...))
	}
	if len(records) > 0 {
		config.WarmUp = func(context.Context, *tf.Model) error { return nil } // they stand in for zeros, below
	}
	config.Check = func(ctx context.Context, m *tf.Model) error { return v.prepare(ctx, m, dir, previous, records) }
	return v.held(tf.NewHolder(ctx, dir, config))
}

// Hold takes over a model that the program made, even on error.
func Hold(ctx context.Context, s *Settings, name string, number int64, m *tf.Model, previous *Version) (*Version, error) {
	v := &Version{Name: name, Number: number, settings: s}
	return v.held(tf.NewHolderOf(ctx, m, tf.HolderConfig{
		Check: func(ctx context.Context, m *tf.Model) error { return v.prepare(ctx, m, "", previous, nil) },
	}))
}

func (v *Version) held(h *tf.Holder, err error) (*Version, error) {
	if err != nil {
		return nil, errors.Join(err, v.closeBatchers())
	}
	v.holder = h
	return v, nil
}

func (v *Version) prepare(ctx context.Context, m *tf.Model, dir string, previous *Version, records []*servingpb.PredictionLog) (err error) {
	v.Model, v.calls = m, map[callKey]*Call{}
	v.logOptimizations()
	if previous != nil { // each version has a Holder of its own, which knows no earlier one
		if err := v.model().WarmUp(ctx, previous.model(), false); err != nil {
			return err
		}
	}
	if err := v.replay(ctx, records); err != nil {
		return err
	}
	v.calls, v.filtered = map[callKey]*Call{}, 0 // the records ran unbatched, since each would have waited for others
	if v.batching, err = v.settings.Batching(v.Name, dir); err != nil {
		return err
	}
	for _, s := range m.Signatures() {
		if _, err := v.Call(s.Key, nil); errors.Is(err, errBatching) {
			return err
		}
	}
	return nil
}

// logOptimizations writes one line for the version, with a part for each signature.
func (v *Version) logOptimizations() {
	reports := lists.Map(v.Model.Optimizations(), func(o tf.Optimization) any { return slog.String(o.Signature, summary(o)) })
	if len(reports) > 0 {
		v.settings.Log.Info("optimization", "model", v.Name, "version", v.Number, slog.Group("signature", reports...))
	}
}

func summary(o tf.Optimization) string {
	if !o.Optimized {
		return "as saved: " + o.Reason
	}
	var gains []string
	for _, t := range o.Timings {
		if t.Used {
			gains = append(gains, fmt.Sprintf("%.1fx at %s", float64(t.Before)/float64(t.After), t.Shapes))
		}
	}
	return fmt.Sprintf("%s; samples: %d; largest difference: %.1g", strings.Join(gains, ", "), o.Samples, o.Difference)
}

func (v *Version) model() *model.Model { return (*model.Model)(v.Model) }

// Use calls fn, and reports that it did, unless the version is being drained.
func (v *Version) Use(fn func(*Version) error) (used bool, err error) {
	err = v.holder.Use(func(*tf.Model, tf.Version) error {
		used = true
		return fn(v)
	})
	return used, err
}

// Drain frees the version when its last user has left, or ctx has ended.
func (v *Version) Drain(ctx context.Context) error {
	return errors.Join(v.holder.Drain(ctx), v.closeBatchers())
}

func (v *Version) closeBatchers() (err error) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	for _, c := range v.calls {
		if c.batcher != nil {
			err = errors.Join(err, c.batcher.Close())
		}
	}
	return err
}

// Spec names the version and a signature in a response.
func (v *Version) Spec(signature string) *servingpb.ModelSpec {
	return &servingpb.ModelSpec{Name: v.Name, Version: &servingpb.Int64Value{Value: v.Number}, SignatureName: signature}
}
