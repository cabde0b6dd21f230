package tf

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// NodesAndFunctions counts what TensorFlow holds for a context.
func NodesAndFunctions(t testing.TB, c *GraphContext) [2]int {
	t.Helper()
	def, err := c.context().Engine().Graph().Export()
	require.NoError(t, err)
	return [2]int{len(def.Node), len(def.GetLibrary().GetFunction())}
}

// EngineOf returns a value that changes when a context moves.
func EngineOf(c *GraphContext) any { return c.context().Engine() }

// IsWarm reports whether a signature has been run and timed.
func IsWarm(s *Signature) bool { return s.prepared().Warm() }

// WaitingRuns counts the runs that loop or block in a signature's session.
func WaitingRuns(s *Signature) int64 { return s.prepared().Engine().WaitingRuns() }

// WaitingRunsOf is WaitingRuns for a session that is in no context.
func WaitingRunsOf(s *Session) int64 { return s.session().Engine().WaitingRuns() }

// IsKnownToBeShort makes a call, and reports whether the next like it would keep to its caller.
func IsKnownToBeShort(t testing.TB, s *Signature, in Tensors) bool {
	c := s.prepared().NewCall(context.Background())
	defer c.End()
	return assert.NoError(t, c.Do(c.SetInputs(in), wrapCall)) && c.IsShort()
}

// CompiledRuns counts the distinct runs that a context's session has been asked for.
func CompiledRuns(c *GraphContext) int { return c.context().Engine().Routes() }

// LoopsUnstoppably reports whether a signature is known to have a loop inside XLA.
func LoopsUnstoppably(s *Signature) bool { return s.prepared().Traits().Unstoppable }
