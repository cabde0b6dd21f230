package sched

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOneModelsEndlessRunsLeaveAnotherAPoolToItself(t *testing.T) {
	for _, threads := range []int{1, 1000} {
		p, taken := NewPools(2, 16), map[int]bool{}
		for range sharedPlaces(16) {
			index, _, err := p.Enter(t.Context(), nil, "stuck", threads)
			require.NoError(t, err)
			taken[index] = true
		}
		for _, others := range []int{0, 1, 1000} {
			index, leave, err := p.Enter(t.Context(), nil, "other", others)
			require.NoError(t, err)
			assert.False(t, taken[index], "%d threads beside %d", others, threads)
			leave()
		}
	}
}

func TestRunWaitsWhenEveryPoolIsFull(t *testing.T) {
	p := NewPools(1, 1)
	var leaves []func()
	for owner := range 1 + 2*sharedPlaces(1) {
		_, leave, err := p.Enter(t.Context(), nil, owner, 1)
		require.NoError(t, err)
		leaves = append(leaves, leave)
	}
	closed := make(chan struct{})
	close(closed)
	_, _, err := p.Enter(t.Context(), closed, "late", 1)
	require.Error(t, err)
	go leaves[1]()
	_, _, err = p.Enter(t.Context(), nil, "late", 1)
	require.NoError(t, err)
}
