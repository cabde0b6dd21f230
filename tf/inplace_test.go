package tf_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// keptFrom runs a session for one output that stays in TensorFlow.
func keptFrom(t *testing.T, s *tf.Session, feeds tf.Tensors, fetch string) *tensor.Tensor {
	t.Helper()
	var names []string
	for name := range feeds {
		names = append(names, name)
	}
	prepared, err := s.Prepare(names, []string{fetch}, nil, tf.KeepOutputs())
	require.NoError(t, err)
	return closeLater(t, call(t, prepared, feeds)[fetch])
}

func TestOpsThatWorkInPlaceLeaveTheInputAlone(t *testing.T) {
	b := tf.NewBuilder()
	x := b.Placeholder("x", tensor.Float32, tensor.Shape{-1})
	b.Named("sum").Op("InplaceAdd", nil, x, []int32{0}, []float32{100})
	long, longer := strings.Repeat("a", 40), strings.Repeat("z", 200)
	b.Named("replaced").Op("InplaceUpdate", nil, b.Placeholder("text", tensor.String, tensor.Shape{-1}), []int32{0}, []string{longer})
	s := sessionOn(t, builtGraph(t, b))

	zeros := tensor.Vector(make([]float32, 1024))
	for _, in := range []*tensor.Tensor{zeros, keptFrom(t, s, tf.Tensors{"x": zeros}, "x")} {
		assert.EqualValues(t, 100, fetchAs[float32](t, s, tf.Tensors{"x": in}, "sum")[0])
		assert.Zero(t, values[float32](t, toHost(t, in))[0])
	}
	text := tensor.Vector([]string{long, long})
	for _, in := range []*tensor.Tensor{text, keptFrom(t, s, tf.Tensors{"text": text}, "text")} {
		assert.Equal(t, []string{longer, long}, fetchAs[string](t, s, tf.Tensors{"text": in}, "replaced"))
		assert.Equal(t, []string{long, long}, values[string](t, toHost(t, in)))
	}
}

func TestDenseTableCanReplaceTheStringsThatItImported(t *testing.T) {
	empty, key := strings.Repeat("e", 40), strings.Repeat("k", 200)
	b := tf.NewBuilder()
	table := b.Op("MutableDenseHashTableV2", tf.Attrs{"value_dtype": tensor.Int64, "initial_num_buckets": 4}, empty, "deleted")
	buckets, err := tensor.Zeros(tensor.Int64, tensor.Shape{4, 1})
	require.NoError(t, err)
	b.Named("import").Op("LookupTableImportV2", nil, table, b.Placeholder("keys", tensor.String, nil), buckets)
	b.Named("insert").Op("LookupTableInsertV2", nil, table, []string{key}, []int64{7})
	b.Named("export").Op("LookupTableExportV2", tf.Attrs{"Tkeys": tensor.String, "Tvalues": tensor.Int64}, table)
	s := sessionOn(t, builtGraph(t, b))

	keys, err := tensor.Of([][]string{{empty}, {empty}, {empty}, {empty}})
	require.NoError(t, err)
	_, err = s.Run(t.Context(), tf.Tensors{"keys": keys}, nil, "import")
	require.NoError(t, err)
	before := keptFrom(t, s, nil, "export")
	runTargets(t, s, "insert")
	assert.Contains(t, fetchAs[string](t, s, nil, "export"), key)
	assert.True(t, tensor.Equal(keys, toHost(t, before)))
}

func TestKeptReadOfAReferenceVariableDoesNotFollowIt(t *testing.T) {
	b := tf.NewBuilder()
	w := b.Op("VariableV2", tf.Attrs{"dtype": tensor.Float32, "shape": tensor.Shape{2}})
	b.Named("start").Op("Assign", nil, w, []float32{1, 2})
	b.Named("step").Op("AssignAdd", nil, w, []float32{1, 1})
	b.Named("read").Op("Identity", nil, w)
	s := sessionOn(t, builtGraph(t, b))
	runTargets(t, s, "start")
	kept := keptFrom(t, s, nil, "read")
	runTargets(t, s, "step")
	assert.Equal(t, []float32{1, 2}, values[float32](t, toHost(t, kept)))
}

func TestRowsWaitingInUnbatchSurviveReuseOfInput(t *testing.T) {
	b := tf.NewBuilder()
	b.Named("y").Op("Unbatch", tf.Attrs{"timeout_micros": 60_000_000},
		b.Placeholder("x", tensor.Float32, nil), b.Placeholder("index", tensor.Int64, nil), b.Placeholder("id", tensor.Int64, nil))
	s := sessionOn(t, builtGraph(t, b))
	rowOf := func(id int64, x *tensor.Tensor, index ...int64) []float32 {
		spans, err := tensor.FromSlice(index, tensor.Shape{int64(len(index) / 3), 3})
		require.NoError(t, err)
		out, err := s.Run(context.Background(), tf.Tensors{"x": x, "index": spans, "id": tensor.Scalar(id)}, []string{"y"})
		require.NoError(t, err)
		return values[float32](t, out["y"])
	}
	batch, data := ramp(t, 2, 1024)
	want := slices.Clone(data)
	assert.Equal(t, want[:1024], rowOf(1, batch, 1, 0, 1, 2, 1, 2))
	clear(data)
	none, _ := ramp(t, 0, 1024)
	assert.Equal(t, want[1024:], rowOf(2, none))
}
