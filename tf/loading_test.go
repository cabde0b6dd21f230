package tf_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// scripts/make_loading_models.py writes these models. In most, the node "mul" is 3 * x.
var oneAndTwo, tripled = tf.Tensors{"x": tensor.Vector([]float32{1, 2})}, []float32{3, 6}

func loadFrom(t *testing.T, path string) *tf.Model {
	t.Helper()
	m, err := tf.LoadSavedModel(path)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, m.Close()) })
	return m
}

func TestModelRunsByTensorNames(t *testing.T) {
	for _, name := range []string{"no_signature", "text_form", "metagraph/model.meta"} {
		m := load(t, name)
		s, err := m.Prepare([]string{"x"}, []string{"mul"}, nil)
		require.NoError(t, err)
		assert.Equal(t, tripled, values[float32](t, call(t, s, oneAndTwo)["mul"]), name)
		assert.Equal(t, []float32{3}, variableAs[float32](t, m, "w"), name)
		_, err = m.Prepare([]string{"x"}, []string{"mull"}, nil)
		requireInputError(t, err, "mull", `did you mean "mul"`)
	}
	_, err := load(t, "no_signature").Call(t.Context(), oneAndTwo)
	assert.ErrorContains(t, err, "Model.Prepare")
	_, err = (*tf.Model)(nil).Prepare(nil, []string{"y"}, nil)
	assert.ErrorContains(t, err, "nil model")
}

func TestTablesAndLocalVariablesAreInitializedWithoutAnInitOp(t *testing.T) {
	out := call(t, signature(t, load(t, "table_without_init"), ""), tf.Tensors{"x": tensor.Vector([]string{"a"})})
	assert.Equal(t, []int32{4}, values[int32](t, out["y"]))
}

func TestTextFormLoadsAsEditorsSaveIt(t *testing.T) {
	edited := func(edit func([]byte) []byte) string { return modelWithEdit(t, "text_form", "saved_model.pbtxt", edit) }
	onWindows := edited(func(text []byte) []byte {
		return append([]byte("\ufeff# edited: today\r\n"), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))...)
	})
	for _, dir := range []string{modelDir("text_form"), onWindows} {
		assert.Equal(t, tripled, values[float32](t, call(t, signature(t, loadFrom(t, dir), ""), oneAndTwo)["y"]))
	}
	assertLoadFails(t, edited(func(text []byte) []byte { return text[:len(text)/2] }), "text form")
	assertLoadFails(t, edited(func(text []byte) []byte { return bytes.Replace(text, []byte("tags:"), []byte("tgas:"), 1) }), "line", "tgas")
}

func TestGraphIsImportedFromAMetaGraphOrFromText(t *testing.T) {
	dir := modelDir("metagraph")
	for _, name := range []string{"model.meta", "text.meta", "graph.pbtxt"} {
		data, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		g, err := tf.ImportGraph(data)
		require.NoError(t, err, name)
		c := graphContext(t)
		s := joined(t, c, "g", g)
		require.NoError(t, c.Restore(t.Context(), filepath.Join(dir, "model")))
		assert.Equal(t, tripled, fetchAs[float32](t, s, oneAndTwo, "mul"), name)
	}
}

func TestBinaryGraphIsNeverTakenForText(t *testing.T) {
	for length := 1; length < 130; length++ { // some of the lengths are letters, colons and braces
		b := tf.NewBuilder()
		b.Named(strings.Repeat("n", length)).Op("NoOp", nil)
		var written bytes.Buffer
		_, err := builtGraph(t, b).WriteTo(&written)
		require.NoError(t, err)
		_, err = tf.ImportGraph(written.Bytes())
		require.NoError(t, err, length)
	}
}

func TestMetaGraphNeedsItsCheckpoint(t *testing.T) {
	assertLoadFails(t, modelDir("metagraph/text.meta"), "text.index")
	dir := modelWithEdit(t, "metagraph", "model.meta", func(data []byte) []byte { return data[:len(data)/2] })
	assertLoadFails(t, filepath.Join(dir, "model.meta"), "truncated")
}

func TestOnlyAnAssetThatIsOpenedMustBeThere(t *testing.T) {
	without := func(asset string) string {
		dir := scratchModel(t, "assets")
		require.NoError(t, os.Remove(filepath.Join(dir, "assets", asset)))
		return dir
	}
	out := call(t, signature(t, loadFrom(t, without("unused.txt")), ""), nil)
	assert.Equal(t, []string{"hello"}, values[string](t, out["y"]))
	for _, asset := range []string{"at_load.txt", "at_call.txt"} {
		assertLoadFails(t, without(asset), "an asset is missing", asset)
	}
}

func TestServingSampleWithAnUnusedAssetLoads(t *testing.T) {
	dir := "../../shared/samples/tf-serving/saved_model_half_plus_two_cpu_with_saved_model_config/00000123"
	if _, err := os.Stat(dir); err != nil {
		t.Skip("TensorFlow Serving's samples are not beside the checkout")
	}
	x, err := tensor.Of([][]float32{{1}, {2}, {5}})
	require.NoError(t, err)
	assert.Equal(t, []float32{2.5, 3, 4.5}, values[float32](t, call(t, signature(t, loadFrom(t, dir), ""), tf.Tensors{"x": x})["y"]))
}
