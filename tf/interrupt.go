package tf

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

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
// whole pool by then. So the branch of such a graph holds a thread while it waits.
//
// The queue's handle is fed, so all runs share one compiled graph while each has
// a queue to itself. It is fed inside an Optional variant, because a bare
// resource does not survive the C API.
type interrupts struct {
	fed, handle cbridge.Output
	watch       cbridge.Output
	heldWatch   cbridge.Output // added when a route first needs it
	trip, drain cbridge.Plan
	open        cbridge.Plan // makes the queues, and fetches their handles

	tripping chan struct{} // keeps a burst of cancellations from taking a thread each

	opening sync.Mutex
	started bool

	idle   chan int          // the queues that no run has
	queues []*cbridge.Tensor // their handles, once started
	stale  []bool            // it may hold a number that was meant for an earlier run
}

const hostDevice = "/device:CPU:0"

var (
	oneScalar = listAttr(&tfpb.AttrValue_ListValue{Shape: []*tfpb.TensorShape{{}}})
	oneFloat  = typeListAttr(tensor.Float32)

	unwrapAttrs  = attrs{"output_types": typeListAttr(tensor.Resource), "output_shapes": oneScalar}
	dequeueAttrs = attrs{"component_types": oneFloat}
	nanAttrs     = attrs{"T": typeAttr(tensor.Float32), "message": stringAttr("interrupted")}
)

// newInterrupts adds a queue for each place in a lane. The caller holds e.mu.
func newInterrupts(e *engine) (*interrupts, error) {
	add, n := e.adder(hostDevice), e.waitLaneSize
	x := &interrupts{
		fed: add.placeholder(tensor.Variant), tripping: make(chan struct{}, max(4, e.cores)),
		idle: make(chan int, n), queues: make([]*cbridge.Tensor, n), stale: make([]bool, n),
	}
	x.handle = add.add("OptionalGetValue", unwrapAttrs, inputs(x.fed))
	for i := range n {
		queueAttrs := attrs{"component_types": oneFloat, "shapes": oneScalar}
		if !e.remote() { // for the reason in graphqueues.go
			queueAttrs["shared_name"] = stringAttr(fmt.Sprint("tensorbridge/interrupt_", e.added))
		}
		x.open.Outputs = append(x.open.Outputs, add.add("OptionalFromValue", nil, inputs(add.add("FIFOQueueV2", queueAttrs, nil))))
		x.idle <- i
	}
	x.watch = add.add("CheckNumerics", nanAttrs, inputs(add.add("QueueDequeueV2", dequeueAttrs, inputs(x.handle))))
	size := add.add("QueueSizeV2", nil, inputs(x.handle))
	x.trip = x.planFor(x.send(add, float32(math.NaN())))
	x.drain = x.planFor(add.add("QueueDequeueManyV2", dequeueAttrs, inputs(x.handle, size)))
	e.owned = append(e.owned, x)
	return x, add.err
}

func (x *interrupts) send(add *nodeAdder, value float32, after ...cbridge.Operation) cbridge.Output {
	return add.add("QueueEnqueueV2", nil, inputs(x.handle, add.constant(tensor.Scalar(value))), after...)
}

func (x *interrupts) planFor(target cbridge.Output) cbridge.Plan {
	return cbridge.Plan{Inputs: inputs(x.fed), Targets: []cbridge.Operation{target.Operation}}
}

// addHeldWatch adds the side branch as a function for the single-threaded
// executor, which waits for a dequeue and then goes on, on one thread.
func (x *interrupts) addHeldWatch(add *nodeAdder) cbridge.Output {
	const name = "tensorbridge_watch"
	function := &tfpb.FunctionDef{
		Signature: &tfpb.OpDef{
			Name: name, IsStateful: true,
			InputArg:  []*tfpb.OpDef_ArgDef{{Name: "fed", Type: int32(tensor.Variant)}},
			OutputArg: []*tfpb.OpDef_ArgDef{{Name: "checked", Type: int32(tensor.Float32)}},
		},
		NodeDef: []*tfpb.NodeDef{
			{Name: "handle", Op: "OptionalGetValue", Device: hostDevice, Attr: unwrapAttrs, Input: []string{"fed"}},
			{Name: "number", Op: "QueueDequeueV2", Device: hostDevice, Attr: dequeueAttrs, Input: []string{"handle:components:0"}},
			{Name: "check", Op: "CheckNumerics", Device: hostDevice, Attr: nanAttrs, Input: []string{"number:components:0"}},
		},
		Ret:  map[string]string{"checked": "check:output:0"},
		Attr: attrs{"_noinline": boolAttr(true)},
	}
	library, err := proto.Marshal(&tfpb.GraphDef{
		Library:  &tfpb.FunctionDefLibrary{Function: []*tfpb.FunctionDef{function}},
		Versions: &tfpb.VersionDef{Producer: math.MaxInt32}, // a graph takes the lowest version that it is given
	})
	if err == nil {
		err = add.graph.Import(library, "")
	}
	add.err = errors.Join(add.err, fromStatus(err))
	return add.add("StatefulPartitionedCall", attrs{
		"f": funcAttr(name), "Tout": oneFloat, "executor_type": stringAttr("SINGLE_THREADED_EXECUTOR"),
	}, inputs(x.fed))
}

