package reload

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type file struct{ closed atomic.Bool }

func (f *file) Close() error {
	f.closed.Store(true)
	return nil
}

func replace(t *testing.T, h *Holder[*file], f *file, verdict error) error {
	return h.Replace(t.Context(), "", Steps[*file]{
		Load:    func() (*file, error) { return f, nil },
		Prepare: func(_, _ *file) error { return nil },
		Check:   func(*file) error { return verdict },
	})
}

func TestOldVersionClosesOnlyWhenItsLastUserLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, first, second := New[*file](), new(file), new(file)
		require.NoError(t, replace(t, h, first, nil))
		used, err := h.Enter()
		require.NoError(t, err)
		go func() { assert.NoError(t, replace(t, h, second, nil)) }()
		synctest.Wait()
		current, err := h.Enter()
		require.NoError(t, err)
		assert.Equal(t, 2, current.Number)
		assert.False(t, first.closed.Load())
		used.Leave()
		synctest.Wait()
		assert.True(t, first.closed.Load())
		assert.False(t, second.closed.Load())
	})
}

func TestRejectedVersionIsClosedAndTheOldOneStays(t *testing.T) {
	h, first, second := New[*file](), new(file), new(file)
	require.NoError(t, replace(t, h, first, nil))
	require.Error(t, replace(t, h, second, errors.New("wrong answers")))
	assert.True(t, second.closed.Load())
	current, err := h.Enter()
	require.NoError(t, err)
	assert.Same(t, first, current.Value)
}

func TestReplaceLeavesAtItsDeadlineAndTheLateVersionIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, late, start := New[*file](), new(file), time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		err := h.Replace(ctx, "", Steps[*file]{Load: func() (*file, error) {
			time.Sleep(time.Minute)
			return late, nil
		}})
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, time.Second, time.Since(start))
		require.NoError(t, replace(t, h, new(file), nil))
		assert.True(t, late.closed.Load())
	})
}

func TestDrainWaitsForTheUsersOfAnOlderVersionToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, first := New[*file](), new(file)
		require.NoError(t, replace(t, h, first, nil))
		used, err := h.Enter()
		require.NoError(t, err)
		go func() { assert.NoError(t, replace(t, h, new(file), nil)) }()
		synctest.Wait()
		go func() { assert.NoError(t, h.Drain(t.Context())) }()
		synctest.Wait()
		assert.False(t, first.closed.Load())
		used.Leave()
		synctest.Wait()
		assert.True(t, first.closed.Load())
	})
}
