package graphctx

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

func TestOnlyStateThatCanBeCopiedOutCanMove(t *testing.T) {
	require.NoError(t, native.LoadLibraries())
	alone := func(op string, attrs graphdef.Attrs) *tfpb.GraphDef {
		return &tfpb.GraphDef{Node: []*tfpb.NodeDef{{Op: op, Attr: attrs}}}
	}
	for _, op := range []string{"MatMul", "VarHandleOp", "AssignAddVariableOp", "HashTableV2", "Assert", "While", "RandomUniform"} {
		assert.Empty(t, unmovableOp(alone(op, nil)), op)
	}
	for _, op := range []string{"FIFOQueueV2", "MutableHashTableV2", "IteratorV2", "MutexV2", "Stage"} {
		assert.NotEmpty(t, unmovableOp(alone(op, nil)), op)
	}
	assert.NotEmpty(t, unmovableOp(alone("RandomShuffle", graphdef.Attrs{"seed": graphdef.Int(1)})))
	inFunction := &tfpb.FunctionDef{NodeDef: alone("HashTableV2", nil).Node}
	assert.NotEmpty(t, unmovableOp(&tfpb.GraphDef{Library: &tfpb.FunctionDefLibrary{Function: []*tfpb.FunctionDef{inFunction}}}))
}
