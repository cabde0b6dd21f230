package tf_test

import (
	"context"
	"fmt"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func graphContext(t testing.TB, opts ...tf.Option) *tf.GraphContext {
	t.Helper()
	c, err := tf.NewGraphContext(opts...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, c.Close()) })
	return c
}

func joined(t testing.TB, c *tf.GraphContext, name string, g *tf.Graph) *tf.Session {
	t.Helper()
	s, err := c.Add(name, g)
	require.NoError(t, err)
	return s
}

// variableHolder is what models and contexts have in common.
type variableHolder interface {
	Variables() []tf.Spec
	Variable(context.Context, string) (*tensor.Tensor, error)
	SetVariable(context.Context, string, *tensor.Tensor) error
}

func variableAs[T tensor.Element](t testing.TB, holder variableHolder, name string) []T {
	t.Helper()
	value, err := holder.Variable(context.Background(), name)
	require.NoError(t, err)
	return values[T](t, value)
}

func variableNames(holder variableHolder) (names []string) {
	for _, v := range holder.Variables() {
		names = append(names, v.Name)
	}
	return names
}

// weightGraph has the variable "w" on a device. "y" reads it and "step" doubles it.
func weightGraph(t testing.TB, device string, initial any) *tf.Graph {
	t.Helper()
	b := tf.NewBuilder()
	w := b.Device(device).Variable("w", initial)
	b.Named("init").InitVariables()
	b.Named("y").Op("Identity", nil, w)
	b.Named("step").Op("AssignAddVariableOp", nil, w, w)
	b.Named("put").Op("AssignVariableOp", nil, w, b.Placeholder("value", w.Spec().DType, nil))
	return builtGraph(t, b)
}

func TestGraphsShareVariablesOnlyWithinTheirContext(t *testing.T) {
	c, g := graphContext(t), weightGraph(t, "", []float32{1, 2})
	first := joined(t, c, "first", g)
	runTargets(t, first, "init")
	runTargets(t, first, "step")
	second := joined(t, c, "second", g)
	require.Equal(t, []float32{2, 4}, fetchAs[float32](t, second, nil, "y"))
	runTargets(t, second, "step")
	require.Equal(t, []float32{4, 8}, fetchAs[float32](t, first, nil, "y"))
	require.Equal(t, []tf.Spec{{Name: "w", DType: tensor.Float32, Shape: tensor.Shape{2}}}, c.Variables())

	_, err := joined(t, graphContext(t), "first", g).Run(context.Background(), nil, []string{"y"})
	require.ErrorContains(t, err, "FailedPrecondition")

	require.Equal(t, []string{"first", "second"}, c.Graphs())
	found, err := c.Session("second")
	require.NoError(t, err)
	require.Same(t, second, found)
	_, err = c.Session("third")
	require.ErrorContains(t, err, `"first", "second"`)
}

func TestGraphsKeepTheirOwnFunctionsAndTables(t *testing.T) {
	c := graphContext(t)
	twice, thrice := joined(t, c, "2", pythonGraph(t, "times_2")), joined(t, c, "3", pythonGraph(t, "times_3"))
	runTargets(t, twice, "init")
	require.Equal(t, []float32{2, 4}, fetchAs[float32](t, twice, nil, "y"))
	require.Equal(t, []float32{3, 6}, fetchAs[float32](t, thrice, nil, "y"))

	ten, twenty := joined(t, c, "10", pythonGraph(t, "table_10")), joined(t, c, "20", pythonGraph(t, "table_20"))
	runTargets(t, ten, "init")
	runTargets(t, twenty, "init")
	require.Equal(t, []int64{11, -1}, lookUpWords(t, ten))
	require.NoError(t, c.Remove("10"))
	require.Equal(t, []int64{21, -1}, lookUpWords(t, twenty))
}

