package model

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/optimize"
	"github.com/tensorbridge/tensorbridge/internal/savedmodel"
	"github.com/tensorbridge/tensorbridge/internal/session"
	"github.com/tensorbridge/tensorbridge/internal/variables"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Config says how to load a model.
type Config struct {
	engine.Config
	Tags     []string           // nil for the default
	Optimize *optimize.Settings // nil to run the graph as saved
}

// Model is a loaded SavedModel. It has no exported field, because tf.Model is
// defined as this type.
type Model struct {
	engine     *engine.Engine
	file       *savedmodel.File
	signatures map[string]*signature
	defaultKey string
	variables  func() *variables.Set
	optimized  *optimize.Result // nil unless that was asked for
}

const servingDefault = savedmodel.DefaultSignature

var errNoModel = errors.New("nil model")

// Load loads the SavedModel in dir.
func Load(dir string, c Config) (*Model, error) {
	file, err := savedmodel.Read(dir, c.Tags)
	if err != nil {
		return nil, err
	}
	return open(file, c)
}

// open starts every model, whether it was read or compiled.
func open(file *savedmodel.File, c Config) (*Model, error) {
	c.SoftPlacement = true // a model trained on a GPU should load without one
	c.ExplainFailure = savedmodel.ExplainCall
	e, err := engine.New(file.Meta.GraphDef, c.Config)
	if err != nil {
		return nil, file.Explain(err)
	}
	file.ReleaseGraph()
	m := &Model{engine: e, file: file, signatures: map[string]*signature{}, defaultKey: servingDefault}
	m.variables = sync.OnceValue(m.findVariables)
	if err := m.start(); err != nil {
		return nil, errors.Join(file.Explain(err), e.Close())
	}
	if c.Optimize == nil {
		return m, nil
	}
	if err := m.Optimize(*c.Optimize); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return m, nil
}

func (m *Model) start() error {
	// Preparing first puts any nodes of ours in the graph before the session
	// first reads it, which is cheaper than extending it later.
	if err := m.prepareSignatures(); err != nil {
		return err
	}
	if m.engine.Remote() { // now, because a timeout while sending nodes can end a session
		if err := m.variables().Install(); err != nil {
			return err
		}
	}
	return m.file.Initialize(m.engine, m.servedNodes())
}

func (m *Model) prepareSignatures() error {
	keys := m.file.SignatureKeys()
	for _, key := range keys {
		s := new(signature)
		if s.request, s.err = m.file.Signature(m.engine.Graph(), key); s.err == nil {
			s.plain, s.err = m.engine.Prepare(s.request, engine.Options{})
		}
		// Apart from a missing op, what is wrong with one signature need not keep the others from serving.
		if errs.HasCode(s.err, errs.NotFound) {
			return s.err
		}
		m.signatures[key] = s
	}
	if len(keys) == 1 {
		m.defaultKey = keys[0]
	}
	return nil
}

func (m *Model) loaded() bool { return m != nil && m.engine != nil }

func (m *Model) keys() []string { return slices.Sorted(maps.Keys(m.signatures)) }

// Signatures describes the signatures, sorted by key. They must not be modified.
func (m *Model) Signatures() []engine.Request {
	if !m.loaded() {
		return nil
	}
	return lists.Map(m.keys(), func(key string) engine.Request { return m.signatures[key].request })
}

// Key returns key, or the default signature's if it is empty.
func (m *Model) Key(key string) string {
	if key == "" && m.loaded() {
		return m.defaultKey
	}
	return key
}

// Signature prepares a call, with no options if o is nil.
func (m *Model) Signature(key string, o *engine.Options) (*engine.Prepared, error) {
	if !m.loaded() {
		return nil, errNoModel
	}
	s, ok := m.signatures[key]
	switch {
	case m.engine.Closed():
		return nil, errs.ErrModelClosed
	case len(m.signatures) == 0:
		return nil, errs.Inputf(key, "the model has no signatures; name its tensors with Model.Prepare")
	case !ok:
		return nil, errs.Inputf(key, "the model has no such signature; its signatures are %s", errs.QuoteAll(m.keys()))
	}
	return s.prepare(m.engine, o)
}

// Prepare prepares a call by the names of the graph's tensors.
func (m *Model) Prepare(feeds, fetches, targets []string, o engine.Options) (*engine.Prepared, error) {
	if !m.loaded() {
		return nil, errNoModel
	}
	p, err := session.New(m.engine).Prepare(feeds, fetches, targets, o)
	if err != nil {
		return nil, err
	}
	if p.Traits().ChangesState {
		if err := m.checkReachesNoFixed(slices.Concat(fetches, targets)); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// Variables lists the variables that the signatures use, or all if there are no signatures.
func (m *Model) Variables() []*variables.Variable {
	if !m.loaded() {
		return nil
	}
	return m.variables().List()
}

// Get returns a copy of a variable's value.
func (m *Model) Get(ctx context.Context, name string) (*tensor.Tensor, error) {
	if !m.loaded() {
		return nil, errNoModel
	}
	return m.variables().Get(ctx, name)
}

// Put sets a variable.
func (m *Model) Put(ctx context.Context, name string, t *tensor.Tensor) error {
	if !m.loaded() {
		return errNoModel
	}
	if err := m.checkNotFixed(name); err != nil {
		return err
	}
	return m.variables().Put(ctx, name, t)
}

// servedNodes returns the nodes that the signatures fetch or run.
func (m *Model) servedNodes() (roots []string) {
	for _, s := range m.signatures {
		roots = append(roots, s.request.Targets...)
		for _, out := range s.request.Outputs {
			roots = append(roots, out.At.Node)
		}
	}
	return roots
}

func (m *Model) findVariables() *variables.Set {
	needed := m.engine.Graph().Index.Needed(m.servedNodes(), nil)
	return variables.Where(m.engine, func(node string) bool {
		_, ok := needed[node]
		return ok || len(m.signatures) == 0
	})
}

// Closed reports whether Close has been called.
func (m *Model) Closed() bool { return m.engine.Closed() }

// Close frees the model.
func (m *Model) Close() error {
	if !m.loaded() {
		return nil
	}
	return m.engine.Close()
}
