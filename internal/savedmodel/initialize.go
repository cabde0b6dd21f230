package savedmodel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/internal/checkpoint"
	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/session"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Initialize restores the variables, then runs the ops that fill the tables.
// served names the nodes that the signatures run.
func (f *File) Initialize(e *engine.Engine, served []string) error {
	initializers, err := f.initializers(e.Graph().Index)
	if err != nil {
		return err
	}
	if f.missing, err = f.findAssets(e.Graph().Index, initializers, served); err != nil {
		return err
	}
	if f.state != nil {
		return f.state.apply(e, func() error { return f.runInitializers(e, initializers) })
	}
	if err := f.restoreOwnVariables(e); err != nil {
		return cmp.Or(checkpoint.CheckReadable(f.Dir, f.Dir), explainRestore(err))
	}
	return f.runInitializers(e, initializers)
}

func (f *File) runInitializers(e *engine.Engine, initializers []string) error {
	if len(initializers) == 0 {
		return nil
	}
	err := session.RunTargets(context.Background(), e, f.assets, initializers...)
	for path, why := range f.missing {
		if errs.Mentions(err, path) {
			return why
		}
	}
	if err != nil {
		return fmt.Errorf("initialize the tables: %w", err)
	}
	return nil
}

func (f *File) restoreOwnVariables(e *engine.Engine) error {
	if f.Meta.SaverDef.GetRestoreOpName() == "" {
		return nil
	}
	if _, err := os.Stat(f.variables + ".index"); err != nil && !e.Graph().Index.Facts().SavedState {
		return nil
	}
	restore := func(prefix string) error { return f.Restore(context.Background(), e, prefix) }
	if checkpoint.CheckReadable(f.Dir, f.Dir) != nil { // the op may have nothing to read
		return restore(f.variables)
	}
	// Nothing has used the variables, so a failed try does no harm.
	return checkpoint.Read(f.variables, restore, func(string) error { return nil })
}

// Restore runs the model's own op for reading a checkpoint.
func (f *File) Restore(ctx context.Context, e *engine.Engine, prefix string) error {
	return f.runSaver(ctx, e, prefix, f.Meta.SaverDef.GetRestoreOpName())
}

// Save runs the model's own op for writing a checkpoint.
func (f *File) Save(ctx context.Context, e *engine.Engine, prefix string) error {
	return f.runSaver(ctx, e, prefix, f.Meta.SaverDef.GetSaveTensorName())
}

func (f *File) runSaver(ctx context.Context, e *engine.Engine, prefix, op string) error {
	if op == "" {
		return errors.New("the model has no variables")
	}
	feeds := engine.Tensors{f.Meta.SaverDef.FilenameTensorName: tensor.Scalar(prefix)}
	maps.Copy(feeds, f.assets)
	return session.RunTargets(ctx, e, feeds, op)
}

func (f *File) initOp() string {
	if def, ok := f.Meta.SignatureDef[initOpSignature]; ok {
		return def.GetOutputs()[initOpSignature].GetName()
	}
	for _, collection := range []string{mainOpCollection, "legacy_init_op"} {
		if ops := f.Meta.CollectionDef[collection].GetNodeList().GetValue(); len(ops) > 0 {
			return ops[0]
		}
	}
	return ""
}

// initializers returns the nodes to run at load. For a model that names none, those
// are the ones that Python runs: of TensorFlow 1's tables and local variables.
func (f *File) initializers(index *graphdef.Index) ([]string, error) {
	if op := f.initOp(); op != "" {
		return []string{graphdef.ParseEndpoint(op).Node}, nil
	}
	names := slices.Clone(f.Meta.CollectionDef["table_initializer"].GetNodeList().GetValue())
	for _, serialized := range f.Meta.CollectionDef["local_variables"].GetBytesList().GetValue() {
		variable := new(tfpb.VariableDef)
		if err := proto.Unmarshal(serialized, variable); err != nil {
			return nil, fmt.Errorf("read the list of local variables: %w", err)
		}
		names = append(names, variable.InitializerName)
	}
	nodes := lists.Map(names, func(name string) string { return graphdef.ParseEndpoint(name).Node })
	return slices.DeleteFunc(nodes, func(name string) bool { return !runsUnfed(index, name) }), nil
}

// runsUnfed is false for an initializer that was pruned, or that the user is to feed.
func runsUnfed(index *graphdef.Index, name string) bool {
	for _, node := range index.Needed([]string{name}, nil) {
		if node.Op == "" || node.Op == "Placeholder" {
			return false
		}
	}
	return true
}
