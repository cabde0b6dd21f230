package variables

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

func declaration(op, name, container string) *tfpb.NodeDef {
	return &tfpb.NodeDef{Name: name + "_node", Op: op, Attr: graphdef.Attrs{
		"dtype": graphdef.Type(tensor.Float32), "shape": graphdef.Shape(tensor.Shape{2}),
		"shared_name": graphdef.String(name), "container": graphdef.String(container),
	}}
}

func TestBothKindsOfVariableAreSetAndRead(t *testing.T) {
	e, err := engine.New(nil, engine.Config{})
	require.NoError(t, err)
	defer e.Close()
	require.NoError(t, e.Graph().Add(declaration("VarHandleOp", "new", "box"), declaration("VariableV2", "old", "")))
	s := Where(e, func(string) bool { return true })
	for i, name := range []string{"box/new", "old"} {
		_, err := s.Get(t.Context(), name)
		require.ErrorContains(t, err, "uninitialized")
		require.ErrorContains(t, s.Put(t.Context(), name, tensor.Scalar[float32](1)), "is float32[2], but")
		value := tensor.Vector([]float32{1, float32(i)})
		require.NoError(t, s.Put(t.Context(), name, value))
		got, err := s.Get(t.Context(), name)
		require.NoError(t, err)
		assert.True(t, tensor.Equal(value, got))
		initialized, _, err := s.Split(t.Context())
		require.NoError(t, err)
		assert.Len(t, initialized, i+1)
	}
}
