package tf

import (
	"context"
	"errors"

	"github.com/tensorbridge/tensorbridge/internal/build"
	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/model"
	"github.com/tensorbridge/tensorbridge/internal/savedmodel"
)

// Compile calls build once, and makes a model of its graph. The placeholders are
// the inputs of the default signature, and the map is its outputs. Variables are
// initialized, and so are hash tables. It takes the options of [LoadSavedModel].
//
// The error lists the Builder's mistakes, as that of [Builder.Build] does.
func Compile(build func(b *Builder) map[string]Output, opts ...Option) (*Model, error) {
	m, err := compile(build, opts)
	return (*Model)(m), wrap(err, "compile")
}

func compile(body func(b *Builder) map[string]Output, opts []Option) (*model.Model, error) {
	o, err := collectOptions(opts, forModel)
	switch {
	case err != nil:
		return nil, err
	case o.tags != nil:
		return nil, errors.New("WithTags applies only to a model that is loaded")
	case body == nil:
		return nil, errors.New("the function is nil")
	}
	contents, err := build.Compile(func(b *build.Builder) map[string]build.Output {
		return convertOutputs[build.Output](body((*Builder)(b)))
	})
	if err != nil {
		return nil, err
	}
	defer contents.Close()
	return model.Compile(contents, o.modelConfig())
}

// Import adds one of a model's signatures to the graph of [Compile], and returns
// its outputs by name. The empty key means the default signature. Each input that
// is not given becomes an input of the compiled model, under its own name.
//
// The compiled model starts with m's present variables and tables. After that the
// two are independent, and m can be closed. Its operations and variables are named
// under "model/", or under the name given by [Builder.Named].
func (b *Builder) Import(m *Model, key string, inputs map[string]Output) map[string]Output {
	extract := func() (engine.Request, *savedmodel.Contents, error) {
		return m.model().Extract(context.Background(), m.model().Key(key))
	}
	return convertOutputs[Output](b.builder().Import(extract, convertOutputs[build.Output](inputs)))
}

func convertOutputs[To, From Output | build.Output](from map[string]From) map[string]To {
	to := make(map[string]To, len(from))
	for name, o := range from {
		to[name] = To(o)
	}
	return to
}

// Export writes the model as a SavedModel, with its present variables and tables,
// and its assets. dir must be new or empty, and a failure leaves it as it was.
//
// A loaded model keeps its graph, signatures and Python objects. Its assets are
// copied from its folder, so they must still be there.
func (m *Model) Export(ctx context.Context, dir string) error {
	return wrap(m.model().Export(ctx, dir), "export", dir)
}
