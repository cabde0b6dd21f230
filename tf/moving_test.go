package tf_test

import (
	"context"
	"fmt"
	"math"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// passThrough adds, runs and removes a graph with a function that no other has.
// Its ballast makes a move due at the next Add.
func passThrough(t testing.TB, c *tf.GraphContext, n, ballast int) {
	t.Helper()
	b := tf.NewBuilder()
	b.Const(make([]uint8, ballast))
	f := b.Function(fmt.Sprint("plus", n), func(f *tf.Builder) (args, results []tf.Output) {
		x := f.Placeholder("x", tensor.Int64, nil)
		return []tf.Output{x}, []tf.Output{f.Op("AddV2", nil, x, n)}
	})
	b.Named("y").Op("PartitionedCall", tf.Attrs{"f": f, "Tout": []tensor.DType{tensor.Int64}}, []any{1})
	s := joined(t, c, "passing", builtGraph(t, b))
	require.Equal(t, []int64{int64(n) + 1}, fetchAs[int64](t, s, nil, "y"))
	require.NoError(t, s.Close())
}

const heavy = 1 << 20

func TestContextShedsRemovedGraphsAndKeepsAllElse(t *testing.T) {
	c := graphContext(t, tf.WithCPUDevices(2))
	first := joined(t, c, "first", weightGraph(t, "/cpu:1", []float32{1, 2}))
	runTargets(t, first, "init")
	require.Equal(t, []float32{1, 2}, variableAs[float32](t, c, "w"))
	require.NoError(t, first.Close())
	looping, old := joined(t, c, "looping", countingGraph(t, 3)), joined(t, c, "old", pythonGraph(t, "legacy"))
	runTargets(t, looping, "init")
	runTargets(t, old, "init")
	joined(t, c, "unset", countingGraph(t, 4))
	table, late := joined(t, c, "table", pythonGraph(t, "table_10")), joined(t, c, "late", pythonGraph(t, "table_20"))
	runTargets(t, table, "init")
	count, err := looping.Prepare(nil, []string{"y"}, nil)
	require.NoError(t, err)

	var sizes [][2]int
	for n := range 3 {
		passThrough(t, c, n, heavy)
		require.Equal(t, []int64{3}, values[int64](t, call(t, count, nil)["y"]))
		sizes = append(sizes, tf.NodesAndFunctions(t, c))
	}
	require.Equal(t, sizes[1], sizes[2])
	require.Equal(t, 3, sizes[2][1], "the loop's two functions, and the last that passed")

	require.Equal(t, []float32{1, 2}, variableAs[float32](t, c, "w"))
	require.Equal(t, []float32{1, 2}, fetchAs[float32](t, joined(t, c, "first", weightGraph(t, "", []float32{0, 0})), nil, "y"))
	require.Equal(t, []int64{5}, variableAs[int64](t, c, "looping:Variable"))
	require.Equal(t, []float32{2, 4}, fetchAs[float32](t, old, nil, "y"))
	require.Equal(t, []int64{11, -1}, lookUpWords(t, table))
	runTargets(t, table, "init")
	runTargets(t, late, "init")
	require.Equal(t, []int64{21, -1}, lookUpWords(t, late))
	_, err = c.Variable(t.Context(), "unset:Variable")
	require.ErrorContains(t, err, "uninitialized")
	require.NoError(t, looping.Close())
	_, err = count.Call(t.Context(), nil)
	require.ErrorIs(t, err, tf.ErrClosed)
}

func TestMovesLoseNoUpdateAndFailNoCall(t *testing.T) {
	b := tf.NewBuilder()
	b.Named("step").Op("AssignAddVariableOp", nil, b.Variable("steps", 0), 1)
	b.Named("init").InitVariables()
	c := graphContext(t)
	s := joined(t, c, "counter", builtGraph(t, b))
	runTargets(t, s, "init")
	var steps [2]int64
	var callers sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	for i := range steps {
		callers.Go(func() {
			for ; ctx.Err() == nil; steps[i]++ {
				_, err := s.Run(context.Background(), nil, nil, "step")
				assert.NoError(t, err)
				_, err = c.Variable(context.Background(), "steps")
				assert.NoError(t, err)
			}
		})
	}
	moves := 0
	for n := 0; moves < 3 && n < 100; n++ { // on a busy machine a move can give up
		before := tf.EngineOf(c)
		if passThrough(t, c, n, heavy); tf.EngineOf(c) != before {
			moves++
		}
	}
	stop()
	callers.Wait()
	require.Equal(t, 3, moves)
	require.Positive(t, min(steps[0], steps[1]))
	require.Equal(t, []int64{steps[0] + steps[1]}, variableAs[int64](t, c, "steps"))
}

func TestSeededOpsKeepTheirSequencesThroughMoves(t *testing.T) {
	b, shape := tf.NewBuilder(), []int32{3, 5}
	seeded := func(name string, dt tensor.DType) tf.Attrs { return tf.Attrs{name: dt, "seed": -7, "seed2": 1 << 40} }
	var fetches []string
	for _, op := range []string{"RandomUniform", "RandomStandardNormal", "TruncatedNormal"} {
		for _, dt := range []tensor.DType{tensor.Float32, tensor.Float64, tensor.Float16} {
			fetches = append(fetches, b.Op(op, seeded("dtype", dt), shape).Name())
		}
	}
	fetches = append(fetches, b.Op("RandomUniformInt", seeded("Tout", tensor.Int64), []int64{2}, -5, 1000).Name())
	g, c := builtGraph(t, b), graphContext(t)
	alone, inContext := sessionOn(t, g), joined(t, c, "seeded", g) // alone runs TensorFlow's own seeded kernels
	first := tf.EngineOf(c)
	for n := range 4 {
		passThrough(t, c, n, heavy)
		want, err := alone.Run(t.Context(), nil, fetches)
		require.NoError(t, err)
		got, err := inContext.Run(t.Context(), nil, fetches)
		require.NoError(t, err)
		for _, name := range fetches {
			require.True(t, tensor.Equal(want[name], got[name]), "%s in round %d", name, n)
		}
	}
	require.NotSame(t, first, tf.EngineOf(c))
	require.Empty(t, c.Variables())
}

func TestContextThatCannotMoveKeepsItsStateAndRefusesGraphsPastItsBudget(t *testing.T) {
	b := tf.NewBuilder()
	b.Named("y").Op("RandomShuffle", tf.Attrs{"seed": 1, "seed2": 2}, []int64{1, 2, 3, 4, 5, 6})
	g, c := builtGraph(t, b), graphContext(t)
	alone, seeded := sessionOn(t, g), joined(t, c, "shuffling", g)
	for n := range 2 {
		passThrough(t, c, n, 33*heavy)
		require.Equal(t, fetchAs[int64](t, alone, nil, "y"), fetchAs[int64](t, seeded, nil, "y"))
	}
	_, err := c.Add("more", g)
	require.ErrorContains(t, err, `ResourceExhausted: the context holds 66 MiB of removed graphs, and cannot free them because graph "shuffling" has a RandomShuffle`)
	require.NoError(t, seeded.Close())
	passThrough(t, c, 2, 0)
	require.Equal(t, 1, tf.NodesAndFunctions(t, c)[1])
}

func TestMoveGivesWayToARunThatDoesNotEnd(t *testing.T) {
	c := graphContext(t)
	s, err := joined(t, c, "endless", countingGraph(t, math.MaxInt64)).Prepare(nil, []string{"y"}, nil)
	require.NoError(t, err)
	passThrough(t, c, 0, heavy)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := s.Call(ctx, nil)
		ended <- err
	}()
	awaitCalls(t, s, 1)
	passThrough(t, c, 1, 0)
	cancel()
	require.ErrorIs(t, <-ended, context.Canceled)
	requireNothingAbandoned(t)
}