func TestUnnamedAndDefaultNamedVariablesArePrivateUnlessShared(t *testing.T) {
	for _, test := range []struct {
		option   tf.Option
		defaults []float32
		unnamed  []int64
	}{
		{nil, []float32{1, 2, 13, 4}, []int64{1, 2}},
		{tf.WithSharedNames("Variable_1", "a"), []float32{1, 12, 13, 4}, []int64{5, 2}},
		{tf.WithSharedNames(), []float32{11, 12, 13, 14}, []int64{5, 6}},
	} {
		c, g := graphContext(t, test.option), pythonGraph(t, "default_names")
		a, b := joined(t, c, "a", g), joined(t, c, "b", g)
		runTargets(t, a, "init")
		runTargets(t, b, "init")
		runTargets(t, b, "step")
		require.Equal(t, test.defaults, fetchAs[float32](t, a, nil, "all"))

		one, five := joined(t, c, "one", unnamedPair(t, 1)), joined(t, c, "five", unnamedPair(t, 5))
		runTargets(t, one, "init")
		runTargets(t, five, "init")
		require.Equal(t, test.unnamed, fetchAs[int64](t, one, nil, "all"))
	}
}

func TestOldGraphsWithReferenceVariablesJoinAContext(t *testing.T) {
	c := graphContext(t)
	runTargets(t, joined(t, c, "new", pythonGraph(t, "times_2")), "init")
	old := joined(t, c, "old", pythonGraph(t, "legacy"))
	require.Equal(t, []string{"old:w", "w"}, variableNames(c))
	_, err := c.Variable(context.Background(), "old:w")
	require.ErrorContains(t, err, "uninitialized")
	require.NoError(t, c.SetVariable(context.Background(), "old:w", tensor.Vector([]float32{5, 6})))
	require.Equal(t, []float32{10, 12}, fetchAs[float32](t, old, nil, "y"))
	require.Equal(t, []float32{5, 6}, variableAs[float32](t, c, "old:w"))
	require.NoError(t, old.Close())
	require.Equal(t, []float32{1, 2}, variableAs[float32](t, c, "w"))

	c = graphContext(t, tf.WithSharedNames("w"))
	runTargets(t, joined(t, c, "a", pythonGraph(t, "legacy")), "init")
	require.Equal(t, []float32{2, 4}, fetchAs[float32](t, joined(t, c, "b", pythonGraph(t, "legacy")), nil, "y"))
	_, err = c.Add("new", pythonGraph(t, "times_2"))
	require.ErrorContains(t, err, "reference variable")
}

func TestVariableInsideAFunctionIsSharedToo(t *testing.T) {
	b := tf.NewBuilder()
	read := b.Function("read", func(f *tf.Builder) (_, results []tf.Output) {
		handle := f.Op("VarHandleOp", tf.Attrs{"dtype": tensor.Int64, "shape": tensor.Shape{}, "shared_name": "inner"})
		return nil, []tf.Output{f.Op("ReadVariableOp", tf.Attrs{"dtype": tensor.Int64}, handle)}
	})
	b.Named("y").Op("StatefulPartitionedCall", tf.Attrs{"f": read, "Tout": []tensor.DType{tensor.Int64}}, []tf.Output{})
	c := graphContext(t)
	s := joined(t, c, "g", builtGraph(t, b))
	require.NoError(t, c.SetVariable(context.Background(), "inner", tensor.Scalar[int64](4)))
	require.Equal(t, []int64{4}, fetchAs[int64](t, s, nil, "y"))
}

func TestVariableIsSharedWhereverItWasFirstPlaced(t *testing.T) {
	c := graphContext(t, tf.WithCPUDevices(2))
	runTargets(t, joined(t, c, "placed", weightGraph(t, "/cpu:1", 7)), "init")
	require.Equal(t, []int64{7}, fetchAs[int64](t, joined(t, c, "anywhere", weightGraph(t, "", 0)), nil, "y"))

	// TensorFlow would move this graph's variable to its reader.
	b := tf.NewBuilder()
	b.Device("/cpu:0").Named("y").Op("ReadVariableOp", tf.Attrs{"dtype": tensor.Int64}, b.Variable("w", 0))
	require.Equal(t, []int64{7}, fetchAs[int64](t, joined(t, c, "reader", builtGraph(t, b)), nil, "y"))
}

