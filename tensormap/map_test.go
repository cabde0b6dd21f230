package tensormap

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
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
