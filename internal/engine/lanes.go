package engine

import (
	"cmp"
	"sync/atomic"

	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/sched"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

// lanes holds how many of an engine's calls run at once, and on which pools.
//
// There is one lane for graphs that always finish, one for loops, one for loops
// that cannot be stopped, and one for each set of ops that can block. So calls
// stuck in a dequeue never keep out the enqueue that would free them.
type lanes struct {
	cores        int
	quick        *sched.Lane
	waitLaneSize int
	// loopingAndBlocking bounds those runs across their lanes, because a loop keeps
	// a thread, and in a full pool no interrupt can run. It is nil if there are none.
	loopingAndBlocking *sched.SharedLimit
	neverPool          bool
	waitPool           int32 // the inter-op pool for graphs that wait; the next is the small one
	smallPoolSize      int
	smallPoolTaken     atomic.Bool
}

// newLanes also gives the config pools to match. Graphs that wait get a pool of
// their own with threads to spare, so that they hold up neither quick calls nor each other.
func newLanes(config *tfpb.ConfigProto, all graphdef.Traits, growing, remote bool) *lanes {
	cores, interOp := native.Cores(), max(int(config.InterOpParallelismThreads), 0)
	l := &lanes{
		cores: cores, quick: sched.NewLane(max(4, 2*cores)), waitLaneSize: cmp.Or(interOp, max(16, 2*cores)),
		neverPool: config.InterOpParallelismThreads < 0,
	}
	if len(config.SessionInterOpThreadPool) == 0 {
		config.SessionInterOpThreadPool = []*tfpb.ThreadPoolOption{native.SharedPool(cmp.Or(interOp, cores))}
	}
	if remote || !growing && !all.Waits() {
		return l
	}
	threads := 2 * l.waitLaneSize
	if all.Unstoppable { // such loops have a lane of their own to fill
		threads += l.waitLaneSize
	}
	if growing || all.LoopsAndBlocks() {
		l.loopingAndBlocking = sched.NewSharedLimit(l.waitLaneSize)
		threads += max(2, l.waitLaneSize)
	}
	l.smallPoolSize, l.waitPool = cmp.Or(interOp, cores)+1, int32(len(config.SessionInterOpThreadPool))
	config.SessionInterOpThreadPool = append(config.SessionInterOpThreadPool,
		&tfpb.ThreadPoolOption{NumThreads: int32(threads)}, &tfpb.ThreadPoolOption{NumThreads: int32(l.smallPoolSize)})
	return l
}
