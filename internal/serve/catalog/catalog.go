package catalog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/sched"
	"github.com/tensorbridge/tensorbridge/internal/serve/servable"
	"github.com/tensorbridge/tensorbridge/internal/serve/servingpb"
	"github.com/tensorbridge/tensorbridge/internal/serve/statuses"
	"github.com/tensorbridge/tensorbridge/tf"
)

// ErrNotReady is exported, and documented, by package serving.
var ErrNotReady = errors.New("no version is available")

// Config says how versions are loaded and watched.
type Config struct {
	servable.Settings
	Poll          time.Duration // never, unless positive
	Retries       int
	RetryInterval time.Duration // positive
	EarlyLabels   bool
	OnReady       func() // called once, when every model first has a version
}

// Catalog is safe for concurrent use.
type Catalog struct {
	Config
	models     atomic.Pointer[map[string]*model] // copied on write; a model that is gone keeps its status
	changing   *sched.Gate                       // one change at a time
	loading    *sched.Gate
	draining   sync.WaitGroup
	configured atomic.Bool     // a Set or an Add has been accepted
	open       context.Context // ends with Close
	close      context.CancelFunc

	mu      sync.Mutex // guards the rest
	ready   bool
	changed chan struct{} // closed and replaced after each pass
}

// New returns an empty Catalog.
func New(config Config) *Catalog {
	c := &Catalog{
		Config: config, changed: make(chan struct{}),
		changing: sched.NewGate(1, sched.Unlimited), loading: sched.NewGate(max(runtime.GOMAXPROCS(0), 2), sched.Unlimited),
	}
	c.open, c.close = context.WithCancel(context.Background())
	c.models.Store(&map[string]*model{})
	return c
}

func (c *Catalog) all() map[string]*model { return *c.models.Load() }

// Has reports whether the name is, or was, a model's.
func (c *Catalog) Has(name string) bool { return c.all()[name] != nil }

// Use calls fn with the version that spec means, which is not freed until fn returns.
func (c *Catalog) Use(spec *servingpb.ModelSpec, fn func(*servable.Version) error) error {
	for c.open.Err() == nil {
		v, err := c.all()[spec.GetName()].current().find(spec)
		if err != nil {
			return err
		}
		// A version is drained only once it has left the table, so the next look finds another.
		if used, err := v.Use(fn); used {
			return err
		}
	}
	return errs.ErrModelClosed
}

// Status lists the version that spec names, or else all, from the highest.
func (c *Catalog) Status(spec *servingpb.ModelSpec) ([]*servingpb.ModelVersionStatus, error) {
	m := c.all()[spec.GetName()]
	number, specific, err := m.current().number(spec)
	if err != nil {
		return nil, err
	}
	found := slices.DeleteFunc(m.allStatuses(), func(s *servingpb.ModelVersionStatus) bool { return specific && s.Version != number })
	switch {
	case len(found) > 0:
		return found, nil
	case specific:
		return nil, errs.Statusf(errs.NotFound, "Could not find version %d of model %.200s", number, spec.Name)
	}
	return nil, errs.Statusf(errs.NotFound, "Could not find any versions of model %.200s", spec.Name)
}

// Statuses lists every version of every model.
func (c *Catalog) Statuses() map[string][]*servingpb.ModelVersionStatus {
	all := map[string][]*servingpb.ModelVersionStatus{}
	for name, m := range c.all() {
		all[name] = m.allStatuses()
	}
	return all
}

func (c *Catalog) change(ctx context.Context, fn func() error) error {
	if ctx == nil {
		return errs.ErrNilContext
	}
	if err := c.changing.Enter(ctx, c.open.Done()); err != nil {
		return err
	}
	defer c.changing.Leave()
	if c.open.Err() != nil {
		return errs.ErrModelClosed
	}
	defer c.noteChange()
	return fn()
}

// model is for a change. It adds a name that is new.
func (c *Catalog) model(name string) *model {
	if c.all()[name] == nil {
		models := maps.Clone(c.all())
		models[name] = &model{name: name, catalog: c, statuses: map[int64]*servingpb.ModelVersionStatus{}}
		c.models.Store(&models)
	}
	return c.all()[name]
}

