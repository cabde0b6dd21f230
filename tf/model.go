package tf

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
)

const defaultSignature = "serving_default"

// Model is a loaded SavedModel. It is safe for concurrent use.
type Model struct {
	engine     *engine
	saved      *savedModel
	signatures map[string]*modelSignature
	byDefault  string
	variables  func() *variableSet
}

type modelSignature struct {
	inputs, outputs []port
	targets         []string   // what runs, if there are no outputs
	prepared        *Signature // with no options
	err             error      // why it could not be
	varied          variedSignatures
}

// SignatureInfo describes one of a model's signatures.
type SignatureInfo struct {
	Key             string
	Inputs, Outputs []Spec // sorted by name
}

// LoadSavedModel loads the SavedModel in dir, the folder that holds
// saved_model.pb, with its variables, assets and tables.
//
// A SavedModel is a program: it can read and write files. Load only those that
// you trust.
func LoadSavedModel(dir string, opts ...Option) (*Model, error) {
	m, err := loadSavedModel(dir, opts)
	if err != nil {
		return nil, fmt.Errorf("tf: load %s: %w", dir, err)
	}
	return m, nil
}

func loadSavedModel(dir string, opts []Option) (*Model, error) {
	o, err := collectOptions(opts)
	if err != nil {
		return nil, err
	}
	if o.clusterVariables {
		return nil, errors.New("WithClusterVariables is for sessions and contexts: loading a model would overwrite the shared values")
	}
	o.softPlacement = true // a model trained on a GPU should load without one
	saved, err := readSavedModel(dir, o)
	if err != nil {
		return nil, err
	}
	e, err := newEngine(saved.meta.GraphDef, o, false)
	if err != nil {
		return nil, saved.explain(err)
	}
	saved.meta.GraphDef, e.fromSavedModel = nil, true
	m := &Model{engine: e, saved: saved, signatures: map[string]*modelSignature{}, byDefault: defaultSignature}
	m.variables = sync.OnceValue(m.findVariables)
	// Preparing first puts any nodes of ours in the graph before the session
	// first reads it, which is cheaper than extending it later.
	if err = m.prepareSignatures(); err == nil && e.remote() {
		err = m.variables().install() // now, because a timeout while sending nodes can end a session
	}
	if err == nil {
		err = saved.initialize(e)
	}
	if err != nil {
		return nil, errors.Join(saved.explain(err), e.close())
	}
	return m, nil
}

func (m *Model) prepareSignatures() error {
	for key, def := range m.saved.meta.SignatureDef {
		if key == initOpSignature || key == trainOpSignature {
			continue
		}
		s := new(modelSignature)
		if s.inputs, s.outputs, s.err = signaturePorts(m.engine.graph, def); s.err == nil {
			if len(s.outputs) == 0 {
				s.targets = m.engine.index.callsOn(s.inputs)
			}
			s.prepared, s.err = s.prepare(m.engine, key, nil)
		}
		// What is wrong with one signature need not keep the others from serving.
		if status, ok := errors.AsType[*StatusError](s.err); ok && status.Code == NotFound {
			return s.err
		}
		m.signatures[key] = s
	}
	if len(m.signatures) == 1 {
		m.byDefault = m.keys()[0]
	}
	return nil
}

func (s *modelSignature) prepare(e *engine, key string, opts []CallOption) (*Signature, error) {
	if len(s.outputs)+len(s.targets) == 0 {
		return nil, errors.New("it has no outputs, so the model does not say what to run; in Python, make its function return a tensor")
	}
	return e.prepare(key, s.inputs, s.outputs, s.targets, opts)
}

func (m *Model) loaded() bool { return m != nil && m.engine != nil }

func (m *Model) keys() []string { return slices.Sorted(maps.Keys(m.signatures)) }

// Signatures lists the model's signatures, sorted by key.
func (m *Model) Signatures() []SignatureInfo {
	if !m.loaded() {
		return nil
	}
	var infos []SignatureInfo
	for _, key := range m.keys() {
		s := m.signatures[key]
		infos = append(infos, SignatureInfo{Key: key, Inputs: specsOf(s.inputs), Outputs: specsOf(s.outputs)})
	}
	return infos
}

// Signature prepares a call. The empty key means the default signature:
// "serving_default", or the only one there is.
func (m *Model) Signature(key string, opts ...CallOption) (*Signature, error) {
	if !m.loaded() {
		return nil, fmt.Errorf("tf: signature %q: nil model", key)
	}
	if key == "" {
		key = m.byDefault
	}
	prepared, err := m.signature(key, opts)
	if err != nil {
		return nil, fmt.Errorf("tf: signature %s: %w", key, err)
	}
	return prepared, nil
}

func (m *Model) signature(key string, opts []CallOption) (*Signature, error) {
	s, ok := m.signatures[key]
	switch {
	case m.engine.closed():
		return nil, ErrClosed
	case !ok:
		return nil, inputErrorf(key, "the model has no such signature; its signatures are %s", quoteAll(m.keys()))
	case len(opts) == 0 || s.outputs == nil:
		return s.prepared, s.err
	}
	o := collectCallOptions(opts)
	if prepared := s.varied.find(o); prepared != nil {
		return prepared, nil
	}
	if err := m.engine.enter(); err != nil {
		return nil, err
	}
	defer m.engine.leave()
	prepared, err := s.prepare(m.engine, key, opts)
	if err == nil {
		s.varied.add(o, prepared)
	}
	return prepared, err
}

// Call runs the default signature. See [Signature.Call].
func (m *Model) Call(ctx context.Context, in Tensors) (Tensors, error) {
	return m.call(ctx, in, Tensors{})
}

func (m *Model) call(ctx context.Context, in, room Tensors) (Tensors, error) {
	s, err := m.Signature("")
	if err != nil {
		return nil, err
	}
	return s.call(ctx, in, room)
}

// Close frees the model. Calls in progress finish or fail with [ErrClosed], and
// Close waits for them. It can be repeated. Results stay valid.
func (m *Model) Close() error {
	if !m.loaded() {
		return nil
	}
	if err := m.engine.close(); err != nil {
		return fmt.Errorf("tf: close model: %w", err)
	}
	return nil
}
