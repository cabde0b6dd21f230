package tf_test

import (
	"context"
	"math"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func threadCount(t *testing.T) int {
	threads, err := os.ReadDir("/proc/self/task")
	require.NoError(t, err)
	return len(threads)
}

func TestTwentyThousandCallersNeedFewerThanAHundredThreads(t *testing.T) {
	if !inOwnProcess(t, "GOMAXPROCS=2") {
		return
	}
	affine, count, maps := signature(t, load(t, "affine"), ""), signature(t, load(t, "stateful"), "count"), signature(t, load(t, "maps"), "")
	equal := func(want, got *tensor.Tensor) {
		if !tensor.Equal(want, got) {
			assert.Fail(t, "wrong answer", "want %v, got %v", want, got)
		}
	}
	vector := func(x float32) *tensor.Tensor { return tensor.Vector([]float32{x}) }
	for name, once := range map[string]func(context.Context, int) error{
		"quick": func(ctx context.Context, i int) error {
			out, err := affine.Call(ctx, tf.Tensors{"x": vector(float32(i))})
			equal(vector(float32(i)/2+2), out["y"])
			return err
		},
		"view": func(ctx context.Context, i int) error {
			return affine.CallView(ctx, tf.Tensors{"x": vector(float32(i))}, func(out tf.Tensors) error {
				time.Sleep(time.Millisecond) // so that many views are open at once
				equal(vector(float32(i)/2+2), out["y"])
				return nil
			})
		},
		"loop": func(ctx context.Context, i int) error {
			out, err := count.Call(ctx, countTo(int64(i%5)))
			equal(tensor.Scalar(int64(i%5)), out["y"])
			return err
		},
		"endless loop": func(context.Context, int) error {
			_, err := callWithin(t, 100*time.Millisecond, count, countTo(math.MaxInt64))
			assert.ErrorIs(t, err, context.DeadlineExceeded)
			return nil
		},
		"variant": func(ctx context.Context, i int) error {
			out, err := maps.Call(ctx, tf.Tensors{"m": encodedMap(t, "k", []float32{float32(i)}), "key": tensor.Scalar("k")})
			equal(vector(float32(i)), out["value"])
			return err
		},
	} {
		start := make(chan struct{})
		var callers sync.WaitGroup
		for i := range 20_000 {
			callers.Go(func() {
				<-start
				assert.NoError(t, once(t.Context(), i))
			})
		}
		close(start)
		callers.Wait()
		threads := threadCount(t) // Go keeps the threads that it has made
		t.Log(name, threads)
		assert.Less(t, threads, 100, name)
	}
}

func TestThreadCountsFollowTheOptionsOrElseTheCPULimit(t *testing.T) {
	for name, c := range map[string]struct {
		env              []string
		options          []tf.Option
		intraOp, interOp int
	}{
		// Go derives GOMAXPROCS from a container's CPU limit.
		"limit":       {env: []string{"GOMAXPROCS=9"}, intraOp: 9, interOp: 9},
		"options":     {options: []tf.Option{tf.WithIntraOpThreads(11), tf.WithInterOpThreads(23)}, intraOp: 11, interOp: 23},
		"environment": {env: []string{"TF_NUM_INTRAOP_THREADS=17", "TF_NUM_INTEROP_THREADS=8"}, intraOp: 17, interOp: 8},
	} {
		t.Run(name, func(t *testing.T) {
			if !inOwnProcess(t, c.env...) {
				return
			}
			x, _ := ramp(t, 8, 64)
			for range 2 { // models share both pools
				call(t, signature(t, load(t, "mlp", c.options...), "", tf.ForcePool()), tf.Tensors{"x": x})
			}
			threads, _ := native.Threads()
			assert.InDelta(t, c.intraOp+c.interOp+1, threads, 2) // TensorFlow has an odd thread or two besides

			_, err := tf.LoadSavedModel(modelDir("affine"), tf.WithIntraOpThreads(c.intraOp+1))
			require.ErrorContains(t, err, "too late")
			load(t, "affine", tf.WithIntraOpThreads(c.intraOp))
		})
	}
}

func TestThreadLimitIsRefusedIfAnotherBindingHasMadeThePool(t *testing.T) {
	for name, otherIsFirst := range map[string]bool{"other first": true, "other later": false} {
		t.Run(name, func(t *testing.T) {
			library, err := tf.Library()
			require.NoError(t, err)
			if !inOwnProcess(t, "LD_PRELOAD="+library.Path) { // as if linked
				return
			}
			if !otherIsFirst {
				load(t, "affine", tf.WithIntraOpThreads(7))
				return
			}
			graph := cbridge.NewGraph()
			defer graph.Delete()
			session, err := cbridge.NewSession(graph, "", nil)
			require.NoError(t, err)
			defer session.Delete()
			_, err = tf.LoadSavedModel(modelDir("affine"), tf.WithIntraOpThreads(7))
			require.ErrorContains(t, err, "other code in this process")
			load(t, "affine")
		})
	}
}

func TestThreadsDoNotGrowWithTheNumberOfModels(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	x, _ := ramp(t, 1, 20, 8)
	var threads []int
	for range 10 {
		call(t, signature(t, load(t, "lstm"), ""), tf.Tensors{"x": x})
		graphContext(t)
		n, _ := native.Threads()
		threads = append(threads, n)
	}
	assert.InDelta(t, threads[0], threads[9], 2, threads)
}
