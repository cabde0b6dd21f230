package tensormap_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
)

// floatMap returns a map of float32 vectors, keyed key0, key1 and so on.
func floatMap(t testing.TB, entries, elements int) *tensormap.Map {
	m := tensormap.New()
	for i := range entries {
		values := make([]float32, elements)
		for j := range values {
			values[j] = float32(i + j)
		}
		require.NoError(t, m.Set(fmt.Sprint("key", i), tensor.Vector(values)))
	}
	return m
}

func BenchmarkFlat(b *testing.B) {
	for _, size := range [][2]int{{8, 64}, {1000, 16}, {10_000, 16}, {16, 1 << 18}, {100_000, 3}} {
		m := floatMap(b, size[0], size[1])
		data, err := tensormap.AppendFlat(nil, m)
		require.NoError(b, err)
		dst := make([]byte, len(data))
		run := func(name string, op func()) {
			b.Run(fmt.Sprintf("%dx%d/%s", size[0], size[1], name), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					op()
				}
			})
		}
		run("parse", func() { _, _ = tensormap.ParseFlat(data) })
		keys := slices.Collect(maps.Keys(maps.Collect(m.Named())))
		run("view", func() {
			parsed, _ := tensormap.ParseFlat(data)
			for _, key := range keys {
				value, _ := parsed.Get(key)
				_ = tensor.ViewBytes(value, func([]byte) error { return nil })
			}
		})
		run("append", func() { _, _ = tensormap.AppendFlat(dst[:0], m) })
		run("copy", func() { copy(dst, data) })
	}
}
