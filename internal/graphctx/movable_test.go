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
		assert.True(t, canMove(alone(op, nil)), op)
	}
	for _, op := range []string{"FIFOQueueV2", "MutableHashTableV2", "IteratorV2", "MutexV2", "Stage"} {
		assert.False(t, canMove(alone(op, nil)), op)
	}
	assert.False(t, canMove(alone("RandomShuffle", graphdef.Attrs{"seed": graphdef.Int(1)})))
	inFunction := &tfpb.FunctionDef{NodeDef: alone("HashTableV2", nil).Node}
	assert.False(t, canMove(&tfpb.GraphDef{Library: &tfpb.FunctionDefLibrary{Function: []*tfpb.FunctionDef{inFunction}}}))
}
