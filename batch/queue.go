package batch

import (
	"cmp"
	"container/list"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/inuse"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/sched"
)

// queue decides when the calls of one version of a signature run. It has no
// goroutine while it is idle, so one that a reload has replaced needs no closing.
type queue struct {
	plan
	version int
	config  *Config
	users   *inuse.Count // the Batcher's
	closing <-chan struct{}

	maxRunning, maxWaiting, maxRows int

	stopped atomic.Pointer[error] // why calls are no longer joined
	checks  checks

	mu          sync.Mutex // guards the rest
	running     []*turn
	spare       []*turn
	waiting     list.List         // of *request, oldest first
	groups      map[string]*group // those with a waiting call, by plan.describe's key
	queued      time.Duration     // the costs of those waiting
	costs       map[int]*costs    // by the bit length of a row's width
	lastRefusal time.Duration     // when a call was last turned away
	loneStarts  int               // how many calls in a row have found no other
	watching    bool              // watch will be called
}

// turn is the right to run one call or one job.
type turn struct {
	start, expected time.Duration
	rows            int
	yields          bool // see keepsAlone
	wasCrowded      bool // a larger batch has run beside it
}

// group holds waiting calls that can be joined.
type group struct {
	key       string
	waiting   list.List // of *request, oldest first
	rows, due int
}

// newQueue returns a queue even with an error. It then works once it is stopped.
func (b *Batcher) newQueue(s *engine.Prepared, version int) (*queue, error) {
	q := &queue{
		plan: plan{signature: s}, version: version, config: &b.config, users: b.users, closing: b.closing,
		maxRunning: native.Cores(), maxWaiting: defaultMaxWaiting, maxRows: cmp.Or(b.config.MaxSize, defaultMaxSize),
		groups: map[string]*group{}, costs: map[int]*costs{},
	}
	if limit := s.Engine().Config().Limit; limit != nil {
		q.maxRunning, q.maxWaiting = min(q.maxRunning, limit.Size()), limit.MaxWaiting()
	}
	q.maxWaiting = cmp.Or(b.config.MaxWaiting, q.maxWaiting)
	return q, q.init(q.config)
}

// stop has every call run alone from now on.
func (q *queue) stop(why error) {
	if !errors.Is(why, ErrUnbatchable) {
		why = unbatchable("%w", why)
	}
	if q.stopped.CompareAndSwap(nil, &why) {
		slog.Warn("tensorbridge: calls now run one at a time", "signature", q.signature.Key(), "reason", why)
	}
}

func (q *queue) whyStopped() error {
	if why := q.stopped.Load(); why != nil {
		return *why
	}
	return nil
}

// tryStart returns nil if the call must wait.
func (q *queue) tryStart(expected time.Duration) *turn {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.loneStarts++; len(q.running) > 0 {
		q.loneStarts = 0
	}
	if len(q.running) >= q.maxRunning {
		return nil
	}
	t := q.startLocked(expected, 1)
	t.yields = expected >= worthYielding && (q.loneStarts < loneYields || q.loneStarts%loneYields == 0)
	return t
}

func (q *queue) startLocked(expected time.Duration, rows int) (t *turn) {
	if last := len(q.spare) - 1; last >= 0 {
		t, q.spare = q.spare[last], q.spare[:last]
	} else {
		t = new(turn)
	}
	*t = turn{start: sched.Now(), expected: expected, rows: max(rows, 1)}
	for _, other := range q.running {
		t.wasCrowded = t.wasCrowded || classOf(other.rows) > classOf(t.rows)
		other.wasCrowded = other.wasCrowded || classOf(t.rows) > classOf(other.rows)
	}
	q.running = append(q.running, t)
	return t
}

