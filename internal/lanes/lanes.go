package lanes

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/sched"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

// Set holds how many of an engine's calls run at once, and on which pools.
//
// There is one lane for graphs that always finish, one for loops, one for loops
// that cannot be stopped, and one for each set of ops that can block. So calls
// stuck in a dequeue never keep out the enqueue that would free them.
type Set struct {
	Cores        int
	Quick        *sched.Lane
	WaitLaneSize int
	NeverPool    bool

	// These are for local graphs that loop or block.
	HoldingThreads *sched.SharedLimit // bounds the runs that could keep a thread, across their lanes
	Pools          *sched.Pools
	FirstPool      int // where they start among the session's pools
}

// sharedPools holds a *sched.Pools for each size. TensorFlow shares the threads by their names.
var sharedPools sync.Map

// New also gives the config pools to match.
func New(config *tfpb.ConfigProto, waitsLocally bool) *Set {
	cores, interOp := native.Cores(), max(int(config.InterOpParallelismThreads), 0)
	l := &Set{
		Cores: cores, Quick: sched.NewLane(max(4, 2*cores)), WaitLaneSize: cmp.Or(interOp, max(16, cores)),
		NeverPool: config.InterOpParallelismThreads < 0,
	}
	l.Quick.Cores = sched.NewCores(cores)
	threads := cmp.Or(interOp, cores)
	if len(config.SessionInterOpThreadPool) == 0 {
		config.SessionInterOpThreadPool = []*tfpb.ThreadPoolOption{native.SharedPool(threads)}
	}
	if !waitsLocally {
		return l
	}
	name := fmt.Sprint("tensorbridge_waiting_", threads, "_", l.WaitLaneSize, "_")
	pools, _ := sharedPools.LoadOrStore(name, sched.NewPools(threads, l.WaitLaneSize))
	l.HoldingThreads, l.Pools, l.FirstPool = sched.NewSharedLimit(l.WaitLaneSize), pools.(*sched.Pools), len(config.SessionInterOpThreadPool)
	for i, size := range l.Pools.Sizes() {
		config.SessionInterOpThreadPool = append(config.SessionInterOpThreadPool,
			&tfpb.ThreadPoolOption{NumThreads: int32(size), GlobalName: fmt.Sprint(name, i)})
	}
	return l
}
