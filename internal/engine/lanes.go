package engine

import (
	"cmp"
	"fmt"
	"sync"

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
	neverPool    bool

	// These are for local graphs that loop or block.
	holdingThreads *sched.SharedLimit // bounds the runs that could keep a thread, across their lanes
	pools          *sched.Pools
	firstPool      int // where they start among the session's pools
}

// sharedPools holds a *sched.Pools for each size. TensorFlow shares the threads by their names.
var sharedPools sync.Map

// newLanes also gives the config pools to match.
func newLanes(config *tfpb.ConfigProto, waitsLocally bool) *lanes {
	cores, interOp := native.Cores(), max(int(config.InterOpParallelismThreads), 0)
	l := &lanes{
		cores: cores, quick: sched.NewLane(max(4, 2*cores)), waitLaneSize: cmp.Or(interOp, max(16, cores)),
		neverPool: config.InterOpParallelismThreads < 0,
	}
	l.quick.Cores = sched.NewCores(cores)
	threads := cmp.Or(interOp, cores)
	if len(config.SessionInterOpThreadPool) == 0 {
		config.SessionInterOpThreadPool = []*tfpb.ThreadPoolOption{native.SharedPool(threads)}
	}
	if !waitsLocally {
		return l
	}
	name := fmt.Sprint("tensorbridge_waiting_", threads, "_", l.waitLaneSize, "_")
	pools, _ := sharedPools.LoadOrStore(name, sched.NewPools(threads, l.waitLaneSize))
	l.holdingThreads, l.pools, l.firstPool = sched.NewSharedLimit(l.waitLaneSize), pools.(*sched.Pools), len(config.SessionInterOpThreadPool)
	for i, size := range l.pools.Sizes() {
		config.SessionInterOpThreadPool = append(config.SessionInterOpThreadPool,
			&tfpb.ThreadPoolOption{NumThreads: int32(size), GlobalName: fmt.Sprint(name, i)})
	}
	return l
}