// attach adds the side branch to a route's plan. The caller holds e.mu.
func (x *interrupts) attach(e *engine, r *route) error {
	add, plan, watch := e.adder(hostDevice), &r.plan, x.watch
	// A worker's pool is not ours to size, and waiting branches could fill it.
	if r.spinners > 1 && !r.unstoppable && !e.remote() {
		if x.heldWatch == (cbridge.Output{}) {
			x.heldWatch = x.addHeldWatch(add)
		}
		watch = x.heldWatch
	}
	work := slices.Clone(plan.Targets)
	for _, output := range plan.Outputs {
		// Depending on a function call itself waits only for its side effects.
		work = append(work, add.add("Identity", nil, inputs(output)).Operation)
	}
	// Only a ControlTrigger also runs after a branch that was not taken.
	finished := add.add("ControlTrigger", nil, nil, work...)
	plan.Inputs = append(plan.Inputs, x.fed)
	plan.Targets = append(plan.Targets, watch.Operation, x.send(add, 0, finished.Operation).Operation)
	return add.err
}

// run runs a frame of an attached plan, and interrupts it if ctx ends.
func (x *interrupts) run(ctx context.Context, e *engine, r *route, frame *cbridge.Frame, runOptions []byte) error {
	i := <-x.idle // never waits: the lane admits no more runs than it has queues
	defer func() { x.idle <- i }()
	err := x.start(e)
	if err == nil && x.stale[i] {
		err = x.empty(e, i)
	}
	if err != nil {
		return err
	}
	if ctx.Err() != nil { // starting is slow
		return contextError(ctx)
	}
	if e.closed() { // emptying may have undone interruptAll
		return ErrClosed
	}
	queue := x.queues[i]
	frame.Borrow(len(r.plan.Inputs)-1, queue)
	tripped := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(tripped)
		x.tripping <- struct{}{}
		defer func() { <-x.tripping }()
		_ = runOn(e, &x.trip, queue) // if it fails, Close or a worker's timeout stops the run
	})
	err = frame.Run(e.session, runOptions)
	interrupted := !stop()
	if interrupted {
		<-tripped
	}
	// Emptying waits for the next use, since a silent worker would hold up this error.
	x.stale[i] = interrupted || err != nil
	return err
}

// interruptPatience is how long interruptAll waits for the runs to stop.
const interruptPatience = time.Second

// interruptAll stops a closed engine's local runs before TF_CloseSession can. That
// deadlocks if it cancels a run's side branch just as the run sends its 0.
func (e *engine) interruptAll() {
	if e.remote() || e.waitingRuns.Load() == 0 {
		return
	}
	e.mu.Lock()
	lanes := slices.Collect(maps.Values(e.waitLanes))
	e.mu.Unlock()
	for _, l := range lanes {
		l.interrupts.tripAll(e)
	}
	for deadline := time.Now().Add(interruptPatience); e.waitingRuns.Load() > 0 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
}

func (x *interrupts) tripAll(e *engine) {
	x.opening.Lock()
	defer x.opening.Unlock()
	if x.started {
		for _, queue := range x.queues {
			_ = runOn(e, &x.trip, queue) // if it fails, TF_CloseSession stops the run
		}
	}
}

func (x *interrupts) empty(e *engine, i int) error {
	err := runOn(e, &x.drain, x.queues[i])
	x.stale[i] = err != nil
	return err
}

// start makes the queues. It also runs each plan of an interrupt once, because
// TensorFlow compiles a plan at its first run and an interrupt must not wait for that.
func (x *interrupts) start(e *engine) error {
	x.opening.Lock()
	defer x.opening.Unlock()
	if x.started {
		return nil
	}
	if x.queues[0] == nil {
		frame := cbridge.NewFrame(&x.open)
		defer frame.Finish()
		if err := frame.Run(e.session, runInline); err != nil {
			return err
		}
		for i := range x.queues {
			x.queues[i] = frame.Take(i)
		}
	}
	err := errors.Join(runOn(e, &x.trip, x.queues[0]), runOn(e, &x.drain, x.queues[0]))
	x.started = err == nil
	return err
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
