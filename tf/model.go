package tf

import (
	"context"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/model"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Model is a loaded SavedModel, or a function from [Compile]. It is safe for concurrent use.
type Model model.Model

func (m *Model) model() *model.Model { return (*model.Model)(m) }

// SignatureInfo describes one of a model's signatures.
type SignatureInfo struct {
	Key             string
	Inputs, Outputs []Spec // sorted by name
}

// LoadSavedModel loads the SavedModel in dir, the folder that holds
// saved_model.pb or saved_model.pbtxt, with its variables, assets and tables. It
// also takes the path of a MetaGraph, prefix.meta, and restores the checkpoint prefix.
//
// A SavedModel is a program: it can read and write files. Load only those that
// you trust.
func LoadSavedModel(dir string, opts ...Option) (*Model, error) {
	m, err := loadSavedModel(dir, opts)
	return m, wrap(err, "load", dir)
}

func loadSavedModel(dir string, opts []Option) (*Model, error) {
	o, err := collectOptions(opts, forModel)
	if err != nil {
		return nil, err
	}
	m, err := model.Load(dir, o.modelConfig())
	return (*Model)(m), err
}

func (o *options) modelConfig() model.Config {
	return model.Config{Config: o.Config.Config, Tags: o.tags, Optimize: o.optimize}
}

// Signatures lists the model's signatures, sorted by key.
func (m *Model) Signatures() []SignatureInfo {
	var infos []SignatureInfo
	for _, s := range m.model().Signatures() {
		infos = append(infos, SignatureInfo{Key: s.Key, Inputs: specsOf(s.Inputs), Outputs: specsOf(s.Outputs)})
	}
	return infos
}

// Signature prepares a call. The empty key means the default signature:
// "serving_default", or the only one there is.
func (m *Model) Signature(key string, opts ...CallOption) (*Signature, error) {
	var o *engine.Options
	if len(opts) > 0 {
		o = collectCallOptions(opts)
	}
	key = m.model().Key(key)
	prepared, err := m.model().Signature(key, o)
	return (*Signature)(prepared), wrap(err, "signature", key)
}

// Prepare prepares a call by the names of the graph's tensors, as [Session.Prepare]
// does. It is how to run a model that has no signature.
func (m *Model) Prepare(feeds, fetches, targets []string, opts ...CallOption) (*Signature, error) {
	prepared, err := m.model().Prepare(feeds, fetches, targets, *collectCallOptions(opts))
	return (*Signature)(prepared), wrap(err, "prepare run")
}

// Call runs the default signature. See [Signature.Call].
func (m *Model) Call(ctx context.Context, in Tensors) (Tensors, error) {
	return m.call(ctx, in, Tensors{})
}

func (m *Model) call(ctx context.Context, in, reuse Tensors) (Tensors, error) {
	s, err := m.Signature("")
	if err != nil {
		return nil, err
	}
	return s.call(ctx, in, reuse)
}

// Variables lists the variables that the model's signatures use, sorted by name.
// A Keras export holds others too, which have no effect on its results. For a
// model with no signature, it lists them all.
func (m *Model) Variables() []Spec {
	return variableSpecs(m.model().Variables())
}

// Variable returns a copy of the value of one of [Model.Variables].
func (m *Model) Variable(ctx context.Context, name string) (*tensor.Tensor, error) {
	t, err := m.model().Get(ctx, name)
	return t, wrap(err, "read variable", name)
}

// SetVariable sets one of [Model.Variables] to a copy of t, which must have its
// dtype and shape. The model's files do not change.
func (m *Model) SetVariable(ctx context.Context, name string, t *tensor.Tensor) error {
	return wrap(m.model().Put(ctx, name, t), "set variable", name)
}

// Save writes a checkpoint of all the model's state, with the keys of the one in
// its variables folder. See [GraphContext.Save].
func (m *Model) Save(ctx context.Context, prefix string) error {
	return wrap(m.model().Save(ctx, prefix), "save checkpoint", prefix)
}

// Restore loads a checkpoint that has the keys of the model's own. It tries it
// on a second copy of the model first, so a wrong or damaged one changes nothing.
func (m *Model) Restore(ctx context.Context, prefix string) error {
	return wrap(m.model().Restore(ctx, prefix), "restore checkpoint", prefix)
}

// Close frees the model. Calls in progress finish or fail with [ErrModelClosed], and
// Close waits for them. It can be repeated. Results stay valid.
func (m *Model) Close() error { return wrap(m.model().Close(), "close model") }
