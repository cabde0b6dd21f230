package sched

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/internal/errs"
)

const callTime = 100 * time.Millisecond

func classOf(took time.Duration) *SizeClass {
	var t Timings
	for range 2 {
		t.Record(t.Class(1, 0), took)
	}
	return t.Class(1, 0)
}

// These tests run on synctest's clock, so their times are exact.
func TestOverloadKeepsTheCoresBusyWithCallsThatFinishInTime(t *testing.T) {
	for _, load := range []int{3, 10} {
		synctest.Test(t, func(t *testing.T) {
			const capacity = 200 // in the ten seconds, on two cores
			cores, class := NewCores(2), classOf(callTime)
			var inTime atomic.Int64
			var callers sync.WaitGroup
			for range capacity * load {
				time.Sleep(callTime / 2 / time.Duration(load))
				callers.Go(func() {
					start := time.Now()
					ctx, cancel := context.WithTimeout(t.Context(), 5*callTime)
					defer cancel()
					turn, err := cores.Enter(ctx, nil, class, false)
					if err != nil {
						assert.ErrorIs(t, err, errs.ErrOverloaded)
						assert.ErrorIs(t, err, context.DeadlineExceeded)
						assert.Zero(t, time.Since(start), "it is refused at once")
						return
					}
					time.Sleep(callTime)
					turn.Leave()
					assert.NoError(t, ctx.Err())
					inTime.Add(1)
				})
			}
			callers.Wait()
			assert.GreaterOrEqual(t, inTime.Load(), int64(capacity))
		})
	}
}

func TestHopelessCallStartsOnlyOnIdleCores(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cores, class := NewCores(2), classOf(callTime)
		ctx, cancel := context.WithTimeout(t.Context(), callTime/2)
		defer cancel()
		_, err := cores.Enter(ctx, nil, class, true)
		require.ErrorIs(t, err, ErrTooLate, "it has waited elsewhere")
		turn, err := cores.Enter(ctx, nil, class, false)
		require.NoError(t, err)
		defer turn.Leave()
		_, err = cores.Enter(ctx, nil, class, false)
		require.ErrorIs(t, err, ErrTooLate)
	})
}

func TestWaitingCallIsRefusedOnceItIsTooLateToStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cores, class := NewCores(1), classOf(callTime)
		slow, err := cores.Enter(t.Context(), nil, class, false)
		require.NoError(t, err)
		time.AfterFunc(callTime*5/2, slow.Leave)
		ctx, cancel := context.WithTimeout(t.Context(), 3*callTime)
		defer cancel()
		_, err = cores.Enter(ctx, nil, class, false)
		assert.ErrorIs(t, err, ErrTooLate)
	})
}

func TestEndlessRunStopsHoldingItsCore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cores, class := NewCores(1), classOf(callTime)
		for range 2 {
			turn, err := cores.Enter(t.Context(), nil, class, false)
			require.NoError(t, err)
			defer turn.Leave()
		}
	})
}
