package batch

import (
	"container/list"
	"sync"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/sched"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// request is a call that could not simply start. Its times are those of sched.Now.
type request struct {
	rows       int
	width      float64   // elements in one row, over all inputs
	fixedWidth int       // those of them in inputs that are not padded
	lengths    [][]int64 // the row shape of each padded input
	arrived    time.Duration
	deadline   time.Duration  // never, if it has none
	alone      sched.Estimate // the engine's, for a run of its own
	answer     chan answer    // has room for the one that it gets

	// queue.mu guards these.
	group          *group        // nil if it must run alone
	place, inGroup *list.Element // while it waits
	cost           time.Duration // its expected share of a run
	isDue          bool          // Config.Wait holds it no longer
	isRequeued     bool          // a job has given it back
	hasWaited      bool
	hasLeft        bool
	job            *job

	// reading guards inputs, which are the caller's own and nil once it has left.
	reading sync.Mutex
	inputs  []*tensor.Tensor
}

const never = time.Duration(1<<63 - 1)

// answer ends a request's wait: with outputs, an error, or a turn to run alone.
type answer struct {
	outputs []*tensor.Tensor
	err     error
	turn    *turn
	started time.Duration   // when the run for the outputs did
	unread  *sync.WaitGroup // if set, the caller marks it done
}

// work is the size that a run's time is taken to depend on.
func (r *request) work() float64 { return float64(r.rows) * r.width }

// deliver frees the outputs if the caller has left.
func (r *request) deliver(a answer) {
	r.reading.Lock()
	defer r.reading.Unlock()
	if r.inputs == nil {
		native.CloseAll(a.outputs)
		return
	}
	if a.unread != nil {
		a.unread.Add(1)
	}
	r.answer <- a
}

// takeInputsBack waits for any copy of them that is under way.
func (r *request) takeInputsBack() {
	r.reading.Lock()
	defer r.reading.Unlock()
	r.inputs = nil
}

// whileReading calls fn with those requests whose callers are still there, and keeps them there.
func whileReading(requests []*request, fn func(present []*request)) {
	present := make([]*request, 0, len(requests))
	for _, r := range requests {
		r.reading.Lock()
		if r.inputs != nil {
			present = append(present, r)
		}
	}
	fn(present)
	for _, r := range requests {
		r.reading.Unlock()
	}
}
