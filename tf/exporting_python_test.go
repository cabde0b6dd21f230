//go:build python

package tf_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/internal/model"
	"github.com/tensorbridge/tensorbridge/internal/optimize"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func TestPythonGivesTheSameAnswersFromOurExports(t *testing.T) {
	inputs, want := map[string]map[string]any{}, map[string]tf.Tensors{}
	addFolder := func(dir string, m *tf.Model, x any) {
		in := tf.Tensors{}
		inputs[dir] = map[string]any{}
		if x != nil {
			var err error
			inputs[dir]["x"] = x
			in["x"], err = tensor.Of(x)
			require.NoError(t, err)
		}
		want[dir] = answer(t, m, in)
	}
	add := func(m *tf.Model, x any) { addFolder(exported(t, m), m, x) }
	addOptimized := func(m *tf.Model, x any) {
		dir := filepath.Join(t.TempDir(), "optimized")
		reports, err := (*model.Model)(m).WriteOptimized(t.Context(), dir, optimize.Settings{IgnoreTimes: true})
		require.NoError(t, err)
		require.True(t, reports[0].Optimized, reports[0].Reason)
		addFolder(dir, m, x)
	}
	imported := func(name string) *tf.Model {
		return compiled(t, func(b *tf.Builder) outputs { return b.Import(load(t, name), "", nil) })
	}
	mlp, total := load(t, "mlp"), compiled(t, counting(t))
	flattenMLP(t, mlp)
	require.NoError(t, total.SetVariable(t.Context(), "total", tensor.Scalar[float32](40)))
	add(mlp, [][]float32{slices.Repeat([]float32{1}, 64)})
	add(total, float32(2))
	add(compiled(t, func(b *tf.Builder) outputs {
		return outputs{"y": b.Op("Softmax", nil, b.Placeholder("x", tensor.Float32, tensor.Shape{-1}))}
	}), []float32{1, 2})
	add(imported("lstm"), [][][]float32{{{1, 2, 3, 4, 5, 6, 7, 8}, {1, 0, 1, 0, 1, 0, 1, 0}}})
	add(imported("saved_table"), int64(1))
	add(imported("table_without_init"), []string{"a"})
	add(imported("assets"), nil)
	addOptimized(load(t, "mlp"), [][]float32{slices.Repeat([]float32{1}, 64)})
	addOptimized(load(t, "lstm"), [][][]float32{{{1, 2, 3, 4, 5, 6, 7, 8}, {1, 0, 1, 0, 1, 0, 1, 0}}})
	addOptimized(load(t, "saved_table"), int64(1))
	addOptimized(load(t, "table_without_init"), []string{"a"})
	addOptimized(compiled(t, func(b *tf.Builder) outputs { // Python with oneDNN would fuse this with the wrong epsilon
		mean := func(v tf.Output) tf.Output { return b.Op("Mean", tf.Attrs{"keep_dims": true}, v, []int32{1}) }
		x := b.Placeholder("x", tensor.Float32, tensor.Shape{-1, 3})
		centred := b.Op("Sub", nil, x, mean(x))
		normal := b.Op("Mul", nil, centred, b.Op("Rsqrt", nil, b.Op("AddV2", nil, mean(b.Op("Square", nil, centred)), float32(1e-9))))
		return outputs{"y": b.Op("Mul", nil, normal, b.Variable("scale", []float32{1, 2, 3}))}
	}), [][]float32{{0.01, 0.02, 0.04}})

	request, err := json.Marshal(inputs)
	require.NoError(t, err)
	var stderr strings.Builder
	cmd := exec.Command(os.Getenv("TENSORBRIDGE_PYTHON"), filepath.Join("..", "scripts", "run_exports.py"))
	cmd.Stdin, cmd.Stderr = bytes.NewReader(request), &stderr
	output, err := cmd.Output()
	require.NoError(t, err, "%s", &stderr)
	var got map[string][2]map[string][]any
	require.NoError(t, json.Unmarshal(output, &got))
	for dir, results := range want {
		for _, python := range got[dir] {
			for name, ours := range results {
				if ours.DType() == tensor.String {
					assert.Equal(t, []any{values[string](t, ours)[0]}, python[name], dir)
					continue
				}
				numbers, err := tensor.Cast(ours, tensor.Float64)
				require.NoError(t, err)
				assert.InDeltaSlice(t, python[name], values[float64](t, numbers), 1e-5, dir)
			}
		}
	}
}
