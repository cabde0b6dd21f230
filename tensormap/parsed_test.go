package tensormap_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
)

// parsedSizes lie on both sides of needing an index, and of needing more pages.
var parsedSizes = []int{2, 8, 9, 448, 449, 1000}

// numbered returns entries in which key i holds the uint16 i.
func numbered(n int) []flatEntry {
	entries := make([]flatEntry, n)
	for i := range entries {
		entries[i] = flatEntry{fmt.Sprint(i), 27, nil, []byte{byte(i), byte(i >> 8)}}
	}
	return entries
}

func adoptNumbered(t *testing.T, n int) (m *tensormap.Map, releases *int) {
	data, releases := flatBytes(numbered(n)...), new(int)
	m, err := tensormap.AdoptFlat(data, func() { clear(data); *releases++ })
	require.NoError(t, err)
	return m, releases
}

func TestConcurrentReadersOfAParsedMapGetTheSameTensors(t *testing.T) {
	for _, n := range parsedSizes {
		m, _ := adoptNumbered(t, n)
		var got [4][]*tensor.Tensor
		var readers sync.WaitGroup
		for r := range got {
			readers.Go(func() {
				for i := range n {
					value, _ := m.Get(fmt.Sprint(i))
					got[r] = append(got[r], value)
				}
			})
		}
		readers.Wait()
		for i := range n {
			require.True(t, tensor.Equal(tensor.Scalar(uint16(i)), got[0][i]))
			for r := range got {
				require.Same(t, got[0][i], got[r][i])
			}
		}
		require.NoError(t, m.Close())
	}
}

func TestATensorMadeWhileItsMapClosesIsRightOrClosed(t *testing.T) {
	for range 100 {
		m, releases := adoptNumbered(t, 500)
		var closer sync.WaitGroup
		closer.Go(func() { assert.NoError(t, m.Close()) })
		value, found := m.Get("499")
		values, err := tensor.Values[uint16](value)
		closer.Wait()
		if err == nil {
			require.Equal(t, []uint16{499}, values)
		}
		if _, err = tensor.Values[uint16](value); found {
			require.ErrorIs(t, err, tensor.ErrClosed)
		}
		require.Equal(t, 1, *releases)
	}
}

func TestAShareOutlivesItsMapAndTheLentTensorDoesNot(t *testing.T) {
	m, releases := adoptNumbered(t, 2)
	lent, _ := m.Get("1")
	share, err := lent.Share()
	require.NoError(t, err)
	require.NoError(t, m.Close())
	_, err = tensor.Values[uint16](lent)
	require.ErrorIs(t, err, tensor.ErrClosed)
	require.NoError(t, lent.Close())
	require.True(t, tensor.Equal(tensor.Scalar(uint16(1)), share))
	require.Zero(t, *releases)
	require.NoError(t, share.Close())
	require.Equal(t, 1, *releases)
}

func TestClosingEveryTensorOfAnAdoptedBlockReleasesIt(t *testing.T) {
	for _, n := range parsedSizes {
		m, releases := adoptNumbered(t, n)
		for _, value := range m.Named() {
			require.Zero(t, *releases)
			require.NoError(t, value.Close())
			require.NoError(t, value.Close())
		}
		require.Equal(t, 1, *releases)
		require.NoError(t, m.Close())
		require.Equal(t, 1, *releases)
	}
}

func TestAParsedMapCanChangeDuringALoopOverIt(t *testing.T) {
	for _, n := range parsedSizes {
		m, _ := adoptNumbered(t, n)
		var want []flatEntry
		for key := range m.Named() {
			i := 2 * len(want)
			require.Equal(t, fmt.Sprint(i), key)
			require.Equal(t, i+1 < n, m.Delete(fmt.Sprint(i+1)))
			require.NoError(t, m.Set(key, tensor.Scalar(uint8(7))))
			want = append(want, flatEntry{key, 0, nil, []byte{7}})
		}
		requireFlatForm(t, flatBytes(want...), m)
		require.NoError(t, m.Close())
	}
}

func TestARepeatedKeyIsDroppedAtAnySize(t *testing.T) {
	for _, n := range parsedSizes {
		entries := numbered(n - 1)
		m, err := tensormap.ParseFlat(flatBytes(append(entries, flatEntry{"0", 0, nil, []byte{5}})...))
		require.NoError(t, err)
		requireFlatForm(t, flatBytes(entries...), m)
	}
}
