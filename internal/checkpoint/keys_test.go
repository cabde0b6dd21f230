package checkpoint

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
)

func TestKeysAreListedFromEveryBlockThatTensorFlowWrites(t *testing.T) {
	var names []string
	want := map[string]bool{"": true} // the header's
	for i := range 600 {              // a block holds 256 KiB
		names = append(names, fmt.Sprint("layer/", i, strings.Repeat("x", 1000)))
		want[names[i]] = true
	}
	prefix := filepath.Join(t.TempDir(), "many")
	require.NoError(t, WriteTensors(t.Context(), prefix, names, slices.Repeat([]*tensor.Tensor{tensor.Scalar(true)}, len(names))))
	keys, err := listKeys(prefix)
	require.NoError(t, err)
	assert.Equal(t, want, keys)
}

func TestDamagedIndexNeverListsOtherKeys(t *testing.T) {
	table, err := os.ReadFile("../../tf/testdata/graphs/by_name.index")
	require.NoError(t, err)
	list := func(table []byte) (keys []string, sound bool) {
		sound = eachKey(table, func(key []byte) { keys = append(keys, string(key)) })
		return keys, sound
	}
	want := []string{"", "steps", "w"}
	keys, _ := list(table)
	require.Equal(t, want, keys)
	for i := range table {
		_, sound := list(table[:i])
		assert.False(t, sound)
		for bit := range 8 {
			damaged := slices.Clone(table)
			damaged[i] ^= 1 << bit
			if keys, sound := list(damaged); sound {
				assert.Equal(t, want, keys, "byte %d", i)
			}
		}
	}
}
