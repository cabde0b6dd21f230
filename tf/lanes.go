package tf

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

// lane bounds the OS threads that one kind of call occupies, since each call
// inside TensorFlow holds a thread. An engine has one lane for graphs that
// always finish, one for loops, one for loops that cannot be stopped, and one for
// each set of ops that can block, so calls stuck in a dequeue never keep out the
// enqueue that would free them.
type lane struct {
	*gate
	interrupts *interrupts   // nil for graphs that always finish
	first      chan struct{} // taken by one run, which then needs no place among spinners.further
}

// spinners bounds, across all their lanes, the runs that both block and loop. A
// loop keeps a thread of the pool, and in a full pool no interrupt can run.
type spinners struct {
	all *gate
	// further is smaller, so that lanes which are full leave room for the first
	// run of another, which may be the one to unblock them.
	further chan struct{}
}

func newSpinners(laneSize int) *spinners {
	return &spinners{all: newGate(laneSize+max(1, laneSize/2), unlimited), further: make(chan struct{}, laneSize)}
}

func (s *spinners) enter(ctx context.Context, closing <-chan struct{}, l *lane) (leave func(), err error) {
	place := l.first
	select {
	case l.first <- struct{}{}:
	case s.further <- struct{}{}:
		place = s.further
	case <-ctx.Done():
		return nil, contextError(ctx)
	case <-closing:
		return nil, ErrClosed
	}
	if err := s.all.enter(ctx, closing); err != nil {
		<-place
		return nil, err
	}
	return func() { s.all.leave(); <-place }, nil
}

// sizeLanes decides how many calls run at once, and gives the config pools to
// match. Graphs that wait get a pool of their own with threads to spare, so
// that they hold up neither quick calls nor each other.
func (e *engine) sizeLanes(config *tfpb.ConfigProto, all traits, growing bool) {
	e.quickLane = &lane{gate: newGate(max(4, 2*e.cores), unlimited)}
	if e.options.maxRunning > 0 {
		e.limit = newGate(e.options.maxRunning, e.options.maxWaiting)
	}
	interOp := max(int(config.InterOpParallelismThreads), 0)
	e.neverPool = config.InterOpParallelismThreads < 0
	e.waitLaneSize = cmp.Or(interOp, max(16, 2*e.cores))
	if len(config.SessionInterOpThreadPool) == 0 {
		config.SessionInterOpThreadPool = []*tfpb.ThreadPoolOption{sharedPool(cmp.Or(interOp, e.cores))}
	}
	if (growing || all.waits()) && !e.remote() {
		threads := 2 * e.waitLaneSize
		if all.unstoppable { // such loops have a lane of their own to fill
			threads += e.waitLaneSize
		}
		if growing || all.loopsAndBlocks() {
			e.spinners = newSpinners(e.waitLaneSize)
			threads += max(2, e.waitLaneSize)
		}
		e.loopPoolSize = cmp.Or(interOp, e.cores) + 1
		e.waitPool = int32(len(config.SessionInterOpThreadPool))
		config.SessionInterOpThreadPool = append(config.SessionInterOpThreadPool,
			&tfpb.ThreadPoolOption{NumThreads: int32(threads)}, &tfpb.ThreadPoolOption{NumThreads: int32(e.loopPoolSize)})
	}
}

// sharedPool names a pool that all sessions which ask for this size share.
func sharedPool(threads int) *tfpb.ThreadPoolOption {
	return &tfpb.ThreadPoolOption{NumThreads: int32(threads), GlobalName: fmt.Sprint("tensorbridge", threads)}
}
