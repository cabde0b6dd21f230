package tf

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// interrupts stops single runs, which TensorFlow's session API cannot do.
//
// When any op of a run fails, TensorFlow cancels the run's loops and blocked
// ops. So each run gets a side branch that waits for a number from a queue, and
// fails if it is NaN. The run itself sends 0 when its real work is done; an
// interrupt sends NaN first.
//
// That check needs a thread, and a graph with several loops could have taken the
// whole pool. Such a graph gets a second branch on the same queue. If its run
// does not stop, the queue is closed, which fails that branch on the
// interrupter's own thread.
//
// The queue's handle is fed, so all runs share one compiled graph while each has
// a queue to itself. It is fed inside an Optional variant, because a bare
// resource does not survive the C API.
type interrupts struct {
	fed, handle                cbridge.Output
	watches                    [2]cbridge.Output
	trip, drain, shut, destroy cbridge.Plan
	open                       cbridge.Plan // makes the queues that do not exist, and fetches every handle

	tripping chan struct{} // keeps a burst of cancellations from taking a thread each

	opening sync.Mutex // running open holds every queue for a moment
	started bool

	idle    chan int          // the queues that no run has
	queues  []*cbridge.Tensor // their handles, once started
	spoiled []bool            // it must be replaced before its next use
}

const (
	hostDevice = "/device:CPU:0"
	// shutAfter is how long a run with several loops has to notice a NaN.
	shutAfter = 100 * time.Millisecond
	// quarantine delays destroying a closed queue. The thread that began a dequeue
	// touches the queue once more without holding it, and nothing shows when it has.
	quarantine = 500 * time.Millisecond
)

// newInterrupts adds a queue for each place in a lane. The caller holds e.mu.
func newInterrupts(e *engine) (*interrupts, error) {
	add, n := e.adder(hostDevice), e.waitLaneSize
	x := &interrupts{
		fed: add.placeholder(tensor.Variant), tripping: make(chan struct{}, max(4, e.cores)),
		idle: make(chan int, n), queues: make([]*cbridge.Tensor, n), spoiled: make([]bool, n),
	}
	scalar := listAttr(&tfpb.AttrValue_ListValue{Shape: []*tfpb.TensorShape{{}}})
	oneFloat, oneResource := typeListAttr(tensor.Float32), typeListAttr(tensor.Resource)
	x.handle = add.add("OptionalGetValue", attrs{"output_types": oneResource, "output_shapes": scalar}, inputs(x.fed))
	for i := range n {
		queue := add.add("FIFOQueueV2", attrs{"component_types": oneFloat, "shapes": scalar}, nil)
		x.open.Outputs = append(x.open.Outputs, add.add("OptionalFromValue", nil, inputs(queue)))
		x.idle <- i
	}
	for i := range x.watches {
		received := add.add("QueueDequeueV2", attrs{"component_types": oneFloat}, inputs(x.handle))
		x.watches[i] = add.add("CheckNumerics", attrs{"message": stringAttr("interrupted")}, inputs(received))
	}
	size := add.add("QueueSizeV2", nil, inputs(x.handle))
	x.trip = x.planFor(x.send(add, float32(math.NaN())))
	x.drain = x.planFor(add.add("QueueDequeueManyV2", attrs{"component_types": oneFloat}, inputs(x.handle, size)))
	x.shut = x.planFor(add.add("QueueCloseV2", nil, inputs(x.handle)))
	x.destroy = x.planFor(add.add("DestroyResourceOp", nil, inputs(x.handle)))
	e.owned = append(e.owned, x)
	return x, add.err
}

func (x *interrupts) send(add *nodeAdder, value float32, after ...cbridge.Operation) cbridge.Output {
	return add.add("QueueEnqueueV2", nil, inputs(x.handle, add.constant(tensor.Scalar(value))), after...)
}

func (x *interrupts) planFor(target cbridge.Output) cbridge.Plan {
	return cbridge.Plan{Inputs: inputs(x.fed), Targets: []cbridge.Operation{target.Operation}}
}

// watchesFor returns the side branches that a route needs.
func (x *interrupts) watchesFor(r *route) []cbridge.Output {
	if r.spinners > 1 && !r.unstoppable {
		return x.watches[:]
	}
	return x.watches[:1]
}

