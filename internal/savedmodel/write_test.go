package savedmodel

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/session"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// twoVariables has one of each kind, and a node y that is their sum.
func twoVariables(resource, legacy *tensor.Tensor) *Contents {
	floats, pair := graphdef.Type(tensor.Float32), graphdef.Shape(tensor.Shape{2})
	return &Contents{
		Graph: &tfpb.GraphDef{Node: []*tfpb.NodeDef{
			{Name: "save", Op: "VarHandleOp", Attr: graphdef.Attrs{"dtype": floats, "shape": pair, "shared_name": graphdef.String("w")}},
			{Name: "legacy", Op: "VariableV2", Attr: graphdef.Attrs{"dtype": floats, "shape": pair}},
			{Name: "read", Op: "ReadVariableOp", Input: []string{"save"}, Attr: graphdef.Attrs{"dtype": floats}},
			{Name: "y", Op: "AddV2", Input: []string{"read", "legacy"}, Attr: graphdef.Attrs{"T": floats}},
		}},
		Variables: []Variable{{Node: "save", Value: resource}, {Node: "legacy", Value: legacy}},
	}
}

func TestWrittenContentsAreRestored(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, Write(t.Context(), dir, twoVariables(tensor.Vector([]float32{1, 2}), tensor.Vector([]float32{10, 20}))))
	f, err := Read(dir, []string{"serve"})
	require.NoError(t, err)
	e, err := engine.New(f.Meta.GraphDef, engine.Config{})
	require.NoError(t, err)
	defer e.Close()
	require.NoError(t, f.Initialize(e, nil))
	sum, err := session.New(e).Prepare(nil, []string{"y"}, nil, engine.Options{})
	require.NoError(t, err)
	got, err := sum.Run(t.Context())
	require.NoError(t, err)
	assert.True(t, tensor.Equal(tensor.Vector([]float32{11, 22}), got[0]))
}

func TestWriteRefusesAValueThatDoesNotFit(t *testing.T) {
	dir, pair := filepath.Join(t.TempDir(), "model"), tensor.Vector([]float32{1, 2})
	require.ErrorContains(t, Write(t.Context(), dir, twoVariables(tensor.Scalar[float32](1), pair)), `variable "w" is float32[2]`)
	require.ErrorContains(t, Write(t.Context(), dir, twoVariables(pair, nil)), "has no value")
	assert.NoDirExists(t, dir)
}

func TestLargeGraphIsReadAgainOnlyIfUnchanged(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "model")
	write := func(size int) {
		n := graphdef.NewNodes("")
		n.Const(tensor.Vector(make([]byte, size)))
		require.NoError(t, os.RemoveAll(dir))
		require.NoError(t, Write(t.Context(), dir, &Contents{Graph: &tfpb.GraphDef{Node: n.List}}))
	}
	write(maxHeldGraph)
	f, err := Read(dir, nil)
	require.NoError(t, err)
	size := len(f.Meta.GraphDef)
	f.ReleaseGraph()
	require.Nil(t, f.Meta.GraphDef)
	again, err := f.GraphDef()
	require.NoError(t, err)
	assert.Len(t, again, size)

	write(1)
	assert.ErrorContains(t, f.Export(t.Context(), t.TempDir(), nil), "has changed since")
}
