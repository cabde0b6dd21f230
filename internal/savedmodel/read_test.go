package savedmodel

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

func TestTagsMatchAsASet(t *testing.T) {
	tagged := func(tags ...string) *tfpb.MetaGraphDef {
		return &tfpb.MetaGraphDef{MetaInfoDef: &tfpb.MetaGraphDef_MetaInfoDef{Tags: tags}}
	}
	graphs := []*tfpb.MetaGraphDef{tagged("serve", "gpu"), tagged("serve"), tagged()}
	for i, tags := range [][]string{{"gpu", "serve", "gpu"}, nil, {}} {
		chosen, err := chooseGraph(graphs, tags)
		require.NoError(t, err)
		assert.Same(t, graphs[i], chosen)
	}
	_, err := chooseGraph(graphs, []string{"gpu"})
	assert.ErrorContains(t, err, "WithTags")
}

func TestPartsOfARaggedTensorHaveTheirPythonNames(t *testing.T) {
	const ragged = 3
	dense := map[string]*tfpb.TensorInfo{}
	addParts(dense, "x", &tfpb.TensorInfo{CompositeTensor: &tfpb.TensorInfo_CompositeTensor{
		TypeSpec: &tfpb.TensorInfo_TypeSpec{TypeSpecClass: ragged}, Components: []*tfpb.TensorInfo{{}, {}, {}},
	}})
	assert.ElementsMatch(t, []string{"x.row_splits", "x.values.row_splits", "x.values.values"}, slices.Collect(maps.Keys(dense)))
}
