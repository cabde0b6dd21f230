package model

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/savedmodel"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

func load(t *testing.T, name string) *Model {
	t.Helper()
	m, err := Load("../../testdata/models/"+name, Config{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, m.Close()) })
	return m
}

func TestWarmUpRunsWhatThePreviousVersionWasAskedFor(t *testing.T) {
	previous, next := load(t, "affine"), load(t, "affine")
	_, err := previous.Signature("serving_default", &engine.Options{Keep: []string{"y"}})
	require.NoError(t, err)
	require.NoError(t, next.WarmUp(t.Context(), previous, true))
	known := next.signatures["serving_default"].knownVariations()
	require.Len(t, known, 1)
	assert.Equal(t, []string{"y"}, known[0].options.Keep)
	assert.True(t, known[0].prepared.Warm())
}

func TestWarmUpRefusesAnOmittedPlaceholderBesideAVariantInput(t *testing.T) {
	n := graphdef.NewNodes("")
	m, omitted := n.Placeholder(tensor.Variant), n.Placeholder(tensor.Int32)
	y := n.Add("AddV2", graphdef.Attrs{"T": graphdef.Type(tensor.Int32)}, n.Add("TensorMapSize", nil, m), omitted)
	incomplete, err := Compile(&savedmodel.Contents{
		Graph: &tfpb.GraphDef{Node: n.List, Versions: &tfpb.VersionDef{Producer: 27}},
		Signatures: map[string]*tfpb.SignatureDef{servingDefault: {
			Inputs: map[string]*tfpb.TensorInfo{"m": {Name: m}}, Outputs: map[string]*tfpb.TensorInfo{"y": {Name: y}},
		}},
	}, Config{})
	require.NoError(t, err)
	defer incomplete.Close()
	assert.ErrorContains(t, incomplete.WarmUp(t.Context(), nil, true), "needs the placeholder")
}
