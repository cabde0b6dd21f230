package tf_test

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

const onlyShard = ".data-00000-of-00001"

// contextHolding returns a context whose variables have these names and values.
func contextHolding(t testing.TB, variables map[string]any, opts ...tf.Option) *tf.GraphContext {
	t.Helper()
	b := tf.NewBuilder()
	for name, value := range variables {
		b.Variable(name, value)
	}
	b.Named("init").InitVariables()
	c := graphContext(t, opts...)
	runTargets(t, joined(t, c, "g", builtGraph(t, b)), "init")
	return c
}

func checkpointHolding(t testing.TB, variables map[string]any) string {
	t.Helper()
	prefix := filepath.Join(t.TempDir(), "new folder", "weights")
	require.NoError(t, contextHolding(t, variables).Save(context.Background(), prefix))
	return prefix
}

func filesBeside(t testing.TB, prefix string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(filepath.Dir(prefix))
	require.NoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestContextRestoresWhatItSaved(t *testing.T) {
	prefix := checkpointHolding(t, map[string]any{"w": []float32{3, 4}, "word": "saved", "": 5, "unused": true})
	require.Equal(t, []string{"weights" + onlyShard, "weights.index"}, filesBeside(t, prefix))
	c := contextHolding(t, map[string]any{"w": []float32{0, 0}, "word": "", "": 0, "slot/Variable": 9})
	require.NoError(t, c.Restore(context.Background(), prefix+".index"))
	require.Equal(t, []float32{3, 4}, variableAs[float32](t, c, "w"))
	require.Equal(t, []string{"saved"}, variableAs[string](t, c, "word"))
	require.Equal(t, []int64{5}, variableAs[int64](t, c, "g:Variable"))
	require.Equal(t, []int64{9}, variableAs[int64](t, c, "g:slot/Variable"))
}

func TestContextRestoresPythonsCheckpoints(t *testing.T) {
	ctx, dir := context.Background(), filepath.Join("testdata", "graphs")
	c := contextHolding(t, map[string]any{"w": []float32{0, 0}, "steps": 0})
	require.NoError(t, c.Restore(ctx, filepath.Join(dir, "by_name")))
	require.Equal(t, []float32{5, 6}, variableAs[float32](t, c, "w"))
	require.Equal(t, []int64{7}, variableAs[int64](t, c, "steps"))
	require.NoError(t, c.Restore(ctx, filepath.Join(dir, "by_object")))
	require.Equal(t, []float32{8, 9}, variableAs[float32](t, c, "w"))
	require.Equal(t, []int64{10}, variableAs[int64](t, c, "steps"))

	old := graphContext(t)
	joined(t, old, "old", pythonGraph(t, "legacy"))
	require.NoError(t, old.Restore(ctx, filepath.Join(dir, "by_name")))
	require.Equal(t, []float32{5, 6}, variableAs[float32](t, old, "old:w"))

	// These keys are paths of Python objects, so only the variables' own names can match.
	const bias = "sequential/dense/bias"
	c = contextHolding(t, map[string]any{bias: []float32{7, 7}})
	require.NoError(t, c.Restore(ctx, filepath.Join(modelDir("lstm"), "variables", "variables")))
	require.Equal(t, []float32{0, 0}, variableAs[float32](t, c, bias))
}

func TestBadCheckpointChangesNothing(t *testing.T) {
	damaged := checkpointHolding(t, map[string]any{"a": 1, "w": []float32{3, 4}})
	data, err := os.ReadFile(damaged + onlyShard)
	require.NoError(t, err)
	data[len(data)-1]++
	require.NoError(t, os.WriteFile(damaged+onlyShard, data, 0o600))
	junk := filepath.Join(t.TempDir(), "junk")
	require.NoError(t, os.WriteFile(junk+".index", data, 0o600))
	noData := checkpointHolding(t, map[string]any{"a": 1, "w": []float32{3, 4}})
	require.NoError(t, os.Remove(noData+onlyShard))

	c := contextHolding(t, map[string]any{"a": 0, "w": []float32{1, 2}})
	for want, prefix := range map[string]string{
		"the value is float32[3]": checkpointHolding(t, map[string]any{"a": 1, "w": []float32{3, 4, 5}}),
		"dtype":                   checkpointHolding(t, map[string]any{"a": 1, "w": []float64{3, 4}}),
		`no variable "w"`:         checkpointHolding(t, map[string]any{"a": 1}),
		"Checksum":                damaged,
		"DataLoss":                junk,
		onlyShard:                 noData,
		"folder":                  t.TempDir(),
	} {
		require.ErrorContains(t, c.Restore(context.Background(), prefix), want)
		require.Equal(t, []int64{0}, variableAs[int64](t, c, "a"))
		require.Equal(t, []float32{1, 2}, variableAs[float32](t, c, "w"))
	}
	require.ErrorIs(t, c.Restore(context.Background(), junk+"2"), fs.ErrNotExist)
}

func TestFailedSaveLeavesThePreviousCheckpoint(t *testing.T) {
	ctx, prefix := context.Background(), checkpointHolding(t, map[string]any{"w": 1})
	requireSaved := func(want int64) {
		t.Helper()
		reader := contextHolding(t, map[string]any{"w": 0})
		require.NoError(t, reader.Restore(ctx, prefix))
		require.Equal(t, []int64{want}, variableAs[int64](t, reader, "w"))
	}
	files := filesBeside(t, prefix)
	unset := graphContext(t)
	joined(t, unset, "g", weightGraph(t, "", 2))
	require.ErrorContains(t, unset.Save(ctx, prefix), "uninitialized")
	canceled, cancel := context.WithCancel(ctx)
	cancel()
	c := contextHolding(t, map[string]any{"w": 2})
	require.ErrorIs(t, c.Save(canceled, prefix), context.Canceled)
	require.Equal(t, files, filesBeside(t, prefix))
	requireSaved(1)

	// The index cannot be replaced, after the data was.
	aside := filepath.Join(t.TempDir(), "index")
	require.NoError(t, os.Rename(prefix+".index", aside))
	require.NoError(t, os.Mkdir(prefix+".index", 0o700))
	require.Error(t, c.Save(ctx, prefix))
	require.NoError(t, os.Remove(prefix+".index"))
	require.NoError(t, os.Rename(aside, prefix+".index"))
	require.Equal(t, files, filesBeside(t, prefix))
	requireSaved(1)

	// A writer died at that same point.
	require.NoError(t, os.Link(prefix+onlyShard, prefix+".tensorbridge-backup"+onlyShard))
	require.NoError(t, os.Link(prefix+".index", prefix+".tensorbridge-backup.index"))
	require.NoError(t, os.Rename(checkpointHolding(t, map[string]any{"w": 3})+onlyShard, prefix+onlyShard))
	requireSaved(1)

	require.NoError(t, c.Save(ctx, prefix))
	require.Equal(t, files, filesBeside(t, prefix))
	requireSaved(2)
}

// flattenMLP makes the mlp model answer sigmoid(0) whatever it is given.
func flattenMLP(t testing.TB, m *tf.Model) {
	t.Helper()
	zeros, err := tensor.Zeros(tensor.Float32, tensor.Shape{64, 1})
	require.NoError(t, err)
	require.NoError(t, m.SetVariable(context.Background(), "sequential/dense_2/kernel_1", zeros))
}

func scoreMLP(t testing.TB, m *tf.Model) []float32 {
	t.Helper()
	x, _ := ramp(t, 8, 64)
	return values[float32](t, call(t, signature(t, m, ""), tf.Tensors{"x": x})["output_0"])
}

func TestModelVariablesAreTheOnesThatKerasSignaturesUse(t *testing.T) {
	m := load(t, "mlp")
	require.Equal(t, []string{
		"sequential/dense/bias_1", "sequential/dense/kernel_1", "sequential/dense_1/bias_1",
		"sequential/dense_1/kernel_1", "sequential/dense_2/bias_1", "sequential/dense_2/kernel_1",
	}, variableNames(m))
	require.InDeltaSlice(t, pythonAnswer(t, "mlp"), scoreMLP(t, m), 1e-5)
	flattenMLP(t, m)
	require.Equal(t, float32(0.5), scoreMLP(t, m)[0])
	_, err := m.Variable(context.Background(), "sequential/dense/kernel")
	require.ErrorContains(t, err, `did you mean "sequential/dense/kernel_1"`)
	require.ErrorContains(t, m.SetVariable(context.Background(), "sequential/dense_2/bias_1", tensor.Scalar[float32](1)), "is float32[1]")
}

func TestModelVariableDoesNotPointAtTheCallersMemory(t *testing.T) {
	m := load(t, "stateful")
	x, data := ramp(t, 1024)
	require.NoError(t, m.SetVariable(context.Background(), "Variable", x))
	clear(data)
	require.Equal(t, float32(-1), values[float32](t, call(t, signature(t, m, "get"), nil)["y"])[0])
	require.Equal(t, float32(-1), variableAs[float32](t, m, "Variable")[0])
}

func TestModelRestoresWhatItSavedAndItsOwnVariables(t *testing.T) {
	ctx, prefix := context.Background(), filepath.Join(t.TempDir(), "flat")
	changed, m := load(t, "mlp"), load(t, "mlp")
	flattenMLP(t, changed)
	require.NoError(t, changed.Save(ctx, prefix))
	require.NoError(t, m.Restore(ctx, prefix))
	require.Equal(t, float32(0.5), scoreMLP(t, m)[0])
	require.NoError(t, changed.Restore(ctx, filepath.Join(modelDir("mlp"), "variables", "variables")))
	require.InDeltaSlice(t, pythonAnswer(t, "mlp"), scoreMLP(t, changed), 1e-5)
	require.ErrorContains(t, load(t, "untagged").Save(ctx, prefix), "no variables")
}

func TestModelRefusesACheckpointWithAWrongShape(t *testing.T) {
	m := load(t, "affine")
	require.ErrorContains(t, m.Restore(context.Background(), filepath.Join("testdata", "graphs", "affine_wrong_shape")), "the value is float32[2]")
	require.ErrorContains(t, m.Restore(context.Background(), filepath.Join("testdata", "graphs", "by_name")), "not found in checkpoint")
	x, _ := ramp(t, 4)
	require.InDeltaSlice(t, pythonAnswer(t, "affine"), values[float32](t, call(t, signature(t, m, ""), tf.Tensors{"x": x})["y"]), 1e-6)
}

func TestModelOfTensorFlow1HasVariablesAndCheckpoints(t *testing.T) {
	m, err := tf.LoadSavedModel(filepath.Join("testdata", "graphs", "legacy_model"))
	require.NoError(t, err)
	defer m.Close()
	ctx, prefix := context.Background(), filepath.Join(t.TempDir(), "saved")
	require.NoError(t, m.Save(ctx, prefix))
	require.NoError(t, m.SetVariable(ctx, "w", tensor.Vector([]float32{3, 4})))
	require.Equal(t, []float32{6, 8}, values[float32](t, call(t, signature(t, m, ""), nil)["y"]))
	require.NoError(t, m.Restore(ctx, prefix))
	require.Equal(t, []float32{1, 2}, variableAs[float32](t, m, "w"))
}

func TestSaveLeavesACheckpointOfASimilarNameAlone(t *testing.T) {
	ctx, c, prefix := context.Background(), graphContext(t), filepath.Join(t.TempDir(), "weights")
	s := joined(t, c, "g", weightGraph(t, "", 1))
	runTargets(t, s, "init")
	require.NoError(t, c.Save(ctx, prefix+".previous"))
	runTargets(t, s, "step")
	require.NoError(t, c.Save(ctx, prefix))
	require.NoError(t, c.Restore(ctx, prefix+".previous"))
	require.Equal(t, []int64{1}, variableAs[int64](t, c, "w"))
}

func TestPrivateVariableIsNotRestoredFromItsSharedNamesake(t *testing.T) {
	ctx, c, prefix := context.Background(), graphContext(t), filepath.Join(t.TempDir(), "weights")
	runTargets(t, joined(t, c, "new", weightGraph(t, "", []float32{1, 2})), "init")
	require.NoError(t, c.Save(ctx, prefix))
	joined(t, c, "old", pythonGraph(t, "legacy"))
	require.NoError(t, c.SetVariable(ctx, "old:w", tensor.Vector([]float32{5, 6})))
	require.NoError(t, c.Restore(ctx, prefix))
	require.Equal(t, []float32{5, 6}, variableAs[float32](t, c, "old:w"))
}

func TestNilModelHasNoVariablesOrCheckpoints(t *testing.T) {
	ctx, prefix := context.Background(), filepath.Join(t.TempDir(), "weights")
	for _, m := range []*tf.Model{nil, {}} {
		require.Empty(t, m.Variables())
		_, err := m.Variable(ctx, "w")
		for _, err := range []error{err, m.SetVariable(ctx, "w", nil), m.Save(ctx, prefix), m.Restore(ctx, prefix)} {
			require.ErrorContains(t, err, "nil model")
		}
	}
}
