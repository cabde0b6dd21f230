package tf_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func TestEveryVariableIsReadAndSetThroughAFewCompiledRuns(t *testing.T) {
	const n = 600
	b := tf.NewBuilder()
	for i := range n {
		b.Variable(fmt.Sprint("w", i), make([]int64, 1+i%3))
	}
	c := graphContext(t)
	joined(t, c, "g", builtGraph(t, b))
	value := func(i int) []int64 { return slices.Repeat([]int64{int64(i)}, 1+i%3) }
	for i := range n {
		require.NoError(t, c.SetVariable(t.Context(), fmt.Sprint("w", i), tensor.Vector(value(i))))
	}
	for i := range n {
		require.Equal(t, value(i), variableAs[int64](t, c, fmt.Sprint("w", i)))
	}
	assert.Equal(t, 4, tf.CompiledRuns(c))

	for i := range 1100 { // by then it has runs of its own
		require.NoError(t, c.SetVariable(t.Context(), "w0", tensor.Vector(value(3*i))))
		require.Equal(t, value(3*i), variableAs[int64](t, c, "w0"))
	}
	assert.Equal(t, 6, tf.CompiledRuns(c))
	assert.Equal(t, value(1), variableAs[int64](t, c, "w1"))
}

func TestChoicesOfOutputsShareABoundedNumberOfCompiledRuns(t *testing.T) {
	b := tf.NewBuilder()
	x, names := b.Placeholder("x", tensor.Int64, nil), []string{"count"}
	for i := range 9 {
		names = append(names, b.Named(fmt.Sprint("plus", i)).Op("AddV2", nil, x, i).Name())
	}
	counter := b.Variable("counter", 0)
	b.Named("count").After(b.Op("AssignAddVariableOp", nil, counter, 1)).Op("Identity", nil, counter)
	c := graphContext(t)
	s := joined(t, c, "g", builtGraph(t, b))
	require.NoError(t, c.SetVariable(t.Context(), "counter", tensor.Scalar[int64](0)))
	before, counted := tf.CompiledRuns(c), int64(0)
	for range 300 {
		order := rand.Perm(len(names))[:1+rand.N(len(names))]
		chosen, want := []string{}, []int64{}
		for _, i := range order {
			if chosen, want = append(chosen, names[i]), append(want, int64(99+i)); i == 0 {
				counted++
				want[len(want)-1] = counted
			}
		}
		prepared, err := s.Prepare([]string{"x"}, names, nil, tf.OnlyOutputs(chosen...))
		require.NoError(t, err)
		out := make([]*tensor.Tensor, len(chosen))
		require.NoError(t, prepared.CallIndexed(t.Context(), []*tensor.Tensor{tensor.Scalar[int64](100)}, out))
		for i := range out {
			require.Equal(t, want[i:i+1], values[int64](t, out[i]), chosen[i])
		}
	}
	assert.LessOrEqual(t, tf.CompiledRuns(c)-before, 32+2)

	before = tf.CompiledRuns(c)
	for range 20 {
		rand.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		_, err := s.Run(t.Context(), tf.Tensors{"x": tensor.Scalar[int64](0)}, names)
		require.NoError(t, err)
	}
	assert.Equal(t, before, tf.CompiledRuns(c), "the order of the fetches")
}

func TestSessionsThatStoreEachOthersVariantsAreFreed(t *testing.T) {
	b := tf.NewBuilder()
	x := b.Placeholder("x", tensor.Variant, nil)
	elements := tf.Attrs{"output_types": oneInteger, "output_shapes": []tensor.Shape{{}}}
	b.Named("dataset").Op("ShuffleDataset", elements, b.Op("RangeDataset", elements, int64(0), int64(9), int64(1)), int64(9), int64(1), int64(2))
	slot := b.Op("VarHandleOp", tf.Attrs{"dtype": tensor.Variant, "shape": tensor.Shape{}, "shared_name": "slot"})
	b.Named("variable").Op("AssignVariableOp", nil, slot, x)
	b.Named("queue").Op("QueueEnqueueV2", nil, b.Op("FIFOQueueV2", tf.Attrs{"component_types": []tensor.DType{tensor.Variant}}), []tf.Output{x})
	table := b.Op("MutableHashTableV2", tf.Attrs{"key_dtype": tensor.Int64, "value_dtype": tensor.Variant})
	b.Named("table").Op("LookupTableInsertV2", nil, table, int64(1), x)
	elements["shared_name"], elements["container"] = "", ""
	b.Named("iterator").Op("MakeIterator", nil, x, b.Op("IteratorV2", elements))
	g := builtGraph(t, b)
	for _, holder := range []string{"variable", "queue", "table", "iterator"} {
		before := nothingNative(t)
		sessions := []*tf.Session{sessionOn(t, g), sessionOn(t, g)}
		for i, s := range sessions {
			dataset := keptFrom(t, sessions[1-i], nil, "dataset")
			_, err := s.Run(t.Context(), tf.Tensors{"x": dataset}, nil, holder)
			require.NoError(t, err)
			require.NoError(t, dataset.Close())
		}
		for _, s := range sessions {
			require.NoError(t, s.Close())
		}
		awaitStats(t, before)
	}
}
