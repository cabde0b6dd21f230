package tf_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

const (
	savedGraphFile    = "saved_model.pb"
	variableIndexFile = "variables/variables.index"
	variableDataFile  = "variables/variables.data-00000-of-00001"
)

func scratchModel(t *testing.T, name string) string {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(modelDir(name))))
	return dir
}

// modelWithEdit copies a model and changes one of its files.
func modelWithEdit(t *testing.T, name, file string, edit func([]byte) []byte) string {
	dir := scratchModel(t, name)
	data, err := os.ReadFile(filepath.Join(dir, file))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, file), edit(data), 0o600))
	return dir
}

// modelWithGraphEdit copies a model and changes its graph.
func modelWithGraphEdit(t *testing.T, name string, edit func(*tfpb.MetaGraphDef, *tfpb.GraphDef)) string {
	return modelWithEdit(t, name, savedGraphFile, func(data []byte) []byte {
		saved, graph := new(tfpb.SavedModel), new(tfpb.GraphDef)
		require.NoError(t, proto.Unmarshal(data, saved))
		meta := saved.MetaGraphs[0]
		require.NoError(t, proto.Unmarshal(meta.GraphDef, graph))
		edit(meta, graph)
		var err error
		meta.GraphDef, err = proto.Marshal(graph)
		require.NoError(t, err)
		data, err = proto.Marshal(saved)
		require.NoError(t, err)
		return data
	})
}

func nodesOfType(graph *tfpb.GraphDef, op string) []*tfpb.NodeDef {
	nodes := slices.Clone(graph.Node)
	for _, function := range graph.GetLibrary().GetFunction() {
		nodes = append(nodes, function.NodeDef...)
	}
	return slices.DeleteFunc(nodes, func(node *tfpb.NodeDef) bool { return node.Op != op })
}

func modelWithOpReplaced(t *testing.T, name, op, replacement string) string {
	return modelWithGraphEdit(t, name, func(_ *tfpb.MetaGraphDef, graph *tfpb.GraphDef) {
		for _, node := range nodesOfType(graph, op) {
			node.Op = replacement
		}
	})
}

// assertLoadFails also checks that the failure leaves nothing behind.
func assertLoadFails(t *testing.T, dir string, mentions ...string) {
	t.Helper()
	before := settledStats()
	m, err := tf.LoadSavedModel(dir)
	if err == nil {
		require.NoError(t, m.Close())
	}
	for _, text := range append(mentions, dir) {
		assert.ErrorContains(t, err, text)
	}
	awaitStats(t, before)
}

func TestWhatIsNotASavedModelIsRecognized(t *testing.T) {
	root := t.TempDir()
	for _, file := range []string{"m.keras", "m.H5", "versions/9/saved_model.pb", "versions/10/saved_model.pb", "text/saved_model.pbtxt", "other/notes"} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, file)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(root, file), nil, 0o600))
	}
	for path, advice := range map[string]string{
		"m.keras":                   "load_model(file).export(folder)",
		"m.H5":                      "load_model(file).export(folder)",
		"versions":                  "such as " + filepath.Join(root, "versions", "10"),
		"versions/9/saved_model.pb": "pass the folder",
		"text":                      "holds no graph",
		"other":                     "tf.saved_model.save",
		"absent":                    "no such file",
	} {
		assertLoadFails(t, filepath.Join(root, path), advice)
	}
	_, err := tf.LoadSavedModel(filepath.Join(root, "absent"))
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

func TestTruncatedFilesAreFoundAtLoad(t *testing.T) {
	for _, file := range []string{savedGraphFile, variableIndexFile, variableDataFile} {
		for _, keep := range []func(int) int{
			func(int) int { return 0 }, func(int) int { return 2 }, func(n int) int { return n / 2 }, func(n int) int { return n - 1 },
		} {
			dir := modelWithEdit(t, "affine", file, func(data []byte) []byte { return data[:keep(len(data))] })
			assertLoadFails(t, dir, "truncated", "copy or export the model again")
		}
	}
}

func TestCorruptedVariablesAreFoundAtLoad(t *testing.T) {
	for _, file := range []string{variableIndexFile, variableDataFile} {
		for _, percent := range []int{0, 1, 30, 50, 100} {
			dir := modelWithEdit(t, "affine", file, func(data []byte) []byte {
				data[(len(data)-1)*percent/100] ^= 0x40
				return data
			})
			assertLoadFails(t, dir, "damaged", "copy or export the model again")
		}
	}
}

func TestMissingFilesAreNamed(t *testing.T) {
	for _, c := range []struct{ model, file string }{
		{"affine", variableIndexFile}, {"affine", variableDataFile}, {"affine", "variables"}, {"text", "assets/vocab.txt"},
	} {
		dir := scratchModel(t, c.model)
		require.NoError(t, os.RemoveAll(filepath.Join(dir, c.file)))
		assertLoadFails(t, dir, c.file, "copy", "again")
	}
}

func TestModelWhoseOnlyStateIsATableNeedsItsVariablesFolder(t *testing.T) {
	dir := scratchModel(t, "saved_table")
	require.NoError(t, os.RemoveAll(filepath.Join(dir, "variables")))
	assertLoadFails(t, dir, variableIndexFile)
	out := call(t, signature(t, load(t, "saved_table"), ""), tf.Tensors{"x": tensor.Scalar[int64](1)})
	assert.Equal(t, []int64{7}, values[int64](t, out["y"]))
}

