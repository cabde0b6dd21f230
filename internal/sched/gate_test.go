package sched

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/internal/errs"
)

func TestGateQueuesThenRefuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, entered := NewGate(1, 1), make(chan error)
		require.NoError(t, g.Enter(t.Context(), nil))
		go func() { entered <- g.Enter(t.Context(), nil) }()
		synctest.Wait()
		assert.ErrorIs(t, g.Enter(t.Context(), nil), errs.ErrOverloaded)
		g.Leave()
		assert.NoError(t, <-entered)
	})
}

func TestWaitingAtAGateEndsWithTheContextOrTheModel(t *testing.T) {
	g, closing := NewGate(1, Unlimited), make(chan struct{})
	require.NoError(t, g.Enter(t.Context(), nil))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, g.Enter(ctx, closing), context.Canceled)
	close(closing)
	assert.ErrorIs(t, g.Enter(t.Context(), closing), errs.ErrModelClosed)
	assert.Equal(t, 1, g.Running())
}

func TestFullLaneLeavesRoomForTheFirstCallOfAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit, full := NewSharedLimit(4), NewLane(100)
		for range 100 {
			go func() { _, _ = limit.Enter(t.Context(), nil, full) }()
		}
		synctest.Wait()
		_, err := limit.Enter(t.Context(), nil, NewLane(4))
		assert.NoError(t, err)
	})
}
