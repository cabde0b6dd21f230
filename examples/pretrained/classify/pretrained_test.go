//go:build pretrained

package main

import (
	"io/fs"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/examples/pretrained/internal/expected"
	"github.com/tensorbridge/tensorbridge/imagefiles"
)

func TestResNet50GivesTheAnswersOfTransformers(t *testing.T) {
	var photos map[string][]guess
	c, err := newClassifier(expected.Read(t, "resnet-50", &photos))
	require.NoError(t, err)
	defer c.close()
	require.NotEmpty(t, photos)

	largest := 0.0
	for path, want := range photos {
		got, err := c.classify(t.Context(), path)
		require.NoError(t, err)
		require.Len(t, got, 5)
		for i := range want {
			assert.Equal(t, want[i].Label, got[i].Label, path)
			assert.InDelta(t, want[i].Probability, got[i].Probability, 1e-4, path)
			largest = max(largest, math.Abs(float64(want[i].Probability-got[i].Probability)))
		}
	}
	t.Logf("%d photos, largest difference: %.2g", len(photos), largest)
}

func TestBadPhotoDoesNotStopTheOthers(t *testing.T) {
	var photos map[string][]guess
	dir := expected.Read(t, "resnet-50", &photos)
	good := slices.Sorted(maps.Keys(photos))[0]
	var out strings.Builder
	err := run(t.Context(), &out, dir, []string{"main.go", "missing.jpg", good})
	assert.ErrorIs(t, err, imagefiles.ErrFormat)
	assert.ErrorIs(t, err, fs.ErrNotExist)
	assert.Contains(t, out.String(), photos[good][0].Label)
}
