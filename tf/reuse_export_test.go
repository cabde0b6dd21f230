package tf

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// NodesAndFunctions counts what TensorFlow holds for a context.
func NodesAndFunctions(t testing.TB, c *GraphContext) [2]int {
	t.Helper()
	exported, err := c.engine.graph.Export()
	require.NoError(t, err)
	def, err := parseCanonical(exported)
	require.NoError(t, err)
	return [2]int{len(def.Node), len(def.GetLibrary().GetFunction())}
}
