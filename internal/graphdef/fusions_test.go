package graphdef

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// A context imports its graphs again at each move.
func TestBarriersAreAddedOnlyOnceAndCanBeRemoved(t *testing.T) {
	_, err := cbridge.Load()
	require.NoError(t, err)
	serialized, err := os.ReadFile("../../tf/testdata/fusions/cases.pb")
	require.NoError(t, err)
	def := new(tfpb.GraphDef)
	require.NoError(t, proto.Unmarshal(serialized, def))
	require.True(t, BlockWrongFusions(def))
	assert.False(t, BlockWrongFusions(def))

	RemoveBarriers(def)
	original := new(tfpb.GraphDef)
	require.NoError(t, proto.Unmarshal(serialized, original))
	assert.True(t, proto.Equal(original, def))
}

func TestCommonFusionsGetNoBarrier(t *testing.T) {
	n, floats := NewNodes(""), Attrs{"T": Type(tensor.Float32)}
	sizes, err := tensor.Of([][]int32{{0, 0}, {1, 1}, {1, 1}, {0, 0}})
	require.NoError(t, err)
	x, weight := n.Placeholder(tensor.Float32), n.Placeholder(tensor.Float32)
	y := n.Add("BiasAdd", floats, n.Add("Conv2D", floats, n.Add("Pad", floats, x, n.Const(sizes)), weight), weight)
	erf := n.Add("Erf", floats, n.Add("RealDiv", floats, y, n.Const(tensor.Scalar[float32](1.4142135))))
	n.Add("Tanh", floats, n.Add("Mul", floats, erf, n.Const(tensor.Scalar[float32](0.5))))
	assert.False(t, BlockWrongFusions(&tfpb.GraphDef{Node: n.List}))
}
