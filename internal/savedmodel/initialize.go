package savedmodel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/internal/checkpoint"
	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Initialize restores the variables, then runs the op that fills the tables.
func (f *File) Initialize(e *engine.Engine) (err error) {
	if f.assets, err = f.assetFeeds(); err != nil {
		return err
	}
	if err := f.restoreOwnVariables(e); err != nil {
		return cmp.Or(checkpoint.CheckReadable(f.Dir, f.Dir), explainRestore(err))
	}
	if op := f.initOp(); op != "" {
		if err := e.RunTargets(context.Background(), f.assets, op); err != nil {
			return fmt.Errorf("initialize the tables: %w", err)
		}
	}
	return nil
}

func (f *File) restoreOwnVariables(e *engine.Engine) error {
	if f.Meta.SaverDef.GetRestoreOpName() == "" {
		return nil
	}
	prefix := filepath.Join(f.Dir, "variables", "variables")
	if _, err := os.Stat(prefix + ".index"); err != nil {
		if !e.Graph().Index.Facts().SavedState {
			return nil
		}
		return err
	}
	return f.Restore(context.Background(), e, prefix)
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
	return e.RunTargets(ctx, feeds, op)
}

func (f *File) initOp() string {
	if def, ok := f.Meta.SignatureDef[initOpSignature]; ok {
		return def.GetOutputs()[initOpSignature].GetName()
	}
	for _, collection := range []string{"saved_model_main_op", "legacy_init_op"} {
		if ops := f.Meta.CollectionDef[collection].GetNodeList().GetValue(); len(ops) > 0 {
			return ops[0]
		}
	}
	return ""
}

// assetFeeds returns each asset's path, by the name of the tensor that takes it.
func (f *File) assetFeeds() (engine.Tensors, error) {
	assets := f.Meta.AssetFileDef
	if len(assets) == 0 {
		for _, packed := range f.Meta.CollectionDef["saved_model_assets"].GetAnyList().GetValue() {
			asset := new(tfpb.AssetFileDef)
			if err := proto.Unmarshal(packed.Value, asset); err != nil {
				return nil, fmt.Errorf("read the list of assets: %w", err)
			}
			assets = append(assets, asset)
		}
	}
	feeds := engine.Tensors{}
	for _, asset := range assets {
		path := filepath.Join(f.Dir, "assets", asset.Filename)
		if _, err := os.Stat(path); err != nil {
			return nil, fmt.Errorf("an asset is missing; copy the model again with its assets folder: %w", err)
		}
		feeds[asset.GetTensorInfo().GetName()] = tensor.Scalar(path)
	}
	return feeds, nil
}