func TestRefusedGraphLeavesTheContextAsItWas(t *testing.T) {
	c := graphContext(t, tf.WithCPUDevices(2))
	s := joined(t, c, "good", weightGraph(t, "/cpu:0", []float32{1, 2}))
	runTargets(t, s, "init")
	with := func(add func(*tf.Builder)) *tf.Graph {
		b := tf.NewBuilder()
		b.Variable("extra", 1)
		add(b)
		return builtGraph(t, b)
	}
	for want, g := range map[string]*tf.Graph{
		"here it is float32[3]": with(func(b *tf.Builder) { b.Variable("w", []float32{1, 2, 3}) }),
		"here it is float64[2]": with(func(b *tf.Builder) { b.Variable("w", []float64{1, 2}) }),
		"asks for /cpu:1":       weightGraph(t, "/cpu:1", []float32{1, 2}),
		"/job:nowhere":          with(func(b *tf.Builder) { b.Device("/job:nowhere").Const(1) }),
		"No OpKernel":           with(func(b *tf.Builder) { b.Op("CollectivePermute", nil, 1.0, [][]int32{{0, 0}}) }),
		"nil":                   nil,
	} {
		_, err := c.Add("bad", g)
		require.ErrorContains(t, err, want)
		require.Equal(t, []string{"good"}, c.Graphs())
		require.Equal(t, []string{"w"}, variableNames(c))
		require.Equal(t, []float32{1, 2}, fetchAs[float32](t, s, nil, "y"))
	}
	for _, name := range []string{"", "good"} {
		_, err := c.Add(name, with(func(*tf.Builder) {}))
		require.ErrorContains(t, err, "name")
	}
	joined(t, c, "bad", with(func(*tf.Builder) {}))
}

func TestVariableErrorsSayWhichAndListTheNames(t *testing.T) {
	ctx, c := context.Background(), graphContext(t)
	s := joined(t, c, "g", weightGraph(t, "", []float32{1, 2}))
	for name, want := range map[string]string{"": "empty", "v": "unknown variable", "w": "uninitialized"} {
		_, err := c.Variable(ctx, name)
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, err, `the variables are "w"`)
	}
	runTargets(t, s, "init")
	for _, wrong := range []*tensor.Tensor{nil, tensor.Vector([]float32{1}), tensor.Vector([]int32{1, 2})} {
		var bad *tf.InputError
		require.ErrorAs(t, c.SetVariable(ctx, "w", wrong), &bad)
		require.Equal(t, "w", bad.Name)
	}
	_, err := s.Run(ctx, tf.Tensors{"value": tensor.Vector([]float32{1, 2, 3})}, nil, "put")
	require.ErrorContains(t, err, "shape")
	require.Equal(t, []float32{1, 2}, variableAs[float32](t, c, "w"))

	require.NoError(t, c.Close())
	_, err = c.Variable(ctx, "w")
	require.ErrorIs(t, err, tf.ErrClosed)
	_, err = c.Add("late", weightGraph(t, "", 1))
	require.ErrorIs(t, err, tf.ErrClosed)
	require.NoError(t, s.Close())
}

func TestVariableDoesNotPointAtTheCallersMemory(t *testing.T) {
	x, data := ramp(t, 4096)
	want := values[float32](t, x)[1]
	c := graphContext(t)
	joined(t, c, "g", weightGraph(t, "", x))
	require.NoError(t, c.SetVariable(context.Background(), "w", x))
	clear(data)
	clear(variableAs[float32](t, c, "w"))
	require.Equal(t, want, variableAs[float32](t, c, "w")[1])
}

