package tf_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

type outputs = map[string]tf.Output

func compiled(t testing.TB, build func(b *tf.Builder) outputs, opts ...tf.Option) *tf.Model {
	t.Helper()
	m, err := tf.Compile(build, opts...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, m.Close()) })
	return m
}

func answer(t testing.TB, m *tf.Model, in tf.Tensors) tf.Tensors {
	t.Helper()
	return call(t, signature(t, m, ""), in)
}

// counting adds x to a total that starts at 10, counts to 3 in a loop, and looks a word up in a file.
func counting(t testing.TB) func(b *tf.Builder) outputs {
	t.Helper()
	words := filepath.Join(t.TempDir(), "words.txt")
	require.NoError(t, os.WriteFile(words, []byte("zero\none\ntwo\n"), 0o600))
	return func(b *tf.Builder) outputs {
		total := b.Variable("total", float32(10))
		add := b.Op("AssignAddVariableOp", nil, total, b.Placeholder("x", tensor.Float32, tensor.Shape{}))
		table := b.Op("HashTableV2", tf.Attrs{"key_dtype": tensor.String, "value_dtype": tensor.Int64})
		b.Op("InitializeTableFromTextFileV2", tf.Attrs{"key_index": -2, "value_index": -1}, table, words)
		return outputs{
			"total": b.After(add).Op("Identity", nil, total),
			"line":  b.Op("LookupTableFindV2", nil, table, "two", int64(-1)),
			"count": builtLoop(b, b.Const(int64(3))),
		}
	}
}

func TestCompiledFunctionHasItsVariablesAndTablesReady(t *testing.T) {
	calls := 0
	m := compiled(t, counting(t), tf.WithObserver(func(context.Context, tf.CallInfo) { calls++ }))
	out := answer(t, m, tf.Tensors{"x": tensor.Scalar[float32](5)})
	assert.Equal(t, []float32{15}, values[float32](t, out["total"]))
	assert.Equal(t, []int64{2}, values[int64](t, out["line"]))
	assert.Equal(t, []int64{3}, values[int64](t, out["count"]))
	assert.Equal(t, 1, calls)
	assert.Equal(t, []tf.Spec{{Name: "x", DType: tensor.Float32, Shape: tensor.Shape{}}}, m.Signatures()[0].Inputs)
	assert.Equal(t, []tf.Spec{{Name: "total", DType: tensor.Float32, Shape: tensor.Shape{}}}, m.Variables())

	prefix := filepath.Join(t.TempDir(), "fifteen")
	require.NoError(t, m.Save(t.Context(), prefix))
	require.NoError(t, m.SetVariable(t.Context(), "total", tensor.Scalar[float32](0)))
	require.NoError(t, m.Restore(t.Context(), prefix))
	assert.Equal(t, []float32{16}, values[float32](t, answer(t, m, tf.Tensors{"x": tensor.Scalar[float32](1)})["total"]))
}

func TestCompileExplainsMistakes(t *testing.T) {
	mlp, closed := load(t, "mlp"), load(t, "affine")
	require.NoError(t, closed.Close())
	x := func(b *tf.Builder, size int64) tf.Output {
		return b.Placeholder("x", tensor.Float32, tensor.Shape{-1, size})
	}
	for want, build := range map[string]func(b *tf.Builder) outputs{
		"the function is nil":       nil,
		"returned no outputs":       func(*tf.Builder) outputs { return nil },
		`output "y": the Output is`: func(*tf.Builder) outputs { return outputs{"y": {}} },
		"has no outputs":            func(b *tf.Builder) outputs { return outputs{"y": b.Op("NoOp", nil)} },
		"compile_test.go:":          func(b *tf.Builder) outputs { return outputs{"y": b.Op("Nonsense", nil)} },
		"nil model":                 func(b *tf.Builder) outputs { return b.Import(nil, "", nil) },
		"closed":                    func(b *tf.Builder) outputs { return b.Import(closed, "", nil) },
		"no such signature":         func(b *tf.Builder) outputs { return b.Import(mlp, "train", nil) },
		`no input "z"`:              func(b *tf.Builder) outputs { return b.Import(mlp, "", outputs{"z": x(b, 64)}) },
		"want float32[-1,64]":       func(b *tf.Builder) outputs { return b.Import(mlp, "", outputs{"x": x(b, 3)}) },
		`two inputs have the name "x"`: func(b *tf.Builder) outputs {
			x(b, 64)
			return b.Import(mlp, "", nil)
		},
		"initialize the variables": func(b *tf.Builder) outputs { return outputs{"y": b.Variable("v", x(b, 1))} },
	} {
		m, err := tf.Compile(build)
		assert.ErrorContains(t, err, want)
		assert.Nil(t, m)
	}
	b := tf.NewBuilder()
	b.Import(mlp, "", nil)
	_, err := b.Build()
	assert.ErrorContains(t, err, "only the Builder of tf.Compile")
}

