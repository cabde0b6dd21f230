package model

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/internal/engine"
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
