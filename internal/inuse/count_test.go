package inuse

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLastRunsOnlyWhenClosedAndUnused(t *testing.T) {
	ran := 0
	c := New(func() { ran++ })
	require.True(t, c.Enter())
	c.Leave()
	require.True(t, c.Enter())
	assert.True(t, c.Close())
	assert.False(t, c.Enter())
	c.Hold()
	c.Leave()
	assert.Zero(t, ran)
	c.Leave()
	assert.False(t, c.Close())
	assert.Equal(t, 1, ran)
}

func TestLastRunsOnceAndAfterEveryUserWhenCloseRaces(t *testing.T) {
	for range 500 {
		var ran atomic.Int64
		c := New(func() { ran.Add(1) })
		var all sync.WaitGroup
		for range 4 {
			all.Go(func() {
				for i := 0; i < 100 && c.Enter(); i++ {
					assert.Zero(t, ran.Load())
					c.Leave()
				}
			})
			all.Go(func() { c.Close() })
		}
		all.Wait()
		require.EqualValues(t, 1, ran.Load())
	}
}

func TestReopenKeepsTheUsers(t *testing.T) {
	c := New(func() {})
	c.Enter()
	c.Close()
	c.Reopen()
	assert.True(t, c.Enter())
	assert.EqualValues(t, 2, c.Users())
}
