package tf_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

var heavyModel = flag.String("model", "", "the `folder` of a SavedModel for BenchmarkOverload, in place of a chain of products")

// heavyCall returns a long call, with zeros for a model's inputs.
func heavyCall(b *testing.B) (*tf.Signature, tf.Tensors) {
	if *heavyModel == "" {
		in, _ := identityMatrix(b, 384)
		return products(b), in
	}
	m, err := tf.LoadSavedModel(*heavyModel)
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, m.Close()) })
	s, in := signature(b, m, ""), tf.Tensors{}
	for _, spec := range s.Inputs() {
		for i, size := range spec.Shape {
			spec.Shape[i] = max(size, 1)
		}
		in[spec.Name], err = tensor.Zeros(spec.DType, spec.Shape)
		require.NoError(b, err)
	}
	return s, in
}

func percentile(times []time.Duration, percent int) float64 {
	slices.Sort(times)
	return append(times, 0)[max(len(times)-1, 0)*percent/100].Seconds() * 1000
}

// BenchmarkOverload sends calls at random times, at a multiple of the rate that the
// model can serve, each with a deadline of five call times. Run it with -benchtime 1x.
func BenchmarkOverload(b *testing.B) {
	const spell = 5 * time.Second
	s, in := heavyCall(b)
	var alone []time.Duration
	for range 15 {
		start := time.Now()
		call(b, s, in)
		alone = append(alone, time.Since(start))
	}
	limit := time.Duration(5 * percentile(alone, 50) * float64(time.Millisecond))
	capacity := func() float64 {
		var served atomic.Int64
		var callers sync.WaitGroup
		start := time.Now()
		for range 4 {
			callers.Go(func() {
				for ; time.Since(start) < spell/2; served.Add(1) {
					call(b, s, in)
				}
			})
		}
		callers.Wait()
		return float64(served.Load()) / time.Since(start).Seconds()
	}
	for _, load := range []float64{3, 10} {
		b.Run(fmt.Sprint("load=", load), func(b *testing.B) {
			var mu sync.Mutex
			var inTime int
			var refusals []time.Duration
			var callers sync.WaitGroup
			rate, begin := capacity(), time.Now()
			for next := time.Duration(0); next < spell; next += time.Duration(rand.ExpFloat64() / (load * rate) * float64(time.Second)) {
				time.Sleep(time.Until(begin.Add(next)))
				callers.Go(func() {
					start := time.Now()
					_, err := callWithin(b, limit, s, in)
					took := time.Since(start)
					mu.Lock()
					defer mu.Unlock()
					if err == nil && took <= limit {
						inTime++
					} else if errors.Is(err, tf.ErrOverloaded) {
						refusals = append(refusals, took)
					}
				})
			}
			callers.Wait()
			served := float64(inTime) / time.Since(begin).Seconds()
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(rate, "capacity/s")
			b.ReportMetric(100*served/((rate+capacity())/2), "%-of-capacity")
			b.ReportMetric(percentile(refusals, 50), "refusal-p50-ms")
		})
	}
	b.Run("lateness", func(b *testing.B) {
		var late []time.Duration
		for range 30 {
			start := time.Now()
			_, err := callWithin(b, limit/25, s, in)
			late = append(late, time.Since(start)-limit/25)
			require.Error(b, err)
			require.Eventually(b, func() bool { return tf.ReadStats().AbandonedRuns == 0 }, patience, time.Millisecond)
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(percentile(late, 50), "p50-ms")
		b.ReportMetric(percentile(late, 100), "worst-ms")
	})
}
