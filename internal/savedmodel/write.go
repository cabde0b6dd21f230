package savedmodel

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/internal/checkpoint"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

// Write writes a SavedModel to dir, which must be new or empty, whole or not at all.
// It takes over c.Graph.
func Write(ctx context.Context, dir string, c *Contents) error {
	f, err := c.File()
	if err != nil {
		return err
	}
	if len(f.state.initializers) > 0 {
		return errors.New("a variable has no value yet")
	}
	return f.Export(ctx, dir, func(prefix string) error { return checkpoint.WriteTensors(ctx, prefix, f.state.keys, f.state.values) })
}

const binaryFile = "saved_model.pb"

// companions are what loaders, servers and our command read from a model's folder.
// The fingerprint is not one, since it describes the old variables.
var companions = []string{"assets", "assets.extra", "keras_metadata.pb", "config.json", "preprocessor_config.json"}

// Export is Write for a model as it was read. It calls save, if the model has a
// saver, to write the checkpoint.
func (f *File) Export(ctx context.Context, dir string, save func(prefix string) error) error {
	if err := errs.OfContext(ctx); err != nil {
		return err
	}
	hasSaver := f.Meta.SaverDef.GetSaveTensorName() != ""
	if path, err := filepath.Abs(dir); err == nil && hasSaver {
		if err := checkpoint.CheckReadable(dir, path); err != nil {
			return err
		}
	}
	return checkpoint.WriteFolder(dir, binaryFile, func(staged string) error {
		if err := f.writeGraph(filepath.Join(staged, binaryFile)); err != nil {
			return err
		}
		if err := f.copyFiles(ctx, staged); err != nil {
			return err
		}
		if err := os.Mkdir(filepath.Join(staged, "variables"), 0o777); err != nil {
			return err
		}
		if hasSaver {
			if err := save(filepath.Join(staged, "variables", "variables")); err != nil {
				return err
			}
		}
		return errs.OfContext(ctx)
	})
}

// writeGraph leaves out a folder's other graphs, since the checkpoint may lack their variables.
func (f *File) writeGraph(path string) (err error) {
	meta := proto.CloneOf(f.Meta)
	if meta.GraphDef, err = f.GraphDef(); err != nil {
		return err
	}
	if meta.MetaInfoDef == nil {
		meta.MetaInfoDef = new(tfpb.MetaGraphDef_MetaInfoDef)
	}
	if len(meta.MetaInfoDef.Tags) == 0 {
		meta.MetaInfoDef.Tags = []string{servingTag}
	}
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(&tfpb.SavedModel{SavedModelSchemaVersion: 1, MetaGraphs: []*tfpb.MetaGraphDef{meta}})
	if err != nil {
		return err
	}
	if len(data) > maxFileSize {
		return errors.New("the graph must be under 2 GiB; hold its large constants in variables")
	}
	return os.WriteFile(path, data, 0o666)
}

// maxHeldGraph is the largest GraphDef that a File keeps once the model has its own copy.
const maxHeldGraph = 16 << 20

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// ReleaseGraph frees a GraphDef that is large, and that GraphDef can read again.
func (f *File) ReleaseGraph() {
	if f.path != "" && len(f.Meta.GraphDef) > maxHeldGraph {
		f.graphSum, f.Meta.GraphDef = crc32.Checksum(f.Meta.GraphDef, castagnoli), nil
	}
}

// GraphDef returns the graph as it was read, without what an engine adds.
func (f *File) GraphDef() ([]byte, error) {
	if f.Meta.GraphDef != nil {
		return f.Meta.GraphDef, nil
	}
	again, err := Read(f.path, append([]string{}, f.Meta.GetMetaInfoDef().GetTags()...))
	if err != nil {
		return nil, fmt.Errorf("read the model's graph again: %w", err)
	}
	if crc32.Checksum(again.Meta.GraphDef, castagnoli) != f.graphSum {
		return nil, fmt.Errorf("the graph in %s has changed since the model was loaded", f.path)
	}
	return again.Meta.GraphDef, nil
}

func (f *File) copyFiles(ctx context.Context, to string) error {
	assets, err := f.assetDefs()
	if err != nil {
		return err
	}
	for _, asset := range assets {
		if !filepath.IsLocal(asset.Filename) {
			return fmt.Errorf("the asset %q is outside the model's assets folder", asset.Filename)
		}
		path := f.assetPath(asset.Filename)
		if _, err := os.Stat(path); err != nil && f.missing[path] != nil { // the model loads without it
			continue
		}
		if err := copyTree(ctx, path, filepath.Join(to, "assets", asset.Filename), nil); err != nil {
			return fmt.Errorf("copy an asset: %w", err)
		}
	}
	for _, name := range companions {
		path := filepath.Join(f.Dir, name)
		if _, err := os.Stat(path); f.Dir == "" || errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := copyTree(ctx, path, filepath.Join(to, name), nil); err != nil {
			return err
		}
	}
	return nil
}

// copyTree follows links, as a download cache is made of them, and replaces no file.
func copyTree(ctx context.Context, from, to string, parents []fs.FileInfo) error {
	if err := errs.OfContext(ctx); err != nil {
		return err
	}
	info, err := os.Stat(from)
	switch {
	case err != nil:
		return err
	case info.Mode().IsRegular():
		return copyFile(from, to)
	case !info.IsDir():
		return fmt.Errorf("%s is neither a file nor a folder", from)
	}
	if err := os.MkdirAll(to, 0o777); err != nil {
		return err
	}
	if slices.ContainsFunc(parents, func(parent fs.FileInfo) bool { return os.SameFile(parent, info) }) {
		return fmt.Errorf("%s leads back into what is being copied", from)
	}
	made, err := os.Stat(to)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(from)
	for _, entry := range entries {
		if err := copyTree(ctx, filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name()), append(parents, info, made)); err != nil {
			return err
		}
	}
	return err
}

func copyFile(from, to string) error {
	if _, err := os.Stat(to); err == nil {
		return nil
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}
