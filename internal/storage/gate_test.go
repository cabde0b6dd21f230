package storage

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAGateWaitsForUsesAndPassesOnAFailure(t *testing.T) {
	b := NewBuffer(0, func() {})
	b.Gate = new(Gate)
	a := New(Layout{DType: 1, Buffer: b}, nil)
	b.Drop()

	require.NoError(t, a.Acquire())
	using, lost := true, errors.New("lost")
	time.AfterFunc(10*time.Millisecond, func() {
		using = false
		a.Release()
	})
	b.Gate.Shut(time.Hour, func() error {
		require.False(t, using)
		return lost
	})
	require.ErrorIs(t, a.Acquire(), lost)
	require.NoError(t, a.Close())
	require.Eventually(t, func() bool { return b.holds.Load() == 0 }, time.Minute, time.Millisecond)
}
