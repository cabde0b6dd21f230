package reload

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type file struct{ closed atomic.Bool }

func (f *file) Close() error {
	f.closed.Store(true)
	return nil
}

func replace(t *testing.T, h *Holder[*file], f *file, verdict error) error {
	return h.Replace(t.Context(), "", func() (*file, error) { return f, nil }, func(_, _ *file) error { return verdict })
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
