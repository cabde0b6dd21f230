package batch_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/batch"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func TestEachCallerGetsItsOwnRows(t *testing.T) {
	b := watch(t, signature(t, "batching", ""), exactly(6))
	for range 8 { // past the checks
		results := together(t, b, x[float32](1), x[float32](2, 3, 4), x[float32](5, 6))
		gives(t, results[0], "y", []float32{3})
		gives(t, results[1], "y", []float32{6, 9, 12})
		gives(t, results[2], "y", []float32{15, 18})
		runs := b.runs()
		require.Len(t, runs, 1)
		assert.Positive(t, runs[0].Waiting)
		assert.Positive(t, runs[0].Running)
		runs[0].Waiting, runs[0].Running = 0, 0
		assert.Equal(t, batch.Info{Signature: "serving_default", Calls: 3, Rows: 6}, runs[0])
	}
}

type callerKey struct{}

// observing returns an option that keeps what the model's observer sees, by the value of callerKey.
func observing() (tf.Option, *sync.Map) {
	seen := new(sync.Map)
	return tf.WithObserver(func(ctx context.Context, info tf.CallInfo) {
		if _, twice := seen.LoadOrStore(ctx.Value(callerKey{}), info); twice {
			panic("a call was observed twice")
		}
	}), seen
}

func TestALoneCallStartsAtOnceAndIsNotCopied(t *testing.T) {
	option, seen := observing()
	b := watch(t, must(load(t, "batching", option).Signature("")), batch.Config{})
	large, _, err := tensor.Make[float32](tensor.Shape{100_000})
	require.NoError(t, err)
	out, err := b.Call(context.Background(), tf.Tensors{"x": large})
	gives(t, result{out, err}, "y", large)
	info, _ := seen.Load(nil)
	assert.Zero(t, info.(tf.CallInfo).CopiedIn)
	run := b.runs()[0]
	assert.Equal(t, 100_000, run.Rows)
	assert.Zero(t, run.Waiting)
}

func TestALoneCallAllocatesNoMoreThanADirectOne(t *testing.T) {
	s, in := signature(t, "batching", ""), x[float32](1)
	b := must(batch.New(s, batch.Config{}))
	direct := testing.AllocsPerRun(500, func() { _, _ = s.Call(context.Background(), in) })
	const dropped = 1 // under the race detector, pools drop items at random
	assert.LessOrEqual(t, testing.AllocsPerRun(500, func() { _, _ = b.Call(context.Background(), in) }), direct+dropped)
}

func TestTheModelsObserverSeesEachCallOnceAndNoBatch(t *testing.T) {
	option, seen := observing()
	b := watch(t, must(load(t, "batching", option).Signature("square")), exactly(3))
	var calls []<-chan result
	for _, id := range []int32{1, 2, -1} {
		calls = append(calls, start(context.WithValue(t.Context(), callerKey{}, id), b, x(id)))
	}
	results, infos := collect(calls), map[any]tf.CallInfo{}
	for id, info := range seen.Range {
		infos[id] = info.(tf.CallInfo)
		assert.Positive(t, infos[id].Waiting)
		assert.Positive(t, infos[id].Running)
		assert.Equal(t, 4, infos[id].CopiedIn)
	}
	require.Len(t, infos, 3)
	assert.NoError(t, infos[int32(1)].Err)
	assert.Error(t, results[2].err)
	assert.Equal(t, results[2].err, infos[int32(-1)].Err)
}

func TestBadInputsGetTheSignaturesErrors(t *testing.T) {
	s := signature(t, "batching", "add")
	b, one, closed := watch(t, s, exactly(2)), tensor.Vector([]float32{1}), tensor.Vector([]float32{1})
	require.NoError(t, closed.Close())
	for name, in := range map[string]tf.Tensors{
		"none":      nil,
		"missing":   {"a": one},
		"unknown":   {"a": one, "b": one, "c": one},
		"nil":       {"a": one, "b": nil},
		"dtype":     {"a": one, "b": of([]int32{1})},
		"rank":      {"a": one, "b": of([][]float32{{1}})},
		"closed":    {"a": one, "b": closed},
		"disagreed": {"a": of([]float32{1, 2}), "b": of([]float32{1, 2, 3})},
	} {
		want := call(t, s, in).err
		require.Error(t, want, name)
		assert.EqualError(t, call(t, b, in).err, want.Error(), name)
	}
	_, err := b.Call(nil, tf.Tensors{"a": one, "b": one}) //nolint:staticcheck // the mistake is the test
	assert.ErrorContains(t, err, "nil context")
}

