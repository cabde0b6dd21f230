package savedmodel

import (
	"fmt"
	"os"
	"path/filepath"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

func (f *File) assetDefs() ([]*tfpb.AssetFileDef, error) {
	if len(f.Meta.AssetFileDef) > 0 {
		return f.Meta.AssetFileDef, nil
	}
	var assets []*tfpb.AssetFileDef
	for _, packed := range f.Meta.CollectionDef["saved_model_assets"].GetAnyList().GetValue() {
		asset := new(tfpb.AssetFileDef)
		if err := proto.Unmarshal(packed.Value, asset); err != nil {
			return nil, fmt.Errorf("read the list of assets: %w", err)
		}
		assets = append(assets, asset)
	}
	return assets, nil
}

func (f *File) assetPath(name string) string {
	if path, ok := f.assetSources[name]; ok {
		return path
	}
	return filepath.Join(f.Dir, "assets", name)
}

// findAssets sets f.assets to each one's path, by the name of the tensor that takes it.
// It fails for a missing one that a call could open, and returns the other missing ones' paths.
func (f *File) findAssets(index *graphdef.Index, initializers, served []string) (missing map[string]error, err error) {
	assets, err := f.assetDefs()
	if err != nil {
		return nil, err
	}
	f.assets, missing = engine.Tensors{}, map[string]error{}
	for _, asset := range assets {
		name, path := asset.GetTensorInfo().GetName(), f.assetPath(asset.Filename)
		f.assets[name] = tensor.Scalar(path)
		if _, err := os.Stat(path); err != nil {
			missing[path] = fmt.Errorf("an asset is missing; copy the model again with its assets folder: %w", err)
			if reaches(index, graphdef.ParseEndpoint(name).Node, initializers, served) {
				return nil, missing[path]
			}
		}
	}
	return missing, nil
}

// reaches reports whether the served nodes need an asset's node, or a variable,
// table or iterator to which the initializers hand what comes from it.
func reaches(index *graphdef.Index, asset string, initializers, served []string) bool {
	initializing, readers := index.Needed(initializers, nil), map[string][]string{}
	for name, node := range initializing {
		for _, input := range node.Inputs {
			readers[input.Node] = append(readers[input.Node], name)
		}
	}
	holdsState := func(at graphdef.Endpoint) bool {
		op, ok := graphdef.LookupOp(initializing[at.Node].Op)
		return ok && op.Attr("shared_name") != nil
	}
	needed, seen := index.Needed(served, nil), map[string]bool{}
	for pending := []string{asset}; len(pending) > 0; pending = pending[1:] {
		name := pending[0]
		if _, ok := needed[name]; ok {
			return true
		}
		if seen[name] {
			continue
		}
		seen[name] = true
		pending = append(pending, readers[name]...)
		for _, input := range initializing[name].Inputs {
			if holdsState(input) {
				pending = append(pending, input.Node)
			}
		}
	}
	return false
}
