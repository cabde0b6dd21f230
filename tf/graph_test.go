package tf_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func graphFile(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", "graphs", name))
	require.NoError(t, err)
	return data
}

// pythonGraph imports one of the graphs that scripts/make_graphs.py writes.
func pythonGraph(t testing.TB, name string) *tf.Graph {
	t.Helper()
	g, err := tf.ImportGraph(graphFile(t, name+".pb"))
	require.NoError(t, err)
	return g
}

func attrOf(t testing.TB, g *tf.Graph, operation, name string) any {
	t.Helper()
	op, err := g.Operation(operation)
	require.NoError(t, err)
	value, err := op.Attr(name)
	require.NoError(t, err)
	return value
}

func TestGraphDescribesItsOperations(t *testing.T) {
	g := pythonGraph(t, "frozen")
	ops := g.Operations()
	require.Equal(t, "x", ops[0].Name)
	top := ops[len(ops)-1]
	require.Equal(t, "TopKV2", top.Type)
	require.Equal(t, "/device:CPU:0", top.Device)
	require.Equal(t, []string{"dense/logits:0", "top/k:0"}, top.Inputs)
	require.Equal(t, []tf.Spec{
		{Name: "top:0", DType: tensor.Float32, Shape: tensor.Shape{-1, 2}},
		{Name: "top:1", DType: tensor.Int32, Shape: tensor.Shape{-1, 2}},
	}, top.Outputs)
	require.Contains(t, top.AttrNames(), "sorted")
	k, err := g.Operation("top/k")
	require.NoError(t, err)
	require.Equal(t, []string{"dense/logits"}, k.ControlInputs)

	require.Equal(t, true, attrOf(t, g, "top", "sorted"))
	require.Equal(t, tensor.Float32, attrOf(t, g, "x", "dtype"))
	require.Equal(t, tensor.Shape{-1, 2}, attrOf(t, g, "x", "shape"))
	require.Equal(t, []float32{1, 2, 3, 4, 5, 6}, values[float32](t, attrOf(t, g, "dense/kernel", "value").(*tensor.Tensor)))
	_, err = top.Attr("sort")
	require.ErrorContains(t, err, `"sorted"`)
	_, err = g.Operation("logits")
	require.ErrorContains(t, err, `did you mean "dense/logits"`)
}

func TestGraphIsWrittenAsItWasImported(t *testing.T) {
	var written bytes.Buffer
	n, err := pythonGraph(t, "times_2").WriteTo(&written)
	require.NoError(t, err)
	require.EqualValues(t, written.Len(), n)
	require.Equal(t, graphFile(t, "times_2.pb"), written.Bytes())
}

func TestImportGraphNamesWhatItWasGivenByMistake(t *testing.T) {
	savedModel, err := os.ReadFile(filepath.Join(modelDir("affine"), "saved_model.pb"))
	require.NoError(t, err)
	frozen := graphFile(t, "frozen.pb")
	for want, data := range map[string][]byte{
		"no operations":        nil,
		"unknown field: title": []byte(`node { title: "x" op: "NoOp" }`),
		"tf.LoadSavedModel":    savedModel,
		"truncated":            frozen[:len(frozen)/2],
		"tf.LoadOpLibrary":     bytes.ReplaceAll(frozen, []byte("TopKV2"), []byte("TopKV9")),
	} {
		_, err := tf.ImportGraph(data)
		require.ErrorContains(t, err, want)
	}
}
