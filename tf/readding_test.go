package tf_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// countingGraph loops up to limit for "y", and "init" sets a private variable to 5.
func countingGraph(t testing.TB, limit int) *tf.Graph {
	t.Helper()
	b := tf.NewBuilder()
	b.Op("SaveV2", nil, b.Placeholder("prefix", tensor.String, nil), []string{"v"}, []string{""}, []tf.Output{b.Variable("", 5)})
	b.Named("init").InitVariables()
	b.Named("y").Op("Identity", nil, builtLoop(b, b.Const(limit)))
	return builtGraph(t, b)
}

func TestGraphThatIsAddedAgainStartsAfresh(t *testing.T) {
	ctx, c := context.Background(), graphContext(t)
	var last *tf.Session
	for range 4 {
		s := joined(t, c, "g", countingGraph(t, 3))
		_, err := c.Variable(ctx, "g:Variable")
		require.ErrorContains(t, err, "uninitialized")
		if last != nil {
			_, err = last.Run(ctx, nil, nil, "init")
			require.ErrorIs(t, err, tf.ErrClosed)
			require.NoError(t, last.Close())
		}
		runTargets(t, s, "init")
		require.Equal(t, []int64{5}, variableAs[int64](t, c, "g:Variable"))
		require.Equal(t, []int64{3}, fetchAs[int64](t, s, nil, "y"))
		require.NoError(t, c.Remove("g"))
		last = s
	}

	joined(t, c, "other", countingGraph(t, 3))
	require.Equal(t, []string{"other:Variable"}, variableNames(c))
}

func TestAddingTheSameGraphWithoutEndTakesLevelRoom(t *testing.T) {
	c, g := graphContext(t), countingGraph(t, 3)
	var nodes []int
	for range 40 {
		require.NoError(t, joined(t, c, "g", g).Close())
		nodes = append(nodes, tf.NodesAndFunctions(t, c)[0])
	}
	require.LessOrEqual(t, slices.Max(nodes[20:]), slices.Max(nodes[:20]))
}

func TestGraphsWithEqualFunctionsHoldThemOnce(t *testing.T) {
	c := graphContext(t)
	three, four := joined(t, c, "3", countingGraph(t, 3)), joined(t, c, "4", countingGraph(t, 4))
	require.Equal(t, []int64{3}, fetchAs[int64](t, three, nil, "y"))
	require.NoError(t, three.Close())
	require.Equal(t, []int64{4}, fetchAs[int64](t, four, nil, "y"))
	require.Equal(t, 2, tf.NodesAndFunctions(t, c)[1])
}

func TestSeededOpStartsOverWhenItsGraphIsAddedAgain(t *testing.T) {
	b := tf.NewBuilder()
	b.Named("y").Op("RandomUniform", tf.Attrs{"dtype": tensor.Float32, "seed": 1, "seed2": 2}, []int32{4})
	c, g := graphContext(t), builtGraph(t, b)
	first := fetchAs[float32](t, joined(t, c, "g", g), nil, "y")
	require.NoError(t, c.Remove("g"))
	require.Equal(t, first, fetchAs[float32](t, joined(t, c, "g", g), nil, "y"))
}

func TestUnnamedVariableInAFunctionHasTheSameNameInEveryGraph(t *testing.T) {
	b := tf.NewBuilder()
	read := b.Function("read", func(f *tf.Builder) (_, results []tf.Output) {
		handle := f.Named("v").Op("VarHandleOp", tf.Attrs{"dtype": tensor.Int64, "shape": tensor.Shape{}})
		return nil, []tf.Output{f.Op("ReadVariableOp", tf.Attrs{"dtype": tensor.Int64}, handle)}
	})
	b.Named("y").Op("StatefulPartitionedCall", tf.Attrs{"f": read, "Tout": []tensor.DType{tensor.Int64}}, []tf.Output{})
	c, g := graphContext(t), builtGraph(t, b)
	joined(t, c, "a", g)
	joined(t, c, "b", g)
	require.Equal(t, []string{"a:read/v", "b:read/v"}, variableNames(c))
}
