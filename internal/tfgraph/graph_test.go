package tfgraph

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/tensor"
)

func newGraph(t *testing.T) *Graph {
	_, err := cbridge.Load()
	require.NoError(t, err)
	g := New()
	t.Cleanup(g.Delete)
	return g
}

func TestAddGivesAListTheInputsThatOtherArgumentsLeave(t *testing.T) {
	g, nodes := newGraph(t), graphdef.NewNodes("")
	pair, first := nodes.Const(tensor.Vector([]float32{1, 2})), nodes.Add("NoOp", nil)
	joined := nodes.Add("ConcatV2", nil, pair, pair, pair, nodes.Const(tensor.Scalar[int32](0)), "^"+first)
	require.NoError(t, g.Add(nodes.List...))
	spec, err := g.Describe(graphdef.ParseEndpoint(joined))
	require.NoError(t, err)
	assert.Equal(t, "float32[6]", spec.String())
	assert.Contains(t, g.Index.Needed([]string{joined}, nil), first)
}

func TestAddRefusesInputsThatDoNotExist(t *testing.T) {
	g, nodes := newGraph(t), graphdef.NewNodes("")
	x := nodes.Placeholder(tensor.Float32)
	require.NoError(t, g.Add(nodes.List...))
	for want, inputs := range map[string][]string{"no operation": {"nobody"}, "has 1 outputs": {x + ":1"}, "too few": nil} {
		bad := graphdef.NewNodes("")
		bad.Add("Neg", nil, inputs...)
		assert.ErrorContains(t, g.Add(bad.List...), want)
	}
}

func TestCallsMayNestButNotWithoutEnd(t *testing.T) {
	calls := CallGraph{"a": {"b", "Mul"}, "b": nil, "loop": {"b", "loop"}}
	assert.NoError(t, calls.CheckDepth("a"))
	assert.ErrorContains(t, calls.CheckDepth("loop"), "calls itself")
}
