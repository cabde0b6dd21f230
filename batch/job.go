package batch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/sched"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// job answers the calls of one batch, on a goroutine of its own so that any of them can leave.
type job struct {
	*queue
	calls    []*request
	key      string // their group's, or empty for a call that has left its group
	size     size
	costs    *costs
	expected time.Duration
	spent    time.Duration  // on the batch and on finding its bad calls, but not on checks
	unread   sync.WaitGroup // counts the callers that have yet to wake

	// ctx belongs to no caller. It can end only if the graph loops: other runs
	// cannot be stopped, and the engine would copy their inputs for nothing.
	ctx     context.Context
	cancel  context.CancelCauseFunc
	present int // the calls that have not left it; queue.mu guards this
}

func (j *job) startLocked() {
	j.ctx, j.cancel, j.present = context.Background(), func(error) {}, len(j.calls)
	if j.signature.Traits().Loops {
		j.ctx, j.cancel = context.WithCancelCause(j.ctx)
	}
	for _, r := range j.calls {
		j.removeLocked(r)
		r.job = j
	}
	t := j.queue.startLocked(j.expected, j.size.rows)
	j.users.Hold()
	go func() {
		defer j.users.Leave()
		defer j.cancel(nil)
		j.resolve(j.calls)
		// The next run would keep the callers from the cores, and miss those that call again at once.
		j.unread.Wait()
		j.mu.Lock()
		defer j.mu.Unlock()
		if j.spent > 0 {
			j.costs.record(j.size, j.spent, t.wasCrowded)
		}
		j.finishLocked(t)
	}()
}

func (j *job) dropLocked(r *request) {
	if r.job, j.present = nil, j.present-1; j.present == 0 {
		j.cancel(nil)
	}
}

// resolve answers calls, or has them run alone. It finds a bad one by halving, and that
// one gets its error from a run that holds no other's rows.
func (j *job) resolve(calls []*request) {
	if len(calls) == 1 && !j.config.resizes(calls[0].rows) {
		j.spent += calls[0].alone.Mean
		j.requeue(calls)
		return
	}
	calls, err := j.attempt(calls)
	switch {
	case err == nil:
	case j.ctx.Err() != nil || j.whyStopped() != nil:
		j.requeue(calls)
	case len(calls) == 1 || isRefusal(err):
		for _, r := range calls {
			r.deliver(answer{err: err})
		}
	default:
		j.resolve(calls[:len(calls)/2])
		j.resolve(calls[len(calls)/2:])
	}
}

// isRefusal reports whether the model would not run at all, so that no row is to blame.
func isRefusal(err error) bool {
	return errors.Is(err, errs.ErrModelClosed) || errors.Is(err, errs.ErrOverloaded)
}

// attempt runs those of the calls that have not left, and returns them. Unless it fails, it answers them.
func (j *job) attempt(calls []*request) ([]*request, error) {
	start := sched.Now()
	var b *joined
	var err error
	whileReading(calls, func(present []*request) {
		if calls = present; len(calls) > 0 {
			b, err = j.join(calls, j.config)
		}
	})
	if len(calls) == 0 {
		return nil, nil
	}
	var results [][]*tensor.Tensor
	if err == nil {
		results, err = j.run(b)
	}
	if j.spent += sched.Now() - start; err == nil {
		err = j.compare(j.ctx, b, results)
	}
	if errors.Is(err, ErrUnbatchable) {
		j.stop(err)
	} else if err == nil {
		err = j.whyStopped() // another job may just have found the rows to depend on each other
	}
	if err == nil {
		err = j.keep(results)
	}
	j.report(calls, b, start, err)
	if err != nil {
		return calls, err
	}
	for i, r := range calls {
		r.deliver(answer{outputs: results[i], started: start, unread: &j.unread})
	}
	return calls, nil
}

// run returns each call's outputs, in Go memory.
func (j *job) run(b *joined) ([][]*tensor.Tensor, error) {
	if j.ctx.Done() != nil && len(j.calls) > 1 {
		defer time.AfterFunc(j.patience(b.calls), func() { j.cancel(errOverdue) }).Stop()
	}
	partSize := b.filled
	if j.config.MaxSize > 0 {
		partSize = j.config.MaxSize
	}
	var parts [][]*tensor.Tensor
	for from := 0; from < b.filled; from += partSize {
		to := min(from+partSize, b.filled)
		inputs, err := j.part(b, from, to)
		if err != nil {
			return nil, err
		}
		outputs, err := j.runOnHost(j.ctx, inputs)
		if err != nil && b.rows > partSize { // TensorFlow counts from the start of the part
			return nil, fmt.Errorf("rows %d to %d: %w", from, min(to, b.rows)-1, err)
		}
		if err != nil {
			return nil, err
		}
		if err := j.checkRows(outputs, to-from); err != nil {
			return nil, err
		}
		if err := j.checkShapes(j.key, inputs, outputs); err != nil {
			return nil, err
		}
		parts = append(parts, outputs)
	}
	return j.split(b, parts)
}

var errOverdue = errors.New("the batch looped for much longer than expected")

// patience returns how long a batch that loops may run. After that one of its rows
// may be looping for ever, and each call runs alone while it still has the time.
func (j *job) patience(calls []*request) time.Duration {
	left := slices.Min(lists.Map(calls, func(r *request) time.Duration { return r.deadline })) - sched.Now()
	if j.expected == 0 {
		return sched.Overdue(0)
	}
	return min(sched.Overdue(j.expected), max(left/2, 4*j.expected))
}

// runOnHost brings even kept outputs to Go, where they can be cut and compared.
func (p *plan) runOnHost(ctx context.Context, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	outputs, err := p.signature.RunJoined(ctx, inputs)
	for i, t := range outputs {
		if native.KeptOf(t) != nil {
			var failure error
			outputs[i], failure = native.ToHost(t, tensor.Limits{})
			err = errors.Join(err, failure, t.Close())
		}
	}
	return outputs, err
}

// keep moves the outputs that tf.KeepOutputs names back into TensorFlow.
func (p *plan) keep(results [][]*tensor.Tensor) error {
	for i, out := range p.signature.Outputs() {
		if !out.Kept {
			continue
		}
		for _, outputs := range results {
			made, copied, err := native.NewTensor(outputs[i])
			if err != nil {
				native.CloseAll(slices.Concat(results...))
				return err
			}
			outputs[i] = native.Keep(made, copied, nil)
		}
	}
	return nil
}

// report tells the observer. b is nil if the calls could not be joined.
func (j *job) report(calls []*request, b *joined, start time.Duration, err error) {
	if j.config.Observer == nil {
		return
	}
	info := Info{Signature: j.signature.Key(), Calls: len(calls), Running: sched.Now() - start, Err: err, Stopped: j.whyStopped()}
	for _, r := range calls {
		info.Rows, info.Waiting = info.Rows+r.rows, max(info.Waiting, start-r.arrived)
	}
	if b != nil && b.elements > 0 {
		info.Padding = float64(b.padding) / float64(b.elements)
	}
	j.config.Observer(info)
}
