package main

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheServersAgreeAndTheSoakRuns(t *testing.T) {
	t.Setenv(pythonVariable, "")
	var printed strings.Builder
	require.NoError(t, timeServing(&printed, "..", regexp.MustCompile("mlp"), 10*time.Millisecond))
	require.NoError(t, soakServing(&printed, "..", 100, 1))
	assert.Regexp(t, `(?s)tfgo.*ours, gRPC.*none failed`, printed.String())
}