func TestCallsThatCannotBeJoinedRunAloneAndAtOnce(t *testing.T) {
	m := load(t, "batching")
	b := watch(t, must(m.Signature("add")), exactly(8))
	kept := call(t, must(m.Signature("", tf.KeepOutputs())), x[float32](1)).out["y"]
	defer kept.Close()
	gives(t, call(t, b, tf.Tensors{"a": of([]float32{}), "b": of([]float32{})}), "y", []float32{})
	gives(t, call(t, b, tf.Tensors{"a": of([]float32{1, 2}), "b": of([]float32{10})}), "y", []float32{11, 12})
	gives(t, call(t, b, tf.Tensors{"a": kept, "b": of([]float32{10})}), "y", []float32{13})
	assert.Equal(t, []int{1, 1, 1}, b.sizes())
}

func TestRealModelsAreNotRefused(t *testing.T) {
	for _, c := range []struct {
		model, key string
		in         [2]any
		want       [2]any // nil to compare with a direct call
	}{
		{"text", "lookup", [2]any{[]string{"tensor"}, []string{"other"}}, [2]any{[]int64{1}, []int64{-1}}},
		{"batching", "asserted", [2]any{[]float32{0}, []float32{1}}, [2]any{}},
		{"batching", "compiled", [2]any{[]float32{1}, []float32{2}}, [2]any{[]float32{3}, []float32{6}}},
		{"batching_v1", "mapped", [2]any{[]float32{1}, []float32{2}}, [2]any{[]float32{3}, []float32{6}}},
		{"batching_dropout", "", [2]any{[][2][2]float32{{{1, 2}}}, [][2][2]float32{{{3}, {4}}}}, [2]any{}},
		{"lstm", "", [2]any{[][3][8]float32{{{1, 2}}}, [][3][8]float32{{{3}, {4}}}}, [2]any{}},
	} {
		t.Run(c.model+"/"+c.key, func(t *testing.T) {
			s := signature(t, c.model, c.key)
			inputs := []tf.Tensors{{"x": of(c.in[0])}, {"x": of(c.in[1])}}
			name := s.Outputs()[0].Name
			direct, b := together(t, s, inputs...), watch(t, s, exactly(2))
			for i, r := range together(t, b, inputs...) {
				if require.NoError(t, r.err); c.want[i] != nil {
					gives(t, r, name, c.want[i])
				} else {
					assert.InDeltaSlice(t, must(tensor.Values[float32](direct[i].out[name])), must(tensor.Values[float32](r.out[name])), 1e-5)
				}
			}
			first := b.runs()[0]
			assert.Equal(t, 2, first.Calls)
			assert.NoError(t, first.Stopped)
		})
	}
}

func TestAModelOptimizedForOneRowIsBatched(t *testing.T) {
	inputs := []tf.Tensors{{"x": of([][64]float32{{1, 2}})}, {"x": of([][64]float32{{3}, {4, 5}})}}
	saved := together(t, signature(t, "mlp", ""), inputs...)
	b := watch(t, must(load(t, "mlp", tf.WithOptimization(inputs[0])).Signature("")), exactly(3))
	for i, r := range together(t, b, inputs...) {
		require.NoError(t, r.err)
		assert.InDeltaSlice(t, must(tensor.Values[float32](saved[i].out["output_0"])), must(tensor.Values[float32](r.out["output_0"])), 1e-5)
	}
	assert.Equal(t, []int{2}, b.sizes())
}

