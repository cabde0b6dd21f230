package tensormap_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/internal/codectest"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
)

// mapWithKeys gives each key its position as its value.
func mapWithKeys(t testing.TB, keys ...*tensor.Tensor) *tensormap.Map {
	m := tensormap.New()
	for i, key := range keys {
		require.NoError(t, m.Insert(key, tensor.Scalar(int64(i))))
	}
	return m
}

func requireKeys(t *testing.T, m *tensormap.Map, want ...*tensor.Tensor) {
	t.Helper()
	var got []*tensor.Tensor
	for key := range m.All() {
		got = append(got, key)
	}
	require.True(t, slices.EqualFunc(want, got, tensor.Equal), "want %v\ngot  %v", want, got)
}

func TestKeysDifferWhenTheirDTypeShapeOrBitsDo(t *testing.T) {
	keys := func() []*tensor.Tensor {
		return []*tensor.Tensor{
			tensor.Scalar(int32(1)), tensor.Scalar(uint32(1)), tensor.Scalar(int64(1)), tensor.Vector([]int32{1}),
			tensor.Scalar(0.0), tensor.Scalar(math.Copysign(0, -1)),
			tensor.Scalar(math.NaN()), tensor.Scalar(math.Float64frombits(0x7ff8000000000002)),
			tensor.Vector([]string{"ab", "c"}), tensor.Vector([]string{"a", "bc"}), tensor.Vector([]string{""}),
			tensor.Scalar(""), tensor.Vector([]string{}), tensor.Vector([]int32{}), tensor.Vector(make([]int64, 100)),
			tensor.Scalar("\x03\x00\x01\x00\x00\x00"), // spelled like the packed form of the first
		}
	}
	m := mapWithKeys(t, keys()...)
	requireKeys(t, m, keys()...)
	for i, key := range keys() {
		value, _ := m.Lookup(key)
		assert.True(t, tensor.Equal(tensor.Scalar(int64(i)), value), "%v", key)
		assert.True(t, m.Erase(key))
		assert.False(t, m.Has(key))
		assert.False(t, m.Erase(key))
	}
}

func TestKeysThatSerializeAlikeAreOneKey(t *testing.T) {
	m := mapWithKeys(t, tensor.Scalar(tensor.I4(-1)), tensor.Scalar(tensor.I4(15)), tensor.Scalar(tensor.U4(1)), tensor.Scalar(tensor.U4(17)))
	assert.Equal(t, 2, m.Len())
}

func TestNamesAreScalarStringKeys(t *testing.T) {
	m := mapWithKeys(t, tensor.Scalar("a"), tensor.Vector([]string{"b"}))
	require.NoError(t, m.Set("c", tensor.Scalar(true)))
	_, a := m.Get("a")
	_, b := m.Get("b")
	assert.True(t, a)
	assert.False(t, b)
	assert.True(t, m.Has(tensor.Scalar("c")))
	_, err := m.ToMap()
	assert.ErrorContains(t, err, "string[1], not a scalar string")
}

func TestChangingAKeysSliceLeavesTheMapAlone(t *testing.T) {
	numbers, texts := []int32{1, 2}, []string{"a"}
	m := mapWithKeys(t, tensor.Vector(numbers), tensor.Vector(texts))
	numbers[0], texts[0] = 9, "z"
	for key := range m.All() {
		if key.DType() == tensor.Int32 {
			require.NoError(t, tensor.ViewBytes(key, func(b []byte) error { clear(b); return nil }))
		}
	}
	requireKeys(t, m, tensor.Vector([]int32{1, 2}), tensor.Vector([]string{"a"}))
	assert.True(t, m.Has(tensor.Vector([]int32{1, 2})))
}

func TestUnusableKeysAndValuesAreRefused(t *testing.T) {
	m, one, closed := tensormap.New(), tensor.Scalar(true), tensor.Scalar(true)
	require.NoError(t, closed.Close())
	assert.ErrorContains(t, m.Insert(codectest.Raw("", ""), one), "variant cannot be a key")
	assert.ErrorContains(t, m.Insert(nil, one), "key: nil tensor")
	assert.ErrorContains(t, m.Set("a", nil), `"a": value: nil tensor`)
	assert.ErrorIs(t, m.Insert(closed, one), tensor.ErrClosed)
	assert.ErrorIs(t, m.Insert(one, closed), tensor.ErrClosed)
	assert.False(t, m.Has(nil))
	assert.Zero(t, m.Len())
}