func TestLoadFollowsALinkOnceSoThatVersionsDoNotMix(t *testing.T) {
	dir, link := scratchModel(t, "affine"), filepath.Join(t.TempDir(), "current")
	require.NoError(t, os.Symlink(dir, link))
	require.NoError(t, os.Remove(filepath.Join(dir, variableDataFile)))
	assertLoadFails(t, link, filepath.Join(dir, variableDataFile))
}

func TestFolderMayHaveAnyName(t *testing.T) {
	for _, name := range []string{"model [v2]", "what?*", `back\slash`, "模型"} {
		dir := filepath.Join(t.TempDir(), name)
		require.NoError(t, os.CopyFS(dir, os.DirFS(modelDir("text"))))
		if m, err := tf.LoadSavedModel(dir); assert.NoError(t, err) {
			require.NoError(t, m.Close())
		}
	}
}

func TestWrongTagListsTheRightOnes(t *testing.T) {
	_, err := tf.LoadSavedModel(modelDir("affine"), tf.WithTags("serving"))
	assert.ErrorContains(t, err, `no graph has the tags ["serving"]; the tag sets are [["serve"]]: pick one with tf.WithTags`)
}

func TestUnregisteredOpIsNamedWithTheOptionThatLoadsIt(t *testing.T) {
	assertLoadFails(t, modelWithOpReplaced(t, "untagged", "Neg", "Unheard"), `"Unheard"`, "tf.WithOpLibraries")
	assertLoadFails(t, modelWithOpReplaced(t, "affine", "AddV2", "Unheard"), `"Unheard"`, "tf.WithOpLibraries") // in a function
}

func TestModelTooNewForTheLibrarySaysSo(t *testing.T) {
	library, err := tf.Library()
	require.NoError(t, err)
	for name, edit := range map[string]func(*tfpb.GraphDef){
		"format": func(graph *tfpb.GraphDef) { graph.Versions.MinConsumer = 99999 },
		"op": func(graph *tfpb.GraphDef) {
			for _, node := range nodesOfType(graph, "AddV2") {
				node.Op = "AddV9"
			}
		},
		"kernel": func(graph *tfpb.GraphDef) {
			dtype := &tfpb.AttrValue{Value: &tfpb.AttrValue_Type{Type: int32(tensor.Float32)}}
			graph.Node = append(graph.Node,
				&tfpb.NodeDef{Name: "new", Op: "Placeholder", Attr: map[string]*tfpb.AttrValue{"dtype": dtype}},
				&tfpb.NodeDef{Name: "use", Op: "NcclBroadcast", Input: []string{"new"}, Attr: map[string]*tfpb.AttrValue{"T": dtype, "shape": {Value: &tfpb.AttrValue_Shape{Shape: new(tfpb.TensorShape)}}}})
		},
		"dtype": func(graph *tfpb.GraphDef) {
			for _, node := range nodesOfType(graph, "AddV2") {
				node.Attr["T"].Value = &tfpb.AttrValue_Type{Type: int32(tensor.Bool)}
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := modelWithGraphEdit(t, "affine", func(meta *tfpb.MetaGraphDef, graph *tfpb.GraphDef) {
				meta.MetaInfoDef.TensorflowVersion = "9.0.0"
				edit(graph)
			})
			_, err := tf.LoadSavedModel(dir)
			require.ErrorContains(t, err, "TensorFlow 9.0.0 saved this model, and the library is "+library.Version)
			assert.NotContains(t, err.Error(), "truncated")
		})
	}
}

func TestKerasModelSavedInsideAModuleSaysHowToExportIt(t *testing.T) {
	x, _ := ramp(t, 1, 2)
	_, err := load(t, "keras_in_module").Call(t.Context(), tf.Tensors{"x": x})
	require.ErrorContains(t, err, "Keras 3 model is saved inside a tf.Module; in Python, save it with model.export(folder)")
	require.ErrorAs(t, err, new(*tf.StatusError))

	_, err = tf.NewHolder(t.Context(), modelDir("keras_in_module"), tf.HolderConfig{})
	assert.ErrorContains(t, err, "model.export(folder)")
}

func TestCustomOpLibraryLoadsAndRuns(t *testing.T) {
	if !inOwnProcess(t) { // an op can be registered only once
		return
	}
	library, err := tf.Library()
	require.NoError(t, err)
	lib, built := filepath.Dir(library.Path), filepath.Join(t.TempDir(), "triple.so")
	framework, err := filepath.Glob(filepath.Join(lib, "libtensorflow_framework.*2*"))
	require.NoError(t, err)
	require.NotEmpty(t, framework)
	output, err := exec.Command("cc", "-shared", "-fPIC", "-o", built, "testdata/ops/triple.c", framework[0]).CombinedOutput()
	require.NoError(t, err, "%s", output)

	dir := modelWithOpReplaced(t, "untagged", "Neg", "Triple")
	assertLoadFails(t, dir, `"Triple"`)
	h, err := tf.NewHolder(t.Context(), dir, tf.HolderConfig{Options: []tf.Option{tf.WithOpLibraries(built)}})
	require.NoError(t, err)
	defer func() { require.NoError(t, h.Close()) }()
	require.NoError(t, h.Reload(t.Context(), dir))
	out, _, err := h.Call(t.Context(), tf.Tensors{"x": tensor.Scalar[float32](2)})
	require.NoError(t, err)
	assert.Equal(t, []float32{6}, values[float32](t, out["y"]))
}

func TestFolderThatTensorFlowTakesForAPatternIsNamedAsTheCause(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "model[1]")
	require.NoError(t, os.CopyFS(dir, os.DirFS(modelDir("mlp"))))
	_, err := tf.LoadSavedModel(dir)
	require.ErrorContains(t, err, "path that holds [")
}
