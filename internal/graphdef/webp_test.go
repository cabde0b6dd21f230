package graphdef

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// A context imports its graphs again at each move.
func TestADecoderIsGuardedOnlyOnce(t *testing.T) {
	n := NewNodes("")
	n.Add("DecodePng", nil, n.Placeholder(tensor.String))
	def := &tfpb.GraphDef{Node: n.List}
	assert.True(t, MarkWebPAlpha(def))
	assert.False(t, MarkWebPAlpha(def))
	assert.Len(t, def.Node, 3)
}
