package shmqueue

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
)

func floatMap(entries, elements int) *tensormap.Map {
	m := tensormap.New()
	for i := range entries {
		values := make([]float32, elements)
		for j := range values {
			values[j] = float32(j)
		}
		check(m.Set(fmt.Sprint("key", i), tensor.Vector(values)))
	}
	return m
}

func init() {
	roles["drain"] = func(name string, _ []string) {
		q := must(Open(name))
		ready()
		for {
			err := receiveError(context.Background(), q)
			if err == io.EOF { //nolint:errorlint // Receive promises the bare error.
				return
			}
			check(err)
		}
	}
	roles["echo"] = func(name string, args []string) {
		in, out := must(Open(name)), must(Open(args[0]))
		ready()
		for range must(strconv.Atoi(args[1])) {
			m := must(in.Receive(context.Background()))
			check(out.Send(context.Background(), m))
			check(m.Close())
		}
	}
}

// BenchmarkStream times messages to another process, from a queue's first touch.
func BenchmarkStream(b *testing.B) {
	for _, size := range [][2]int{{8, 64}, {1000, 16}, {16, 1 << 18}, {3, 5000}} {
		b.Run(fmt.Sprintf("%dx%d", size[0], size[1]), func(b *testing.B) {
			q, m := newQueue(b, 128, 256<<20), floatMap(size[0], size[1])
			consumer := spawn(b, "drain", q.name)
			b.ReportAllocs()
			b.ResetTimer()
			for range b.N {
				check(q.Send(b.Context(), m))
			}
			require.NoError(b, q.End())
			require.NoError(b, consumer.Wait())
			b.StopTimer()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "msgs/s")
		})
	}
}

func BenchmarkRoundTrip(b *testing.B) {
	out, in, m := newQueue(b, 128, 1<<20), newQueue(b, 128, 1<<20), floatMap(8, 64)
	spawn(b, "echo", out.name, in.name, strconv.Itoa(b.N))
	b.ReportAllocs()
	b.ResetTimer()
	for range b.N {
		check(out.Send(b.Context(), m))
		check(receiveError(b.Context(), in))
	}
	b.StopTimer()
}

func BenchmarkOneGoroutine(b *testing.B) {
	q, m := newQueue(b, 128, 1<<20), floatMap(8, 64)
	b.ReportAllocs()
	for b.Loop() {
		check(q.Send(b.Context(), m))
		check(receiveError(b.Context(), q))
	}
}