func TestRemovedGraphIsClosedAndItsPrivateVariablesAreFreed(t *testing.T) {
	ctx, c := context.Background(), graphContext(t)
	large, _ := ramp(t, 1<<16)
	b := tf.NewBuilder()
	b.Variable("", large)
	b.Named("old").Op("VariableV2", tf.Attrs{"dtype": tensor.Float32, "shape": large.Shape()})
	b.Variable("kept", 1)
	b.Named("y").Op("Identity", nil, builtLoop(b, b.Const(math.MaxInt64)))
	quick := b.Const(1).Name()
	g := builtGraph(t, b)
	s := joined(t, c, "g", g)
	prepared, err := s.Prepare(nil, []string{quick}, nil)
	require.NoError(t, err)
	require.NoError(t, c.SetVariable(ctx, "kept", tensor.Scalar[int64](3)))
	require.NoError(t, c.SetVariable(ctx, "g:Variable", large))
	require.NoError(t, c.SetVariable(ctx, "g:old", large))
	held := tf.ReadStats().Bytes

	looping := make(chan error)
	go func() {
		_, err := s.Run(ctx, nil, []string{"y"})
		looping <- err
	}()
	awaitCalls(t, prepared, 1)
	require.NoError(t, c.Remove("g"))
	require.ErrorIs(t, <-looping, tf.ErrClosed)
	_, err = prepared.Call(ctx, nil)
	require.ErrorIs(t, err, tf.ErrClosed)
	_, err = s.Prepare(nil, []string{"y"}, nil)
	require.ErrorIs(t, err, tf.ErrClosed)
	require.Eventually(t, func() bool { return tf.ReadStats().Bytes < held-int64(large.NumBytes()/2) }, patience, time.Millisecond)
	require.Equal(t, []string{"kept"}, variableNames(c))
	require.Error(t, c.Remove("g"))

	joined(t, c, "g", g)
	require.NoError(t, s.Close(), "the old session is not the new graph's")
	require.Equal(t, []int64{3}, variableAs[int64](t, c, "kept"))
	_, err = c.Variable(ctx, "g:Variable")
	require.ErrorContains(t, err, "uninitialized")
}

func TestGraphsComeAndGoWhileOthersRun(t *testing.T) {
	ctx, c, g := context.Background(), graphContext(t), weightGraph(t, "", 0)
	serving := joined(t, c, "serving", g)
	runTargets(t, serving, "init")
	var workers sync.WaitGroup
	for i := range 3 {
		workers.Go(func() {
			for range 5 {
				s, err := c.Add(fmt.Sprint(i), g)
				if assert.NoError(t, err) {
					_, err = s.Run(ctx, nil, nil, "step")
					assert.NoError(t, err)
					assert.NoError(t, s.Close())
				}
			}
		})
		workers.Go(func() {
			for range 200 {
				_, err := serving.Run(ctx, nil, []string{"y"})
				assert.NoError(t, err)
				assert.NoError(t, c.SetVariable(ctx, "w", tensor.Scalar[int64](0)))
			}
		})
	}
	workers.Wait()
	require.Equal(t, []string{"serving"}, c.Graphs())
}

func BenchmarkContextVariable(b *testing.B) {
	ctx := context.Background()
	for _, size := range []int64{4, 1 << 20} {
		x, _ := ramp(b, size)
		c := graphContext(b)
		joined(b, c, "g", weightGraph(b, "", x))
		b.Run(fmt.Sprint("set/", size), func(b *testing.B) {
			for b.Loop() {
				if err := c.SetVariable(ctx, "w", x); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(fmt.Sprint("get/", size), func(b *testing.B) {
			for b.Loop() {
				if _, err := c.Variable(ctx, "w"); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestUnknownOutputGoesByTheGraphsOwnName(t *testing.T) {
	_, err := joined(t, graphContext(t), "g", weightGraph(t, "", 1)).Run(context.Background(), nil, []string{"y:3"})
	require.ErrorContains(t, err, `operation "y" has 1 outputs, so there is no "y:3"`)
}