// Set makes sources the models that come from folders. It returns when each has
// been tried once, with ErrNotReady if one has nothing to serve.
func (c *Catalog) Set(ctx context.Context, sources []Source) error {
	return c.change(ctx, func() error {
		byName, err := c.check(sources)
		if err != nil {
			return err
		}
		for name := range byName { // all before any loads, so that the Catalog is not ready too soon
			if m := c.model(name); m.watcher == nil {
				m.setProblem(errLoading, true)
			}
		}
		c.configured.Store(true)
		for name, source := range byName {
			if m := c.model(name); m.watcher == nil || c.Poll <= 0 || !reflect.DeepEqual(m.watcher.source, source) {
				m.watch(source)
			}
		}
		for name := range byName {
			select {
			case <-c.model(name).watcher.tried:
			case <-ctx.Done():
			}
		}
		for name, m := range c.all() {
			if _, stays := byName[name]; !stays && m.watcher != nil {
				m.remove()
			}
		}
		_, problems := c.problems()
		return errors.Join(errs.OfContext(ctx), problems)
	})
}

func (c *Catalog) check(sources []Source) (map[string]Source, error) {
	byName := map[string]Source{}
	for _, source := range sources {
		source, err := source.checked()
		if err != nil {
			return nil, err
		}
		if _, twice := byName[source.Name]; twice {
			return nil, statuses.Invalidf("Illegal to list model %s multiple times in config list", source.Name)
		}
		m := c.all()[source.Name]
		if m.current().latest != nil && m.watcher == nil {
			return nil, errs.Statusf(tf.AlreadyExists, "model %q was added by the program", source.Name)
		}
		if !c.EarlyLabels {
			if err := source.checkLabels(m.current()); err != nil {
				return nil, err
			}
		}
		byName[source.Name] = source
	}
	return byName, nil
}

// Add serves a model that the program made, in place of the name's earlier versions.
// It takes the model over, even on error.
func (c *Catalog) Add(ctx context.Context, name string, number int64, made *tf.Model) error {
	err := c.change(ctx, func() error {
		if err := checkName(name); err != nil {
			return err
		}
		m := c.model(name)
		if m.watcher != nil {
			return errs.Statusf(tf.AlreadyExists, "the name is that of a model from a folder")
		}
		v, err := servable.Hold(ctx, &c.Settings, name, number, made, m.previous())
		if err == nil {
			m.serve([]*version{{Version: v}}, nil)
			c.configured.Store(true)
		}
		return err
	})
	if err != nil {
		return errors.Join(err, made.Close())
	}
	return nil
}

// Remove stops serving a model, if there is one of that name.
func (c *Catalog) Remove(ctx context.Context, name string) error {
	return c.change(ctx, func() error {
		if m := c.all()[name]; m != nil {
			m.remove()
		}
		return nil
	})
}

func (m *model) remove() {
	m.stopWatching()
	m.serve(nil, nil)
	m.setProblem(nil, false)
}

// problems says which models have nothing to serve, and whether all of those may yet.
func (c *Catalog) problems() (retrying bool, all error) {
	retrying = true
	models := c.all()
	for _, name := range slices.Sorted(maps.Keys(models)) {
		if again, problem := models[name].readProblem(); problem != nil {
			retrying, all = retrying && again, errors.Join(all, fmt.Errorf("model %q: %w: %w", name, ErrNotReady, problem))
		}
	}
	return retrying, all
}

func (c *Catalog) noteChange() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.ready {
		_, problems := c.problems()
		if c.ready = problems == nil && c.configured.Load(); c.ready {
			c.OnReady()
		}
	}
	close(c.changed)
	c.changed = make(chan struct{})
}

// Ready reports whether every model has had a version, at some time since the
// start. A later model that fails must not take the others out of service.
func (c *Catalog) Ready() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ready && c.open.Err() == nil
}

// Wait returns when every model has a version, or when one has none and is no longer retried.
func (c *Catalog) Wait(ctx context.Context) error {
	for {
		c.mu.Lock()
		changed := c.changed
		c.mu.Unlock()
		retrying, problems := c.problems()
		if problems == nil || !retrying {
			return problems
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return errors.Join(errs.OfContext(ctx), problems)
		case <-c.open.Done():
			return errs.ErrModelClosed
		}
	}
}

// Closed returns a channel that Close closes.
func (c *Catalog) Closed() <-chan struct{} { return c.open.Done() }

// Close frees every version, and fails the calls in them. It can be repeated.
func (c *Catalog) Close() {
	c.close()
	_ = c.changing.Enter(context.Background(), nil) // fails only if told to give up
	defer c.changing.Leave()
	for _, m := range c.all() {
		m.remove()
	}
	c.draining.Wait()
}
