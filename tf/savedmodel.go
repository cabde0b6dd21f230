package tf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

const (
	initOpSignature  = "__saved_model_init_op"
	trainOpSignature = "__saved_model_train_op"
)

// savedModel is the chosen graph of a SavedModel folder.
//
// We import, restore and initialize it ourselves. A session from
// TF_LoadSessionFromSavedModel breaks for good when a node is added to a model
// that is newer than the library, and we add nodes.
type savedModel struct {
	dir    string // absolute
	meta   *tfpb.MetaGraphDef
	assets Tensors // set by initialize
}

func readSavedModel(dir string, o *options) (*savedModel, error) {
	if dir == "" {
		return nil, errors.New("the folder's name is empty")
	}
	dir, err := filepath.Abs(dir)
	if err == nil {
		// A link that moves to the next version must not mix the files of two.
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(filepath.Join(dir, "saved_model.pb"))
	if err != nil {
		return nil, notASavedModel(dir, err)
	}
	file := new(tfpb.SavedModel)
	if err = (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(data, file); err == nil && len(file.MetaGraphs) == 0 {
		err = errors.New("it holds no graph")
	}
	if err != nil {
		return nil, fmt.Errorf("saved_model.pb is truncated or damaged; copy or export the model again: %w", err)
	}
	meta, err := chooseGraph(file.MetaGraphs, o)
	return &savedModel{dir: dir, meta: meta}, err
}

// notASavedModel recognizes what people pass by mistake.
func notASavedModel(path string, cause error) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case !info.IsDir() && slices.Contains([]string{".keras", ".h5", ".hdf5"}, strings.ToLower(filepath.Ext(path))):
		return errors.New(`this is a Keras file, not a SavedModel; in Python, run keras.models.load_model(file).export(folder) and load that folder`)
	case !info.IsDir():
		return errors.New("this is a file; pass the folder that holds saved_model.pb")
	case !errors.Is(cause, fs.ErrNotExist):
		return cause
	}
	if _, err := os.Stat(filepath.Join(path, "saved_model.pbtxt")); err == nil {
		return errors.New("the model is in text form (saved_model.pbtxt); save it again in binary form")
	}
	inside, _ := fs.Glob(os.DirFS(path), "*/saved_model.pb") // only a bad pattern fails
	if len(inside) == 0 {
		return fmt.Errorf("the folder is not a SavedModel; export one with tf.saved_model.save or Keras's model.export: %w", cause)
	}
	newest := filepath.Dir(slices.MaxFunc(inside, func(a, b string) int { return versionOf(a) - versionOf(b) }))
	return fmt.Errorf("the folder holds SavedModels but is not one; pass one of them, such as %s", filepath.Join(path, newest))
}

func versionOf(file string) int {
	version, _ := strconv.Atoi(filepath.Dir(file)) // 0 for a folder that is not numbered
	return max(version, 0)
}

func chooseGraph(graphs []*tfpb.MetaGraphDef, o *options) (*tfpb.MetaGraphDef, error) {
	tagSet := func(tags []string) []string { return slices.Compact(slices.Sorted(slices.Values(tags))) }
	want := []string{"serve"}
	if o.hasTags {
		want = tagSet(o.tags)
	} else if len(graphs) == 1 {
		return graphs[0], nil
	}
	var have [][]string
	for _, graph := range graphs {
		tags := tagSet(graph.GetMetaInfoDef().GetTags())
		if slices.Equal(tags, want) {
			return graph, nil
		}
		have = append(have, tags)
	}
	return nil, fmt.Errorf("no graph has the tags %q; the tag sets are %q: pick one with tf.WithTags", want, have)
}

// explain points out a model that is newer than the library, when TensorFlow refuses it.
func (m *savedModel) explain(err error) error {
	status, ok := errors.AsType[*StatusError](err)
	if !ok || status.blamesFile() {
		return err
	}
	library, _ := cbridge.Load() // TensorFlow has answered, so it is loaded
	if saved := m.meta.GetMetaInfoDef().GetTensorflowVersion(); cbridge.Older(library.Version, saved) {
		return fmt.Errorf("%w (TensorFlow %s saved this model, and the library is %s: it may need a newer library)", err, saved, library.Version)
	}
	return err
}

