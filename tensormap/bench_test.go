package tensormap_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
	"github.com/tensorbridge/tensorbridge/variant"
)

func filledMap[T float32 | int64](b *testing.B, keys, elements int) *tensormap.Map {
	m := tensormap.New()
	for i := range keys {
		values := make([]T, elements)
		for j := range values {
			values[j] = T(i + j)
		}
		require.NoError(b, m.Set("key"+strconv.Itoa(i), tensor.Vector(values)))
	}
	return m
}

// BenchmarkCodec times a map's own bytes, and the longer way that a call takes.
func BenchmarkCodec(b *testing.B) {
	for _, c := range []struct {
		name           string
		fill           func(*testing.B, int, int) *tensormap.Map
		keys, elements int
	}{
		{"8x64", filledMap[float32], 8, 64},
		{"1000x16", filledMap[float32], 1000, 16},
		{"1000x16int64", filledMap[int64], 1000, 16},
		{"16x1MiB", filledMap[float32], 16, 1 << 18},
		{"100000x16", filledMap[float32], 100_000, 16},
		{"1000000x16", filledMap[float32], 1_000_000, 16},
	} {
		b.Run(c.name, func(b *testing.B) {
			m := c.fill(b, c.keys, c.elements)
			data, err := m.MarshalBinary()
			require.NoError(b, err)
			buf := make([]byte, 0, len(data))
			run := func(name string, step func() error) {
				b.Run(name, func(b *testing.B) {
					b.ReportAllocs()
					for b.Loop() {
						if err := step(); err != nil {
							b.Fatal(err)
						}
					}
				})
			}
			run("Marshal", func() error { _, err := m.MarshalBinary(); return err })
			run("Append", func() error { _, err := m.AppendBinary(buf); return err })
			run("Unmarshal", func() error { return tensormap.New().UnmarshalBinary(data) })
			run("Feed", func() error {
				t, err := variant.Encode(m)
				if err == nil {
					err = variant.Check(t)
				}
				if err == nil {
					_, err = tensor.AppendProto(buf, t)
				}
				return err
			})
			run("Fetch", func() error {
				t, err := tensor.UnmarshalProto(data)
				if err != nil {
					return err
				}
				return variant.Decode(t, tensormap.New())
			})
		})
	}
}
