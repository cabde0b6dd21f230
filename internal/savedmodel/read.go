package savedmodel

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

// File is the chosen graph of a SavedModel's folder, or a MetaGraph's file, or
// what [Contents] would be written as.
type File struct {
	Dir       string // absolute; empty if there is none
	Meta      *tfpb.MetaGraphDef
	path      string           // what Read can read it from again
	graphSum  uint32           // of a GraphDef that ReleaseGraph has dropped
	variables string           // the prefix of its checkpoint
	assets    engine.Tensors   // set by Initialize
	missing   map[string]error // likewise: the assets that it could do without, by path

	// These are only for a File that was made from Contents.
	assetSources map[string]string // paths, by the name in the assets folder
	state        *state
}

// Read reads the graph that has exactly these tags. With nil tags it reads the
// only graph, or else the one tagged "serve".
func Read(dir string, tags []string) (*File, error) {
	if dir == "" {
		return nil, errors.New("the folder's name is empty")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(dir); err == nil && !info.IsDir() && strings.HasSuffix(dir, metaSuffix) {
		return readMetaGraph(dir, tags)
	}
	// A link that moves to the next version must not mix the files of two.
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return nil, err
	}
	data, err := readBinary(dir)
	if err != nil {
		return nil, err
	}
	file := new(tfpb.SavedModel)
	if err = proto.Unmarshal(data, file); err == nil && len(file.MetaGraphs) == 0 {
		err = errNoGraph
	}
	if err != nil {
		return nil, fmt.Errorf("the model's file is truncated or damaged; copy or export the model again: %w", err)
	}
	meta, err := chooseGraph(file.MetaGraphs, tags)
	return &File{Dir: dir, Meta: meta, path: dir, variables: filepath.Join(dir, "variables", "variables")}, err
}

var errNoGraph = errors.New("it holds no graph")

// readBinary prefers the binary file to the text one, as TensorFlow does.
func readBinary(dir string) ([]byte, error) {
	data, binaryErr := os.ReadFile(filepath.Join(dir, "saved_model.pb"))
	if binaryErr == nil {
		return data, nil
	}
	if !errors.Is(binaryErr, fs.ErrNotExist) {
		return nil, notASavedModel(dir, binaryErr)
	}
	text, err := os.ReadFile(filepath.Join(dir, "saved_model.pbtxt"))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, notASavedModel(dir, binaryErr)
	case err != nil:
		return nil, err
	}
	return fromText("SavedModel", text)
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
		return errors.New("this is a file; pass the folder that holds saved_model.pb, or a checkpoint's .meta file")
	case !errors.Is(cause, fs.ErrNotExist):
		return cause
	}
	inside, _ := fs.Glob(os.DirFS(path), "*/saved_model.pb*") // only a bad pattern fails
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

func chooseGraph(graphs []*tfpb.MetaGraphDef, tags []string) (*tfpb.MetaGraphDef, error) {
	tagSet := func(tags []string) []string { return slices.Compact(slices.Sorted(slices.Values(tags))) }
	want := []string{"serve"}
	if tags != nil {
		want = tagSet(tags)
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
