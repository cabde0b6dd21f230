package tensormap_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/internal/codectest"
	"github.com/tensorbridge/tensorbridge/internal/wire"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
	"github.com/tensorbridge/tensorbridge/variant"
)

const mapTypeField = " 0a15 74656e736f72666c6f773a3a54656e736f724d6170 "

func TestMarshalBinaryWritesWhatTensorFlowWrites(t *testing.T) {
	var m tensormap.Map
	data, err := m.MarshalBinary()
	require.NoError(t, err)
	assert.Equal(t, codectest.Unhex("0815 1200 2218 17"+mapTypeField), data)

	require.NoError(t, m.Set("a", tensor.Vector([]float32{1, 2})))
	data, err = m.AppendBinary([]byte{0xff})
	require.NoError(t, err)
	assert.Equal(t, codectest.Unhex("ff 0815 1200 2235 34"+mapTypeField+"1a07 0807 1200 420161 1a12 0801 120412020802 2a08 0000803f00000040"), data)
}

func TestFirstDuplicateWinsOnDecodeAndLastOnInsert(t *testing.T) {
	key, first, second := tensor.Scalar(int32(1)), tensor.Scalar("first"), tensor.Scalar("second")
	m := mapWithKeys(t, tensor.Scalar("replaced by decoding"))
	require.NoError(t, variant.Decode(codectest.Raw(wire.MapType, "", key, first, key, second), m))
	got, _ := m.Lookup(key)
	assert.True(t, tensor.Equal(first, got))

	require.NoError(t, m.Insert(key, second))
	got, _ = m.Lookup(key)
	assert.Same(t, second, got)
	assert.Equal(t, 1, m.Len())
}

func TestUnmarshalBinaryRefusesABadMapAndKeepsItsContents(t *testing.T) {
	const one, broken = " 1a07 080312003a0101 ", " 1a07 080312003a0180 "
	for want, text := range map[string]string{
		"odd number of tensors (1)": "0815 1200 7a20" + mapTypeField + one,
		"tensor 2 of":               "0815 1200 7a3b" + mapTypeField + one + one + broken + one, // TensorFlow keeps one entry
		"variant cannot be a key":   "0815 1200 7a26" + mapTypeField + "1a04 08151200" + one,
		"resource handle":           "0815 1200 7a26" + mapTypeField + "1a04 08141200" + one,
		`is a "x"`:                  "0815 1200 7a03 0a0178",
		"holds a float32[]":         "0801 1200",
		"holds a variant[0]":        "0815 12021200",
	} {
		m := mapWithKeys(t, tensor.Scalar("kept"))
		assert.ErrorContains(t, m.UnmarshalBinary(codectest.Unhex(text)), want)
		requireKeys(t, m, tensor.Scalar("kept"))
	}
}

// randomTensor returns a small tensor of any dtype, or a map if depth allows.
func randomTensor(t *testing.T, rng *rand.Rand, depth int) *tensor.Tensor {
	shape := []tensor.Shape{{}, {}, {0}, {3}, {2, 1}, {300}}[rng.IntN(6)]
	n, _ := shape.NumElements()
	dt := tensor.DType(1 + rng.IntN(int(tensor.Float4E2M1FN)))
	data := make([]byte, n*max(1, dt.Size()))
	for i := range data {
		data[i] = byte(rng.Uint32())
		if dt == tensor.Bool {
			data[i] &= 1
		}
	}
	var x *tensor.Tensor
	var err error
	switch {
	case dt.Size() > 0:
		x, err = tensor.FromBuffer(dt, shape, data, nil)
	case dt == tensor.Variant && depth > 0:
		x, err = variant.Encode(randomMap(t, rng, depth-1))
	default:
		texts := make([]string, n)
		for i := range texts {
			texts[i] = string(data[i:min(n, i+rng.IntN(4))])
		}
		x, err = tensor.FromSlice(texts, shape)
	}
	require.NoError(t, err)
	return x
}

func randomMap(t *testing.T, rng *rand.Rand, depth int) *tensormap.Map {
	m := tensormap.New()
	for range rng.IntN(30) {
		key := randomTensor(t, rng, 0)
		require.NoError(t, m.Insert(key, randomTensor(t, rng, depth)))
		if rng.IntN(8) == 0 {
			require.True(t, m.Erase(key))
		}
	}
	return m
}

func TestRandomMapsSurviveTheirBytes(t *testing.T) {
	for seed := range uint64(200) {
		m := randomMap(t, rand.New(rand.NewPCG(seed, 0)), 3)
		data, err := m.MarshalBinary()
		require.NoError(t, err)
		var decoded tensormap.Map
		require.NoError(t, decoded.UnmarshalBinary(data))
		require.Equal(t, m.Len(), decoded.Len(), "seed %d", seed)
		for key, want := range m.All() {
			got, _ := decoded.Lookup(key)
			require.True(t, tensor.Equal(want, got), "seed %d, key %v", seed, key)
		}
		again, err := decoded.MarshalBinary()
		require.NoError(t, err)
		require.Equal(t, data, again, "seed %d", seed)
	}
}

func FuzzUnmarshalBinary(f *testing.F) {
	for _, c := range codectest.Written(f) {
		f.Add([]byte(c.Proto))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		// A few bytes may rightly take a gigabyte under the default limits.
		if _, err := (tensor.Limits{MaxBytes: 1 << 18}).UnmarshalProto(data); err != nil {
			return
		}
		var m, again tensormap.Map
		if m.UnmarshalBinary(data) != nil {
			return
		}
		m.Sort()
		encoded, err := m.MarshalBinary()
		require.NoError(t, err)
		require.NoError(t, again.UnmarshalBinary(encoded))
		require.Equal(t, m.Len(), again.Len())
		for key, want := range m.All() {
			got, _ := again.Lookup(key)
			require.True(t, tensor.Equal(want, got))
		}
	})
}
