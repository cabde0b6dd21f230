package tf

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// interrupts stops single runs, which TensorFlow's session API cannot do.
//
// When any op of a run fails, TensorFlow cancels the run's loops and blocked
// ops. So each run gets a side branch that waits for one number from a queue,
// and fails if it is NaN. The run itself sends 0 when its real work is done; an
// interrupt sends NaN first. The queue's handle is fed, so all runs share one
// compiled graph while each has a queue to itself. It is fed inside an Optional
// variant, because a bare resource does not survive the C API.
type interrupts struct {
	fed, handle, watch cbridge.Output
	trip, drain        cbridge.Plan
	queues             cbridge.Plan // fetches every queue's handle

	tripping chan struct{} // keeps a burst of cancellations from taking a thread each

	mu    sync.Mutex
	ready bool
	idle  []*cbridge.Tensor // the handles of empty queues
}

const hostDevice = "/device:CPU:0"

// newInterrupts adds a queue for each place in a lane. The caller holds e.mu.
func newInterrupts(e *engine) (*interrupts, error) {
	add := e.adder(hostDevice)
	x := &interrupts{fed: add.placeholder(tensor.Variant), tripping: make(chan struct{}, max(4, e.cores))}
	scalar := listAttr(&tfpb.AttrValue_ListValue{Shape: []*tfpb.TensorShape{{}}})
	oneFloat, oneResource := typeListAttr(tensor.Float32), typeListAttr(tensor.Resource)
	x.handle = add.add("OptionalGetValue", attrs{"output_types": oneResource, "output_shapes": scalar}, inputs(x.fed))
	for range e.waitLaneSize {
		queue := add.add("FIFOQueueV2", attrs{"component_types": oneFloat, "shapes": scalar}, nil)
		x.queues.Outputs = append(x.queues.Outputs, add.add("OptionalFromValue", nil, inputs(queue)))
	}
	received := add.add("QueueDequeueV2", attrs{"component_types": oneFloat}, inputs(x.handle))
	x.watch = add.add("CheckNumerics", attrs{"message": stringAttr("interrupted")}, inputs(received))
	x.trip = x.planFor(x.send(add, float32(math.NaN())))
	size := add.add("QueueSizeV2", nil, inputs(x.handle))
	x.drain = x.planFor(add.add("QueueDequeueManyV2", attrs{"component_types": oneFloat}, inputs(x.handle, size)))
	return x, add.err
}

func (x *interrupts) send(add *nodeAdder, value float32, after ...cbridge.Operation) cbridge.Output {
	return add.add("QueueEnqueueV2", nil, inputs(x.handle, add.constant(tensor.Scalar(value))), after...)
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
	plan.Inputs = append(plan.Inputs, x.fed)
	plan.Targets = append(plan.Targets, x.watch.Operation, x.send(add, 0, finished.Operation).Operation)
	return add.err
}

// run runs a frame of an attached plan, and interrupts it if ctx ends.
func (x *interrupts) run(ctx context.Context, e *engine, r *route, frame *cbridge.Frame, runOptions []byte) error {
	queue, err := x.take(e)
	if err != nil {
		return err
	}
	defer x.put(queue)
	frame.Borrow(len(r.plan.Inputs)-1, queue)
	if ctx.Err() != nil { // the first take is slow
		return contextError(ctx)
	}
	tripped := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(tripped)
		x.tripping <- struct{}{}
		defer func() { <-x.tripping }()
		_ = runOn(e, &x.trip, queue) // fails only once the session is closed, which stops the run too
	})
	err = frame.Run(e.session, runOptions)
	untouched := stop()
	if !untouched {
		<-tripped
	}
	if err != nil || !untouched {
		_ = runOn(e, &x.drain, queue) // fails only once the session is closed
	}
	return err
}

// take never runs out, because the lane admits no more runs than it has queues.
func (x *interrupts) take(e *engine) (*cbridge.Tensor, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.ready {
		if err := x.start(e); err != nil {
			return nil, err
		}
		x.ready = true
	}
	queue := x.idle[len(x.idle)-1]
	x.idle = x.idle[:len(x.idle)-1]
	return queue, nil
}

func (x *interrupts) put(queue *cbridge.Tensor) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.idle = append(x.idle, queue)
}

// start makes the queues. It also runs each plan once, because TensorFlow
// compiles a plan at its first run and an interrupt must not wait for that.
func (x *interrupts) start(e *engine) error {
	frame := cbridge.NewFrame(&x.queues)
	defer frame.Finish()
	if err := frame.Run(e.session, runInline); err != nil {
		return err
	}
	x.idle = nil
	for i := range x.queues.Outputs {
		x.idle = append(x.idle, frame.Take(i))
	}
	e.mu.Lock()
	for _, queue := range x.idle {
		e.owned = append(e.owned, queue)
	}
	e.mu.Unlock()
	if err := runOn(e, &x.trip, x.idle[0]); err != nil {
		return err
	}
	return runOn(e, &x.drain, x.idle[0])
}

func runOn(e *engine, plan *cbridge.Plan, queue *cbridge.Tensor) error {
	frame := cbridge.NewFrame(plan)
	defer frame.Finish()
	frame.Borrow(0, queue)
	return frame.Run(e.session, runInline)
}
