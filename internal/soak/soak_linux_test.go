package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const testModels = "../../testdata/models"

// This tolerance leaves room for garbage and for the race detector's own memory,
// so it catches only large leaks. TestACallLeaksLessThanAKilobyte catches small ones.
func TestMemoryLevelsOffInAShortSoak(t *testing.T) {
	require.NoError(t, soak(settings{models: testModels, calls: 10_000, cycles: 5, tolerance: 48}, t.Output()))
}

func TestGrowthIgnoresGarbageAndSeesALeak(t *testing.T) {
	assert.Zero(t, growthOf([]float64{50, 90, 100, 160, 100, 160, 130, 160, 100, 160}))
	assert.EqualValues(t, 40, growthOf([]float64{10, 20, 30, 40, 50, 60, 70, 80, 90, 100}))
}
