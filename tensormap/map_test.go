package tensormap

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/variant"
)

func namesOf(m *Map) []string {
	names := []string{}
	for name := range m.Named() {
		names = append(names, name)
	}
	return names
}

func TestMapAgreesWithAGoMapAndAListUnderRandomChanges(t *testing.T) {
	for _, keys := range []int{3, 12, 200} {
		rng := rand.New(rand.NewPCG(1, uint64(keys)))
		m, want, order := New(), map[string]*tensor.Tensor{}, []string{}
		for step := range 4000 {
			name := strconv.Itoa(rng.IntN(keys))
			_, had := want[name]
			if rng.IntN(5) < 1+step/500%2*3 {
				require.Equal(t, had, m.Delete(name))
				delete(want, name)
				order = slices.DeleteFunc(order, func(s string) bool { return s == name })
			} else {
				want[name] = tensor.Scalar(int64(step))
				require.NoError(t, m.Set(name, want[name]))
				if !had {
					order = append(order, name)
				}
			}
			name = strconv.Itoa(rng.IntN(keys))
			got, _ := m.Get(name)
			require.Same(t, want[name], got)
			require.Equal(t, len(want), m.Len())
			require.True(t, slices.Equal(order, namesOf(m)))
		}
	}
}

// owningMap returns a map that owns the foreign tensor at "owned".
func owningMap(t *testing.T) (m *Map, releases *int) {
	data, err := AppendFlat(nil, &Map{table: table{entries: []entry{{"owned", tensor.Scalar(uint8(7)), true}}}})
	require.NoError(t, err)
	releases = new(int)
	m, err = AdoptFlat(data, func() { clear(data); *releases++ })
	require.NoError(t, err)
	return m, releases
}

func TestCloseReleasesWhatTheMapOwnsAndNothingElse(t *testing.T) {
	m, releases := owningMap(t)
	lent, _ := m.Get("owned")
	borrowed := tensor.Scalar(true)
	require.NoError(t, m.Set("owned", borrowed))
	require.Zero(t, *releases)

	require.NoError(t, m.Close())
	require.NoError(t, m.Close())
	require.Equal(t, 1, *releases)
	_, err := tensor.Values[uint8](lent)
	require.ErrorIs(t, err, tensor.ErrClosed)
	_, err = tensor.Values[bool](borrowed)
	require.NoError(t, err)
}

func TestCloneOutlivesAnOwningMap(t *testing.T) {
	m, releases := owningMap(t)
	clone, err := m.Clone()
	require.NoError(t, err)
	require.NoError(t, m.Close())
	require.Equal(t, 1, *releases)
	value, _ := clone.Get("owned")
	require.True(t, tensor.Equal(tensor.Scalar(uint8(7)), value))
}

func TestDecodingIntoAnOwningMapReleasesItsOldContents(t *testing.T) {
	m, releases := owningMap(t)
	encoded, err := variant.Encode(m)
	require.NoError(t, err)
	require.NoError(t, variant.Decode(encoded, m))
	require.NoError(t, encoded.Close())
	require.Equal(t, 1, *releases)
	value, _ := m.Get("owned")
	require.True(t, tensor.Equal(tensor.Scalar(uint8(7)), value))
}

func TestAClosedOrNilMapIsEmptyAndRefusesWork(t *testing.T) {
	closed, _ := owningMap(t)
	empty, err := New().MarshalBinary()
	require.NoError(t, err)
	for m, want := range map[*Map]error{closed: tensor.ErrClosed, nil: errNilMap} {
		require.NoError(t, m.Close())
		m.Sort()
		_, found := m.Get("owned")
		require.False(t, found || m.Delete("owned") || m.Has(tensor.Scalar("owned")))
		require.Empty(t, namesOf(m))
		require.Contains(t, m.String(), want.Error())
		_, cloneErr := m.Clone()
		_, stackErr := m.StackKeys()
		_, toMapErr := m.ToMap()
		_, marshalErr := m.MarshalBinary()
		for _, err := range []error{cloneErr, stackErr, toMapErr, marshalErr, m.UnmarshalBinary(empty), m.Set("a", tensor.Scalar(true))} {
			require.ErrorIs(t, err, want)
		}
	}
}
