package flat_test

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/internal/flat"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
)

var codec = flat.AlignedMaps.(flat.Codec[*tensormap.Map])

// alignedBlock is {"s": ["ab", "c"], "n": int8 7}, built from the layout.
func alignedBlock() []byte {
	var b []byte
	put := func(text string, words ...uint64) {
		b = append(b, text...)
		for _, w := range words {
			b = binary.LittleEndian.AppendUint64(b, w)
		}
	}
	pad := func() { b = append(b, make([]byte, -len(b)&63)...) }
	put("", 2, 1)
	put("s\x07", 1, 2, 19)
	pad()
	put("", 2, 1)
	put("abc", 1)
	put("n\x06", 0, 1)
	pad()
	return append(b, 7)
}

func TestAlignedFormMatchesItsLayoutBothWays(t *testing.T) {
	m, err := codec.Parse(alignedBlock(), nil)
	require.NoError(t, err)
	value, _ := m.Get("s")
	texts, err := tensor.Values[string](value)
	require.NoError(t, err)
	assert.Equal(t, []string{"ab", "c"}, texts)

	size, err := codec.Size(m)
	require.NoError(t, err)
	assert.Equal(t, 129, size)
	written, err := codec.Append(nil, m)
	require.NoError(t, err)
	assert.Equal(t, alignedBlock(), written)
}

func TestStringLengthsMustAddUpToThePayload(t *testing.T) {
	for _, length := range []uint64{1, 3, 1 << 63} {
		block := alignedBlock()
		binary.LittleEndian.PutUint64(block[64:], length)
		_, err := codec.Parse(block, nil)
		assert.ErrorContains(t, err, `key "s" at offset 64: the strings' lengths disagree`)
	}
}

func TestStreamParserNoticesEveryChangeOfKeys(t *testing.T) {
	stream := codec.ForStream()
	for _, keys := range []string{"abc", "abc", "abd", "cba", "", "", "abcdefghijkl", "abcdefghijkl", "abcdefghijkX", "abcdefghijkX", "Xbcdefghijkl"} {
		sent := tensormap.New()
		for i, key := range keys {
			require.NoError(t, sent.Set(string(key), tensor.Scalar(int64(i))))
		}
		block, err := codec.Append(nil, sent)
		require.NoError(t, err)
		got, err := stream.Parse(block, nil)
		require.NoError(t, err)
		require.Equal(t, len(keys), got.Len())
		for i, key := range keys {
			value, _ := got.Get(string(key))
			values, err := tensor.Values[int64](value)
			require.NoError(t, err, keys)
			assert.Equal(t, []int64{int64(i)}, values)
		}
		// Changing one map must not reach the next.
		require.NoError(t, got.Set("added", tensor.Scalar(true)))
		got.Delete("a")
	}
}

func TestStreamParserNoticesEveryChangeOfShapeOrDType(t *testing.T) {
	stream := codec.ForStream()
	reshaped := func(shape ...int64) *tensor.Tensor {
		value, err := tensor.FromSlice([]int32{1, 2, 3, 4, 5, 6}, shape)
		require.NoError(t, err)
		return value
	}
	sent := []*tensor.Tensor{
		reshaped(2, 3), reshaped(2, 3), reshaped(3, 2), reshaped(6), tensor.Vector(make([]float32, 6)),
		tensor.Vector([]string{"a", "b"}), tensor.Vector([]string{"c", "d"}), tensor.Vector([]string{"longer than the padding", "e"}),
	}
	var got []*tensormap.Map
	for _, value := range sent {
		m, err := tensormap.FromMap(map[string]*tensor.Tensor{"a": value, "b": value})
		require.NoError(t, err)
		block, err := codec.Append(nil, m)
		require.NoError(t, err)
		m, err = stream.Parse(block, nil)
		require.NoError(t, err)
		got = append(got, m)
	}
	for i, m := range got {
		require.Equal(t, 2, m.Len())
		for _, value := range m.Named() {
			assert.True(t, tensor.Equal(sent[i], value), i)
		}
	}
}

func TestLargePayloadsArriveWholeAndAreLetGo(t *testing.T) {
	for _, sizes := range [][]int{{70_000}, {5<<20 + 3}, {5, 1<<20 + 1, 0, 3 << 20, 70_000}, slices.Repeat([]int{70_000}, 50)} {
		sent, releases := tensormap.New(), 0
		for i, size := range sizes {
			data := make([]byte, size)
			_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(data)
			value, err := tensor.FromBuffer(tensor.Uint8, tensor.Shape{int64(size)}, data, func() { releases++ })
			require.NoError(t, err)
			require.NoError(t, sent.Set(strconv.Itoa(i), value))
		}
		size, err := codec.Size(sent)
		require.NoError(t, err)
		block, err := codec.Append(make([]byte, 0, size), sent)
		require.NoError(t, err)
		got, err := codec.Parse(block, nil)
		require.NoError(t, err)
		for key, want := range sent.Named() {
			value, _ := got.Get(key)
			require.True(t, tensor.Equal(want, value), key)
			require.NoError(t, want.Close())
		}
		require.Equal(t, len(sizes), releases)
	}
}

func TestLargeBlocksWrittenAtOnceDoNotMix(t *testing.T) {
	var writers sync.WaitGroup
	for w := range byte(4) {
		writers.Go(func() {
			payload := bytes.Repeat([]byte{w + 1}, 3<<20+5)
			m, block := tensormap.New(), make([]byte, 64+len(payload))
			assert.NoError(t, m.Set("", tensor.Vector(payload)))
			for range 10 {
				clear(block)
				_, err := codec.Append(block[:0], m)
				assert.NoError(t, err)
				assert.True(t, bytes.Equal(payload, block[64:]))
			}
		})
	}
	writers.Wait()
}

func FuzzAlignedForm(f *testing.F) {
	f.Add(alignedBlock())
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := codec.Parse(data, nil)
		if err != nil {
			return
		}
		size, err := codec.Size(m)
		require.NoError(t, err)
		written, err := codec.Append(nil, m)
		require.NoError(t, err)
		require.Len(t, written, size)
	})
}
