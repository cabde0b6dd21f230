package interrupt

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/tfgraph"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

func TestBlockedRunIsStoppedAndItsQueueServesAgain(t *testing.T) {
	require.NoError(t, native.LoadLibraries())
	session, err := native.NewSession(tfgraph.New(), "", new(tfpb.ConfigProto))
	require.NoError(t, err)
	defer session.Release()
	x, err := New(session, 1, false)
	require.NoError(t, err)
	n := graphdef.NewNodes("")
	queue := n.Add("FIFOQueueV2", graphdef.Attrs{"component_types": oneBool, "shared_name": graphdef.String("empty")})
	blocks, finishes := n.Add("QueueDequeueV2", dequeueAttrs, queue), n.Add("QueueSizeV2", nil, queue)
	require.NoError(t, session.Graph.Add(n.List...))
	run := func(target string, cancelOnStart bool) error {
		branch, err := x.AddBranch(session.Graph, nil, []string{target}, false)
		require.NoError(t, err)
		plan, err := session.Graph.Plan([]string{x.Feed()}, nil, branch)
		require.NoError(t, err)
		frame := cbridge.NewFrame(plan)
		defer frame.Finish()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		return x.Run(ctx, frame, 0, nil, func() bool { // the last thing asked before the run
			if cancelOnStart {
				cancel()
			}
			return false
		})
	}
	require.ErrorContains(t, run(blocks, true), "stopped this run")
	require.NoError(t, run(finishes, false))
}
