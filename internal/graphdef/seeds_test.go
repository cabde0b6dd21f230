package graphdef

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

func TestOnlyAdvancingASeedIsNoChangeOfState(t *testing.T) {
	for _, c := range []struct {
		target  string
		step    []int64
		changes bool
	}{{"seed", []int64{0, 1}, false}, {"seed", []int64{1, 1}, true}, {"seed", []int64{1}, true}, {"other", []int64{0, 1}, true}} {
		step, err := Tensor(tensor.Vector(c.step))
		require.NoError(t, err)
		traits := newIndex(t).Add(&tfpb.GraphDef{Node: []*tfpb.NodeDef{
			{Name: "read", Op: "ReadVariableOp", Input: []string{"seed"}},
			{Name: "step", Op: "Const", Attr: Attrs{"value": step}},
			{Name: "sum", Op: "AddV2", Input: []string{"read", "step"}},
			{Name: "assign", Op: "AssignVariableOp", Input: []string{c.target, "sum"}, Attr: Attrs{"dtype": Type(tensor.Int64)}},
		}})
		assert.Equal(t, c.changes, traits.ChangesState, c)
		assert.True(t, traits.KeepsFeeds)
	}
}