func TestLookupAllocatesNothing(t *testing.T) {
	number := tensor.Scalar(int64(3))
	m := mapWithKeys(t, number, tensor.Scalar("a"))
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		m.Lookup(number)
		m.Get("a")
		for range m.Named() {
		}
	}))
}

func TestSortOrdersNamesThenDTypesShapesAndNumbers(t *testing.T) {
	sorted := []*tensor.Tensor{
		tensor.Scalar(""), tensor.Scalar("a"), tensor.Scalar("ab"), tensor.Scalar("b"),
		tensor.Scalar(float32(-2)), tensor.Scalar(float32(-0.5)), tensor.Scalar(float32(0)), tensor.Scalar(float32(1.5)),
		tensor.Scalar(int32(-300)), tensor.Scalar(int32(-1)), tensor.Scalar(int32(2)), tensor.Scalar(int32(256)),
		tensor.Vector([]int32{9}), tensor.Vector([]int32{1, 2}), tensor.Vector([]int32{1, 3}),
		tensor.Scalar(uint8(1)), tensor.Scalar(uint8(200)),
		tensor.Vector([]string{"aa", "z"}), tensor.Vector([]string{"b", "a"}),
		tensor.Scalar(complex64(1 + 5i)), tensor.Scalar(complex64(2 + 1i)),
		tensor.Scalar(tensor.I4(-1)), tensor.Scalar(tensor.I4(1)),
		tensor.Scalar(tensor.Round[tensor.F4E2M1FN](-1)), tensor.Scalar(tensor.Round[tensor.F4E2M1FN](1)),
	}
	rng := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		keys := slices.Clone(sorted)
		rng.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
		m := mapWithKeys(t, keys...)
		m.Sort()
		requireKeys(t, m, sorted...)
		first, _ := m.Lookup(keys[0])
		assert.True(t, tensor.Equal(tensor.Scalar(int64(0)), first))
	}
}

func TestStackKeysNeedsKeysOfOneKind(t *testing.T) {
	stacked, err := mapWithKeys(t, tensor.Vector([]int32{1, 2}), tensor.Vector([]int32{3, 4})).StackKeys()
	require.NoError(t, err)
	rows, err := stacked.Nested()
	require.NoError(t, err)
	assert.Equal(t, [][]int32{{1, 2}, {3, 4}}, rows)

	for _, keys := range [][]*tensor.Tensor{
		nil,
		{tensor.Scalar(int32(1)), tensor.Scalar(int64(1))},
		{tensor.Scalar("a"), tensor.Vector([]string{"a"})},
	} {
		_, err = mapWithKeys(t, keys...).StackKeys()
		assert.ErrorContains(t, err, "tensormap: stack keys: ")
	}
}

func TestALoopMayChangeTheMapItWalks(t *testing.T) {
	m, one := tensormap.New(), tensor.Scalar(true)
	for i := range 100 {
		require.NoError(t, m.Set(strconv.Itoa(i), one))
	}
	visited := 0
	for name := range m.Named() {
		require.Equal(t, strconv.Itoa(2*visited), name)
		m.Delete(name)
		m.Delete(strconv.Itoa(2*visited + 1))
		require.NoError(t, m.Set("new "+name, one))
		visited++
	}
	assert.Equal(t, 50, visited)
	assert.Equal(t, 50, m.Len())
}

func TestReadsAndCloseMayOverlap(t *testing.T) {
	m := tensormap.New()
	for i := range 100 {
		require.NoError(t, m.Set(strconv.Itoa(i), tensor.Scalar(true)))
	}
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			for key := range m.All() {
				m.Has(key)
			}
			if _, err := m.MarshalBinary(); err != nil {
				assert.ErrorIs(t, err, tensor.ErrClosed)
			}
			assert.NoError(t, m.Close())
		})
	}
	readers.Wait()
	assert.Zero(t, m.Len())
}