// attach adds the side branches to a route's plan. The caller holds e.mu.
func (x *interrupts) attach(e *engine, r *route) error {
	add, plan := e.adder(hostDevice), &r.plan
	work := slices.Clone(plan.Targets)
	for _, output := range plan.Outputs {
		// Depending on a function call itself waits only for its side effects.
		work = append(work, add.add("Identity", nil, inputs(output)).Operation)
	}
	// Only a ControlTrigger also runs after a branch that was not taken.
	finished := add.add("ControlTrigger", nil, nil, work...)
	plan.Inputs = append(plan.Inputs, x.fed)
	for _, watch := range x.watchesFor(r) {
		plan.Targets = append(plan.Targets, watch.Operation, x.send(add, 0, finished.Operation).Operation)
	}
	return add.err
}

// run runs a frame of an attached plan, and interrupts it if ctx ends.
func (x *interrupts) run(ctx context.Context, e *engine, r *route, frame *cbridge.Frame, runOptions []byte) error {
	i := <-x.idle // never waits: the lane admits no more runs than it has queues
	defer func() { x.idle <- i }()
	err := x.start(e)
	if err == nil && x.spoiled[i] {
		err = x.replace(e, i)
	}
	if err != nil {
		return err
	}
	if ctx.Err() != nil { // starting is slow
		return contextError(ctx)
	}
	queue := x.queues[i]
	frame.Borrow(len(r.plan.Inputs)-1, queue)
	ended, shut := make(chan struct{}), make(chan bool)
	stop := context.AfterFunc(ctx, func() { shut <- x.interrupt(e, r, queue, ended) })
	err = frame.Run(e.session, runOptions)
	close(ended)
	untouched := stop()
	if !untouched && <-shut {
		select {
		case <-time.After(quarantine):
			_ = x.replace(e, i) // tried again at its next use
		case <-e.closing:
		}
	} else if err != nil || !untouched {
		_ = runOn(e, &x.drain, queue) // fails only once the session is closed
	}
	return err
}

// interrupt stops a run, and reports whether it had to close the queue.
func (x *interrupts) interrupt(e *engine, r *route, queue *cbridge.Tensor, ended <-chan struct{}) bool {
	tell := func(plan *cbridge.Plan) {
		x.tripping <- struct{}{}
		defer func() { <-x.tripping }()
		_ = runOn(e, plan, queue) // fails only once the session is closed, which stops the run too
	}
	tell(&x.trip)
	if len(x.watchesFor(r)) == 1 {
		return false
	}
	select {
	case <-ended:
		return false
	case <-time.After(shutAfter):
		tell(&x.shut)
		return true
	}
}

// start makes the queues. It also runs each plan of an interrupt once, because
// TensorFlow compiles a plan at its first run and an interrupt must not wait for that.
func (x *interrupts) start(e *engine) error {
	x.opening.Lock()
	defer x.opening.Unlock()
	if x.started {
		return nil
	}
	err := x.fetchHandles(e, 0, len(x.queues))
	if err == nil {
		err = errors.Join(runOn(e, &x.trip, x.queues[0]), runOn(e, &x.drain, x.queues[0]))
	}
	x.started = err == nil
	return err
}

// replace destroys queue i. Its node makes a new one once no thread holds the
// old, which draining it confirms.
func (x *interrupts) replace(e *engine, i int) error {
	x.opening.Lock()
	defer x.opening.Unlock()
	err := runOn(e, &x.destroy, x.queues[i])
	if err == nil {
		err = x.fetchHandles(e, i, i+1)
	}
	if err == nil {
		err = runOn(e, &x.drain, x.queues[i])
	}
	x.spoiled[i] = err != nil
	return err
}

func (x *interrupts) fetchHandles(e *engine, from, to int) error {
	frame := cbridge.NewFrame(&x.open)
	defer frame.Finish()
	if err := frame.Run(e.session, runInline); err != nil {
		return err
	}
	for i := from; i < to; i++ {
		if x.queues[i] != nil {
			x.queues[i].Delete()
		}
		x.queues[i] = frame.Take(i)
	}
	return nil
}

// Delete frees the handles, once nothing runs.
func (x *interrupts) Delete() {
	for _, queue := range x.queues {
		if queue != nil {
			queue.Delete()
		}
	}
}

func runOn(e *engine, plan *cbridge.Plan, queue *cbridge.Tensor) error {
	frame := cbridge.NewFrame(plan)
	defer frame.Finish()
	frame.Borrow(0, queue)
	return frame.Run(e.session, runInline)
}
