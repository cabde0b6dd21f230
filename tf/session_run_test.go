package tf_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func TestFrozenGraphGivesPythonsAnswersUnderTheNamesAskedFor(t *testing.T) {
	var want struct {
		Values  []float32
		Indices []int32
	}
	require.NoError(t, json.Unmarshal(graphFile(t, "frozen.json"), &want))
	x, err := tensor.Of([][]float32{{1, -1}, {0.5, 2}})
	require.NoError(t, err)
	s := sessionOn(t, pythonGraph(t, "frozen"))
	out, err := s.Run(context.Background(), tf.Tensors{"x:0": x}, []string{"top", "top:1", "top:0", "x"})
	require.NoError(t, err)
	require.Equal(t, want.Values, values[float32](t, out["top"]))
	require.Equal(t, want.Values, values[float32](t, out["top:0"]))
	require.Equal(t, want.Indices, values[int32](t, out["top:1"]))
	require.True(t, tensor.Equal(x, out["x"]))

	prepared, err := s.Prepare([]string{"x"}, []string{"top:1"}, nil)
	require.NoError(t, err)
	require.Equal(t, want.Indices, values[int32](t, call(t, prepared, tf.Tensors{"x": x})["top:1"]))
}

func lookUpWords(t testing.TB, s *tf.Session) []int64 {
	t.Helper()
	return fetchAs[int64](t, s, tf.Tensors{"words": tensor.Vector([]string{"b", "?"})}, "ids")
}

func TestTargetInitializesATable(t *testing.T) {
	s := sessionOn(t, pythonGraph(t, "table_10"))
	runTargets(t, s, "init")
	require.Equal(t, []int64{11, -1}, lookUpWords(t, s))
}

func TestUnknownNamesSuggestNearOnes(t *testing.T) {
	g := pythonGraph(t, "frozen")
	for _, s := range []*tf.Session{sessionOn(t, g), joined(t, graphContext(t), "g", g)} {
		for wrong, want := range map[string]string{
			"logits":         `did you mean "dense/logits"`,
			"dense/logist:0": `did you mean "dense/logits"`,
			"import/top":     `did you mean "top"`,
			"top:2":          "has 2 outputs",
			"":               `no operation ""`,
		} {
			_, err := s.Run(context.Background(), nil, []string{wrong})
			var bad *tf.InputError
			require.ErrorAs(t, err, &bad)
			require.Equal(t, wrong, bad.Name)
			require.ErrorContains(t, err, want)
		}
		_, err := s.Run(context.Background(), tf.Tensors{"X": tensor.Scalar(1.0)}, []string{"top"})
		require.ErrorContains(t, err, `did you mean "x"`)
		_, err = s.Prepare(nil, nil, []string{"tpo/k"})
		require.ErrorContains(t, err, `did you mean "top/k"`)
	}
}

// unnamedPair has two variables with no shared_name, which "init" sets to first and first+1.
func unnamedPair(t testing.TB, first int64) *tf.Graph {
	t.Helper()
	b := tf.NewBuilder()
	var assigns, reads []tf.Output
	for i, name := range []string{"a", "b"} {
		handle := b.Named(name).Op("VarHandleOp", tf.Attrs{"dtype": tensor.Int64, "shape": tensor.Shape{}})
		assigns = append(assigns, b.Op("AssignVariableOp", nil, handle, first+int64(i)))
		reads = append(reads, b.Op("ReadVariableOp", tf.Attrs{"dtype": tensor.Int64}, handle))
	}
	b.Named("init").After(assigns...).Op("NoOp", nil)
	b.Named("all").Op("Pack", nil, reads)
	return builtGraph(t, b)
}

func TestUnnamedVariablesOfASessionStayApart(t *testing.T) {
	s := sessionOn(t, unnamedPair(t, 1))
	runTargets(t, s, "init")
	require.Equal(t, []int64{1, 2}, fetchAs[int64](t, s, nil, "all"))
}

func TestClusterOptionsAreCheckedBeforeAnyConnection(t *testing.T) {
	for want, opts := range map[string][]tf.Option{
		`"localhost:2222"): the target must`:   {tf.WithTarget("localhost:2222")},
		`"grpc://localhost"): the target must`: {tf.WithTarget("grpc://localhost")},
		"needs WithTarget":                     {tf.WithClusterVariables("team")},
		"use letters":                          {tf.WithClusterVariables("a team")},
		"at least a millisecond":               {tf.WithTargetTimeout(0)},
	} {
		_, err := tf.NewGraphContext(opts...)
		require.ErrorContains(t, err, want)
	}
}
