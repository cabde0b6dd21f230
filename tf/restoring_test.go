package tf_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tf"
)

func TestModelLoadsAfterASaveIntoItWasKilled(t *testing.T) {
	dir, newer := scratchModel(t, "mlp"), filepath.Join(t.TempDir(), "newer")
	prefix, changed := filepath.Join(dir, "variables", "variables"), load(t, "mlp")
	flattenMLP(t, changed)
	require.NoError(t, changed.Save(t.Context(), newer))

	// The data was replaced, and the index was not.
	for _, suffix := range []string{onlyShard, ".index"} {
		require.NoError(t, os.Link(prefix+suffix, prefix+".tensorbridge-backup"+suffix))
	}
	require.NoError(t, os.Rename(newer+onlyShard, prefix+onlyShard))
	assert.InDeltaSlice(t, pythonAnswer(t, "mlp"), scoreMLP(t, loadFrom(t, dir)), 1e-5)

	require.NoError(t, changed.Save(t.Context(), prefix))
	assert.Equal(t, []string{"variables" + onlyShard, "variables.index"}, filesBeside(t, prefix))
	assert.Equal(t, float32(0.5), scoreMLP(t, loadFrom(t, dir))[0])
}

// contextOfCounters has a graph of each name, whose default-named variable has the value given.
func contextOfCounters(t *testing.T, counts map[string]int) *tf.GraphContext {
	c := graphContext(t)
	for name, count := range counts {
		b := tf.NewBuilder()
		b.Variable("", count)
		b.Variable("w", 1)
		b.Named("init").InitVariables()
		runTargets(t, joined(t, c, name, builtGraph(t, b)), "init")
	}
	return c
}

func TestDefaultNamedVariableIsRestoredIntoAGraphOfAnotherName(t *testing.T) {
	type counts = map[string]int
	for name, c := range map[string]struct{ saved, before, want counts }{
		"one to one":               {counts{"train": 5}, counts{"serve": 0}, counts{"serve": 5}},
		"a colon in the name":      {counts{"v:1": 5}, counts{"v:2": 0}, counts{"v:2": 5}},
		"the one that is left":     {counts{"train": 5, "same": 6}, counts{"serve": 0, "same": 0}, counts{"serve": 5, "same": 6}},
		"its owner takes it":       {counts{"train": 5}, counts{"train": 0, "new": 9}, counts{"train": 5, "new": 9}},
		"two values for one":       {counts{"train": 5, "test": 6}, counts{"serve": 0}, nil},
		"one value for two graphs": {counts{"train": 5}, counts{"left": 0, "right": 0}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			prefix := filepath.Join(t.TempDir(), "weights")
			require.NoError(t, contextOfCounters(t, c.saved).Save(t.Context(), prefix))
			restored := contextOfCounters(t, c.before)
			if err := restored.Restore(t.Context(), prefix); c.want == nil {
				require.ErrorContains(t, err, `"train:Variable"`)
				c.want = c.before
			} else {
				require.NoError(t, err)
			}
			for graph, want := range c.want {
				assert.Equal(t, []int64{int64(want)}, variableAs[int64](t, restored, graph+":Variable"))
			}
		})
	}
}
