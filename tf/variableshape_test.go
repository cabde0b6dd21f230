package tf_test

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func TestFirstAssignmentMustHaveTheDeclaredShape(t *testing.T) {
	ctx, c := context.Background(), graphContext(t)
	s := joined(t, c, "g", weightGraph(t, "", []float32{1, 2}))
	_, err := s.Run(ctx, tf.Tensors{"value": tensor.Vector([]float32{1, 2, 3})}, nil, "put")
	require.ErrorContains(t, err, "shape")
	_, err = c.Variable(ctx, "w")
	require.ErrorContains(t, err, "uninitialized")
	_, err = s.Run(ctx, tf.Tensors{"value": tensor.Vector([]float32{3, 4})}, nil, "put")
	require.NoError(t, err)
	require.Equal(t, []float32{3, 4}, variableAs[float32](t, c, "w"))
}

func TestVariableThatAFunctionReshapedIsNotSavedAndCanBeRestored(t *testing.T) {
	b := tf.NewBuilder()
	w := b.Variable("w", []float32{1, 2})
	b.Named("init").InitVariables()
	spoil := b.Function("spoil", func(f *tf.Builder) (args, results []tf.Output) {
		handle, value := f.Placeholder("handle", tensor.Resource, nil), f.Placeholder("value", tensor.Float32, nil)
		return []tf.Output{handle, value}, []tf.Output{f.After(f.Op("AssignVariableOp", nil, handle, value)).Const(0)}
	})
	args := []tf.Output{w.Handle(), b.Placeholder("value", tensor.Float32, nil)}
	b.Named("y").Op("StatefulPartitionedCall", tf.Attrs{"f": spoil, "Tout": []tensor.DType{tensor.Int64}}, args)
	ctx, c, prefix := context.Background(), graphContext(t), filepath.Join(t.TempDir(), "weights")
	s := joined(t, c, "g", builtGraph(t, b))
	runTargets(t, s, "init")
	require.NoError(t, c.Save(ctx, prefix))
	fetchAs[int64](t, s, tf.Tensors{"value": tensor.Vector([]float32{1, 2, 3})}, "y")

	require.ErrorContains(t, c.Save(ctx, prefix), "float32[3]")
	require.NoError(t, c.Restore(ctx, prefix))
	require.Equal(t, []float32{1, 2}, variableAs[float32](t, c, "w"))
}
