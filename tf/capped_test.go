package tf_test

import (
	"context"
	"errors"
	"math"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func TestFullCapOnCallsHoldsUpNeitherRemoveNorSave(t *testing.T) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	c := graphContext(t, tf.WithMaxCalls(1, 1))
	endless, other := joined(t, c, "endless", countingGraph(t, math.MaxInt64)), joined(t, c, "other", countingGraph(t, 1))
	runTargets(t, other, "init")
	ended := make(chan error, 2)
	insist := func(s *tf.Session, target string, until func(error) bool) {
		for {
			if _, err := s.Run(ctx, nil, nil, target); until(err) {
				ended <- err
				return
			}
		}
	}
	probe := func(want error) {
		require.Eventually(t, func() bool {
			brief, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
			defer cancel()
			_, err := other.Run(brief, nil, nil, "init")
			return errors.Is(err, want)
		}, patience, time.Millisecond)
	}
	admitted := func(err error) bool { return err != nil && !errors.Is(err, tf.ErrOverloaded) }
	go insist(endless, "y", admitted)
	probe(context.DeadlineExceeded)
	go insist(other, "init", admitted)
	probe(tf.ErrOverloaded)

	require.NoError(t, c.SetVariable(ctx, "other:Variable", tensor.Scalar[int64](1)))
	require.NoError(t, c.Save(ctx, filepath.Join(t.TempDir(), "weights")))
	require.NoError(t, c.Remove("other"))
	require.ErrorIs(t, <-ended, tf.ErrClosed)
	require.NoError(t, ctx.Err())
	cancel()
	require.ErrorIs(t, <-ended, context.Canceled)
}