// samples has inputs for models of each kind: Keras, TensorFlow 1, and with loops, tables, assets and defaults.
func samples(t testing.TB) map[string]tf.Tensors {
	t.Helper()
	row, _ := ramp(t, 1, 64)
	steps, _ := ramp(t, 2, 3, 8)
	return map[string]tf.Tensors{
		"mlp": {"x": row}, "lstm": {"x": steps}, "assets": {},
		"defaults":           {"x": tensor.Scalar[float32](2)},
		"saved_table":        {"x": tensor.Scalar[int64](1)},
		"table_without_init": {"x": tensor.Vector([]string{"a", "c"})},
		"text_form":          {"x": tensor.Vector([]float32{1, 2})},
	}
}

func assertSameTensors(t testing.TB, want, got tf.Tensors) {
	t.Helper()
	require.Len(t, got, len(want))
	for name := range want {
		assert.True(t, tensor.Equal(want[name], got[name]), "%s: got %v, want %v", name, got[name], want[name])
	}
}

func TestImportedAndExportedModelsAnswerAsTheirSources(t *testing.T) {
	for name, in := range samples(t) {
		t.Run(name, func(t *testing.T) {
			source := load(t, name)
			want := answer(t, source, in)
			assertSameTensors(t, want, answer(t, loadFrom(t, exported(t, source)), in))

			m := compiled(t, func(b *tf.Builder) outputs { return b.Import(source, "", nil) })
			require.NoError(t, source.Close())
			assertSameTensors(t, want, answer(t, m, in))
			again := compiled(t, func(b *tf.Builder) outputs { return b.Import(m, "", nil) })
			assertSameTensors(t, want, answer(t, loadFrom(t, exported(t, again)), in))
		})
	}
}

func TestImportedOutputsHaveTheShapesThatTheirSignatureDeclares(t *testing.T) {
	saved := load(t, "mlp")
	m := compiled(t, func(b *tf.Builder) outputs { return b.Import(saved, "", nil) })
	assert.Equal(t, saved.Signatures()[0].Outputs, m.Signatures()[0].Outputs)
}

func TestImportsStartFromThePresentStateAndThenPart(t *testing.T) {
	source := compiled(t, counting(t))
	one := tf.Tensors{"x": tensor.Scalar[float32](1)}
	answer(t, source, one) // 11
	m := compiled(t, func(b *tf.Builder) outputs {
		first := b.Named("first").Import(source, "", nil)
		return b.Named("second").Import(source, "", outputs{"x": first["total"]})
	})
	assert.Equal(t, []float32{11 + 12}, values[float32](t, answer(t, m, one)["total"]))
	assert.Equal(t, []float32{23 + 13}, values[float32](t, answer(t, m, one)["total"]))
	assert.Equal(t, []float32{12}, values[float32](t, answer(t, source, one)["total"]))
	assert.Equal(t, "first/total", m.Variables()[0].Name)
}

func TestWrongShapeDoesNotReachAnImportedModel(t *testing.T) {
	lstm := load(t, "lstm")
	m := compiled(t, func(b *tf.Builder) outputs {
		return b.Import(lstm, "", outputs{"x": b.Placeholder("x", tensor.Float32, nil)})
	})
	_, err := m.Call(t.Context(), tf.Tensors{"x": tensor.Scalar[float32](1)})
	assert.ErrorContains(t, err, "not compatible with expected shape")
}

func TestCompiledModelWithStateIsOptimizedAndExported(t *testing.T) {
	source, one := compiled(t, counting(t)), tf.Tensors{"x": tensor.Scalar[float32](1)}
	mlp, row := load(t, "mlp", tf.WithOptimization()), samples(t)["mlp"]["x"]
	build := func(b *tf.Builder) outputs {
		results := b.Import(source, "", nil)
		for _, score := range b.Import(mlp, "", outputs{"x": b.Const(row)}) {
			results["score"] = score
		}
		return results
	}
	plain, optimized := compiled(t, build), compiled(t, build, tf.WithOptimization(one))
	require.Equal(t, []float32{11}, values[float32](t, answer(t, optimized, one)["total"]))
	answer(t, plain, one)
	assertSameTensors(t, answer(t, plain, one), answer(t, loadFrom(t, exported(t, optimized)), one))
}
