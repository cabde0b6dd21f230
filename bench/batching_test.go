package main

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBatchingIsTimedUnderEveryTraffic(t *testing.T) {
	var table strings.Builder
	require.NoError(t, timeBatching(&table, "..", regexp.MustCompile("^mlp/"), 40*time.Millisecond))
	assert.Equal(t, len(trafficNames), strings.Count(table.String(), "| batched |"))
	assert.Equal(t, 1, strings.Count(table.String(), "ready-made"))

	t.Setenv("TENSORBRIDGE_ZOO", "")
	assert.ErrorContains(t, timeBatching(&table, "..", regexp.MustCompile("^ranker/"), time.Millisecond), "set TENSORBRIDGE_ZOO")
}