// finishAlone ends a call's turn, if it has one, and learns from r's time, if there is an r.
func (q *queue) finishAlone(t *turn, r *request, took time.Duration) {
	if t == nil {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if r != nil && r.group != nil {
		q.costsLocked(r).record(size{r.rows, r.work()}, took, t.wasCrowded)
	}
	q.finishLocked(t)
}

func (q *queue) finishLocked(t *turn) {
	if i := slices.Index(q.running, t); i >= 0 { // else it was overdue
		q.running, q.spare = slices.Delete(q.running, i, i+1), append(q.spare, t)
	}
	q.dispatchLocked()
}

// enter queues r, under key unless that is nil. It returns how long Config.Wait may hold it.
func (q *queue) enter(r *request, key []byte) (hold time.Duration, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if key != nil {
		if r.group = q.groups[string(key)]; r.group == nil {
			r.group = &group{key: string(key)}
		}
	}
	needs, isFull := q.predictLocked(r), q.waiting.Len() >= q.maxWaiting
	if r.group != nil && !isFull {
		hold = min(q.config.Wait, (r.deadline-r.arrived-needs)/2)
	}
	r.isDue = hold <= 0
	if q.pushLocked(r, q.waiting.PushBack(r)); q.isReady(r) {
		q.dispatchLocked()
	}
	switch r.hasWaited = true; {
	case r.place == nil:
		return 0, nil
	case isFull:
		err = errs.ErrOverloaded
	case r.arrived+needs > r.deadline:
		err = sched.ErrTooLate
	default:
		return hold, nil
	}
	q.removeLocked(r)
	q.lastRefusal = r.arrived
	return 0, err
}

// predictLocked sets r's cost, and returns how long it would need to wait and run.
func (q *queue) predictLocked(r *request) time.Duration {
	run, wait := r.alone, q.queued/time.Duration(q.maxRunning)
	if r.cost = r.alone.Mean; r.group != nil {
		run, r.cost = q.costsLocked(r).predict(r, min(r.group.rows+r.rows, q.maxRows))
		wait = max(wait-(run.Mean-r.cost)/time.Duration(q.maxRunning), 0) // it does not wait for its own batch
	}
	if r.deadline != never && len(q.running) >= q.maxRunning {
		soonest := never
		for _, t := range q.running {
			soonest = min(soonest, max(t.start+t.expected-r.arrived, 0))
		}
		wait += soonest
	}
	return wait + run.ToQueue()
}

// pushLocked takes r's new place among the waiting.
func (q *queue) pushLocked(r *request, place *list.Element) {
	r.place, q.queued = place, q.queued+r.cost
	if g := r.group; g != nil {
		if g.waiting.Len() == 0 {
			q.groups[g.key] = g
		}
		r.inGroup, g.rows = g.waiting.PushBack(r), g.rows+r.rows
		if r.isDue {
			g.due++
		}
	}
}

func (q *queue) removeLocked(r *request) {
	q.waiting.Remove(r.place)
	r.place, q.queued = nil, q.queued-r.cost
	if g := r.group; g != nil {
		if g.waiting.Remove(r.inGroup); g.waiting.Len() == 0 {
			delete(q.groups, g.key)
		}
		if g.rows -= r.rows; r.isDue {
			g.due--
		}
	}
}

// release ends Config.Wait for r, and so for its group.
func (q *queue) release(r *request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if r.place != nil && !r.isDue {
		r.isDue = true
		r.group.due++
		q.dispatchLocked()
	}
}

// withdraw reports whether r was still waiting.
func (q *queue) withdraw(r *request) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if r.place == nil {
		return false
	}
	q.removeLocked(r)
	return true
}

// leave is for a caller whose context has ended. The last to leave a job stops it.
func (q *queue) leave(r *request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if r.hasLeft = true; r.place != nil {
		q.removeLocked(r)
	}
	if r.job != nil {
		r.job.dropLocked(r)
	}
}

// requeue puts a job's calls first in line, each to run alone.
func (q *queue) requeue(requests []*request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, r := range slices.Backward(requests) {
		if !r.hasLeft {
			r.job.dropLocked(r)
			r.group, r.isDue, r.isRequeued = nil, true, true
			q.pushLocked(r, q.waiting.PushFront(r))
		}
	}
	q.dispatchLocked()
}

// isReady reports whether Config.Wait lets a waiting call start.
func (q *queue) isReady(r *request) bool {
	return r.isDue || r.group.due > 0 || r.group.rows >= q.maxRows
}

func (q *queue) oldestReadyLocked() *request {
	for e := q.waiting.Front(); e != nil; e = e.Next() {
		if r := e.Value.(*request); q.isReady(r) {
			return r
		}
	}
	return nil
}

// dispatchLocked starts waiting calls while there are turns for them.
func (q *queue) dispatchLocked() {
	for q.waiting.Len() > 0 {
		if len(q.running) >= q.maxRunning {
			q.watchLocked()
			return
		}
		first := q.oldestReadyLocked()
		if first == nil {
			return
		}
		if q.isTooLateLocked(first) {
			q.removeLocked(first)
			first.answer <- answer{err: sched.ErrTooLate}
			continue
		}
		if j := q.pickLocked(first); j != nil {
			j.startLocked()
			continue
		}
		q.removeLocked(first)
		first.answer <- answer{turn: q.startLocked(first.alone.Mean, first.rows)}
	}
}

// isTooLateLocked reports whether the first in line should be refused after all.
func (q *queue) isTooLateLocked(r *request) bool {
	if !r.hasWaited || r.deadline == never {
		return false
	}
	run := r.alone
	// Under overload it must have time for a full batch. Small ones, made to fit it and
	// those behind it, would answer so few that every later call was as short of time.
	if r.group != nil && q.lastRefusal > r.arrived {
		run, _ = q.costsLocked(r).predict(r, min(r.group.rows, q.maxRows))
	}
	return sched.Now()+run.ToStart() > r.deadline
}

// watchLocked takes back the turns of overdue runs for as long as calls wait for one.
func (q *queue) watchLocked() {
	if q.watching {
		return
	}
	q.watching = true
	time.AfterFunc(sched.Overdue(0)/4, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		now := sched.Now()
		q.running = slices.DeleteFunc(q.running, func(t *turn) bool { return now-t.start > sched.Overdue(t.expected) })
		q.watching = false
		q.dispatchLocked()
	})
}
