package tf

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// interrupts stops single runs, which TensorFlow's session API cannot do.
//
// When any op of a run fails, TensorFlow cancels the run's loops and blocked
// ops. So each run gets a side branch that waits on a queue. The run enqueues a
// number when its real work is done; an interrupt closes the queue first. That
// fails the waiting op on the interrupter's own thread, so it works even when
// loops have taken every thread of the pool.
//
// The queue's handle is fed, so all runs share one compiled graph while each has
// a queue to itself. It is fed inside an Optional variant, because a bare
// resource does not survive the C API.
type interrupts struct {
	fed, handle, watch   cbridge.Output
	trip, destroy, probe cbridge.Plan
	open                 cbridge.Plan // makes the queues that do not exist, and fetches every handle

	tripping chan struct{} // keeps a burst of cancellations from taking a thread each

	renewing sync.Mutex // running open holds every queue for a moment
	starting sync.Mutex
	started  bool

	idle    chan int          // the queues that no run has
	queues  []*cbridge.Tensor // their handles, once started
	spoiled []bool            // a renewal failed
}

const hostDevice = "/device:CPU:0"

// newInterrupts adds a queue for each place in a lane. The caller holds e.mu.
func newInterrupts(e *engine) (*interrupts, error) {
	add := e.adder(hostDevice)
	x := &interrupts{
		fed: add.placeholder(tensor.Variant), tripping: make(chan struct{}, max(4, e.cores)),
		idle: make(chan int, e.waitLaneSize), queues: make([]*cbridge.Tensor, e.waitLaneSize), spoiled: make([]bool, e.waitLaneSize),
	}
	scalar := listAttr(&tfpb.AttrValue_ListValue{Shape: []*tfpb.TensorShape{{}}})
	oneFloat, oneResource := typeListAttr(tensor.Float32), typeListAttr(tensor.Resource)
	x.handle = add.add("OptionalGetValue", attrs{"output_types": oneResource, "output_shapes": scalar}, inputs(x.fed))
	for i := range x.queues {
		queue := add.add("FIFOQueueV2", attrs{"component_types": oneFloat}, nil)
		x.open.Outputs = append(x.open.Outputs, add.add("OptionalFromValue", nil, inputs(queue)))
		x.idle <- i
	}
	x.watch = add.add("QueueDequeueV2", attrs{"component_types": oneFloat}, inputs(x.handle))
	x.trip = x.planFor(add.add("QueueCloseV2", nil, inputs(x.handle)))
	x.destroy = x.planFor(add.add("DestroyResourceOp", nil, inputs(x.handle)))
	x.probe = x.planFor(add.add("QueueSizeV2", nil, inputs(x.handle)))
	e.owned = append(e.owned, x)
	return x, add.err
}

func (x *interrupts) planFor(target cbridge.Output) cbridge.Plan {
	return cbridge.Plan{Inputs: inputs(x.fed), Targets: []cbridge.Operation{target.Operation}}
}

// attach adds the side branch to a plan. The caller holds e.mu.
func (x *interrupts) attach(e *engine, plan *cbridge.Plan) error {
	add := e.adder(hostDevice)
	work := slices.Clone(plan.Targets)
	for _, output := range plan.Outputs {
		// Depending on a function call itself waits only for its side effects.
		work = append(work, add.add("Identity", nil, inputs(output)).Operation)
	}
	// Only a ControlTrigger also runs after a branch that was not taken.
	finished := add.add("ControlTrigger", nil, nil, work...)
	done := add.add("QueueEnqueueV2", nil, inputs(x.handle, add.constant(tensor.Scalar[float32](0))), finished.Operation)
	plan.Inputs = append(plan.Inputs, x.fed)
	plan.Targets = append(plan.Targets, x.watch.Operation, done.Operation)
	return add.err
}

// run runs a frame of an attached plan, and interrupts it if ctx ends.
func (x *interrupts) run(ctx context.Context, e *engine, r *route, frame *cbridge.Frame, runOptions []byte) error {
	i := <-x.idle // never waits: the lane admits no more runs than it has queues
	defer func() { x.idle <- i }()
	err := x.start(e)
	if err == nil && x.spoiled[i] {
		err = x.renew(e, i)
	}
	if err != nil {
		return err
	}
	if ctx.Err() != nil { // starting is slow
		return contextError(ctx)
	}
	frame.Borrow(len(r.plan.Inputs)-1, x.queues[i])
	tripped := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(tripped)
		x.tripping <- struct{}{}
		defer func() { <-x.tripping }()
		_ = runOn(e, &x.trip, x.queues[i]) // fails only once the session is closed, which stops the run too
	})
	err = frame.Run(e.session, runOptions)
	untouched := stop()
	if !untouched {
		<-tripped
	}
	if err != nil || !untouched { // the queue is closed, or may hold a number
		_ = x.renew(e, i) // tried again at its next use
	}
	return err
}

// start makes the queues. It also runs each plan once, because TensorFlow
// compiles a plan at its first run and an interrupt must not wait for that.
func (x *interrupts) start(e *engine) error {
	x.starting.Lock()
	defer x.starting.Unlock()
	if x.started {
		return nil
	}
	err := x.fetchHandles(e, 0, len(x.queues))
	if err == nil {
		err = errors.Join(runOn(e, &x.trip, x.queues[0]), x.renew(e, 0))
	}
	x.started = err == nil
	return err
}

// renew replaces queue i. Its node makes a new queue once the old is destroyed
// and no thread holds it any more, which the probe confirms.
func (x *interrupts) renew(e *engine, i int) error {
	x.renewing.Lock()
	defer x.renewing.Unlock()
	err := runOn(e, &x.destroy, x.queues[i])
	if err == nil {
		err = x.fetchHandles(e, i, i+1)
	}
	if err == nil {
		err = runOn(e, &x.probe, x.queues[i])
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