func TestSignaturesThatCannotBeBatchedAreRefused(t *testing.T) {
	for _, c := range []struct {
		model, key, reason string
		opts               []tf.CallOption
	}{
		{"batching_more", "serving_default", "change the model's state", nil},
		{"loops", "tick", "change the model's state", nil},
		{"unusual", "enqueue", "change the model's state", nil},
		{"batch_function", "", "BatchFunction", nil},
		{"batching", "summed", `output "sum" is float32[], with no batch dimension`, nil},
		{"defaults", "", "no input has a first dimension", nil},
		{"xla_module", "", "no input has a first dimension", nil}, // and not for its stateful op
		{"batching_v1", "variants", "kept variant", []tf.CallOption{tf.KeepOutputs()}},
	} {
		_, err := batch.New(signature(t, c.model, c.key, c.opts...), batch.Config{})
		assert.ErrorIs(t, err, batch.ErrUnbatchable, c.key)
		assert.ErrorContains(t, err, c.reason)
	}
	watch(t, signature(t, "batching", "summed", tf.OnlyOutputs("y")), batch.Config{})
}

func TestABadConfigIsRefused(t *testing.T) {
	m, zero := load(t, "batching"), tensor.Scalar[int32](0)
	for reason, c := range map[string]batch.Config{
		"cannot be negative":     {Wait: -1},
		"from 1 to 1048576":      {AllowedSizes: []int{4, 0}},
		"from 1 to 4":            {AllowedSizes: []int{8}, MaxSize: 4},
		`unknown input "idz"`:    {Pad: tf.Tensors{"idz": zero}},
		"nil tensor":             {Pad: tf.Tensors{"ids": nil}},
		"is int64[], want a":     {Pad: tf.Tensors{"ids": tensor.Scalar[int64](0)}},
		"is int32[1], want a":    {Pad: tf.Tensors{"ids": of([]int32{0})}},
		`unknown output "all"`:   {Pad: tf.Tensors{"ids": zero}, Trim: map[string]string{"all": "ids"}},
		`"mask", which is not i`: {Pad: tf.Tensors{"ids": zero}, Trim: map[string]string{"each": "mask"}},
	} {
		_, err := batch.New(must(m.Signature("masked")), c)
		assert.ErrorContains(t, err, reason)
		assert.NotErrorIs(t, err, batch.ErrUnbatchable)
	}
	_, err := batch.New(must(m.Signature("square")), batch.Config{Pad: tf.Tensors{"x": zero}})
	assert.ErrorContains(t, err, "another of unknown size")
}

func TestNilAndZeroValuesGiveErrors(t *testing.T) {
	for _, s := range []*tf.Signature{nil, {}} {
		_, err := batch.New(s, batch.Config{})
		assert.ErrorContains(t, err, "nil signature")
	}
	_, err := batch.ForHolder(nil, "", batch.Config{})
	assert.Error(t, err)
	for _, b := range []*batch.Batcher{nil, {}} {
		assert.Error(t, call(t, b, nil).err)
		assert.Empty(t, b.Inputs())
		assert.NoError(t, b.Close())
		_, err := tf.Bind[request, response](b)
		assert.Error(t, err)
	}
}

type request struct {
	X []float32 `tf:"x"`
}

type response struct {
	Y []float32 `tf:"y"`
}

func TestABoundBatcherJoinsStructs(t *testing.T) {
	b := watch(t, signature(t, "batching_more", "tempered"), exactly(3))
	f := must(tf.Bind[request, response](b.Batcher))
	var group sync.WaitGroup
	for _, i := range []float32{1, 2, 3} {
		group.Go(func() {
			out, err := f.Call(t.Context(), request{[]float32{2 * i}})
			assert.NoError(t, err)
			assert.Equal(t, []float32{i}, out.Y)
		})
	}
	group.Wait()
	assert.Equal(t, []int{3}, b.sizes())
}

func TestAKeptOutputCannotBeBoundToASlice(t *testing.T) {
	b := watch(t, signature(t, "batching", "", tf.KeepOutputs()), batch.Config{})
	_, err := must(tf.Bind[request, response](b)).Call(t.Context(), request{[]float32{1}})
	assert.ErrorContains(t, err, "must be a *tensor.Tensor")
}

func TestWaitEndsByItself(t *testing.T) {
	b := watch(t, signature(t, "batching", ""), batch.Config{Wait: 5 * time.Millisecond})
	gives(t, call(t, b, x[float32](1)), "y", []float32{3})
	assert.GreaterOrEqual(t, b.runs()[0].Waiting, 5*time.Millisecond)
}