var errUnsavedVariable = errors.New("the model uses a variable that was not saved with it, " +
	"as happens when a Keras 3 model is saved inside a tf.Module; " +
	"in Python, save it with model.export(folder) or keras.export.ExportArchive")

// explainUnsaved recognizes a call that failed for want of a variable.
func explainUnsaved(err error) error {
	if status, ok := errors.AsType[*StatusError](err); ok && strings.Contains(status.Message, "Could not find variable") {
		return fmt.Errorf("%w: %w", errUnsavedVariable, err)
	}
	return err
}

// initialize restores the variables, then runs the op that fills the tables.
func (m *savedModel) initialize(e *engine) error {
	assets, err := m.assetFeeds()
	if err != nil {
		return err
	}
	m.assets = assets
	if saver := m.meta.SaverDef; saver.GetRestoreOpName() != "" {
		if err := m.restore(e, saver); err != nil {
			return cmp.Or(checkReadable(m.dir, m.dir), explainRestore(err))
		}
	}
	if op := m.initOp(); op != "" {
		if err := e.runOnce(context.Background(), assets, op); err != nil {
			return fmt.Errorf("initialize the tables: %w", err)
		}
	}
	return nil
}

// explainRestore blames the files only when it should: restoring is the first
// run, so TensorFlow also reports there what it cannot do with the graph.
func explainRestore(err error) error {
	if status, ok := errors.AsType[*StatusError](err); ok && !status.blamesFile() {
		return fmt.Errorf("restore the variables: %w", err)
	}
	return fmt.Errorf("the files in variables/ are missing, truncated or damaged; copy or export the model again: %w", err)
}

func (e *StatusError) blamesFile() bool {
	return e.Code == DataLoss || e.Code == OutOfRange ||
		e.Code == NotFound && (strings.Contains(e.Message, "No such file") || strings.Contains(e.Message, "not found in checkpoint"))
}

func (m *savedModel) restore(e *engine, saver *tfpb.SaverDef) error {
	prefix := filepath.Join(m.dir, "variables", "variables")
	if _, err := os.Stat(prefix + ".index"); err != nil {
		if !e.index.savedState {
			return nil
		}
		return err
	}
	return m.runSaver(context.Background(), e, prefix, saver.RestoreOpName)
}

func (m *savedModel) initOp() string {
	if def, ok := m.meta.SignatureDef[initOpSignature]; ok {
		return def.GetOutputs()[initOpSignature].GetName()
	}
	for _, collection := range []string{"saved_model_main_op", "legacy_init_op"} {
		if ops := m.meta.CollectionDef[collection].GetNodeList().GetValue(); len(ops) > 0 {
			return ops[0]
		}
	}
	return ""
}

// assetFeeds returns each asset's path, by the name of the tensor that takes it.
func (m *savedModel) assetFeeds() (Tensors, error) {
	assets := m.meta.AssetFileDef
	if len(assets) == 0 {
		for _, packed := range m.meta.CollectionDef["saved_model_assets"].GetAnyList().GetValue() {
			asset := new(tfpb.AssetFileDef)
			if err := proto.Unmarshal(packed.Value, asset); err != nil {
				return nil, fmt.Errorf("read the list of assets: %w", err)
			}
			assets = append(assets, asset)
		}
	}
	feeds := Tensors{}
	for _, asset := range assets {
		path := filepath.Join(m.dir, "assets", asset.Filename)
		if _, err := os.Stat(path); err != nil {
			return nil, fmt.Errorf("an asset is missing; copy the model again with its assets folder: %w", err)
		}
		feeds[asset.GetTensorInfo().GetName()] = tensor.Scalar(path)
	}
	return feeds, nil
}
