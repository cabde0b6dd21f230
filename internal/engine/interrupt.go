package engine

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/tfgraph"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// interrupts stops single runs of one lane, which TensorFlow's session API cannot do.
//
// When any op of a run fails, TensorFlow cancels the run's loops and blocked
// ops. So each run gets a side branch that waits for a bool from a queue, and
// asserts it. The run itself sends true when its real work is done; an interrupt
// sends false first.
//
// The queue's handle is fed, so all runs share one compiled graph while each has
// a queue to itself. It is fed inside an Optional variant, because a bare
// resource does not survive the C API.
type interrupts struct {
	session     *cbridge.Session
	fed, handle string
	watch       string // the side branch
	threadWatch string // the same, holding a thread while it waits; added on first need

	open        *cbridge.Plan // makes the queues, and fetches their handles
	stop, drain *cbridge.Plan // send false to a queue, and empty it
	stopping    chan struct{} // keeps a burst of cancellations from taking a thread each

	starting sync.Mutex // guards started, and the filling of queues
	started  bool

	idle   chan int          // the queues that no run has
	queues []*cbridge.Tensor // their handles, once started
	stale  []bool            // it may hold a bool that was meant for an earlier run
}

var (
	oneScalar = graphdef.List(&tfpb.AttrValue_ListValue{Shape: []*tfpb.TensorShape{{}}})
	oneBool   = graphdef.Types(tensor.Bool)

	unwrapAttrs  = graphdef.Attrs{"output_types": graphdef.Types(tensor.Resource), "output_shapes": oneScalar}
	dequeueAttrs = graphdef.Attrs{"component_types": oneBool}
	assertAttrs  = graphdef.Attrs{"T": graphdef.Types(tensor.String)}
	stopMessage  = tensor.Scalar("tensorbridge stopped this run")
)

// newInterrupts adds a queue for each place in a lane.
func newInterrupts(e *Engine, size int) (*interrupts, error) {
	n := graphdef.NewNodes(graphdef.Host)
	x := &interrupts{
		session: e.session.Native, fed: n.Placeholder(tensor.Variant), stopping: make(chan struct{}, max(4, e.lanes.cores)),
		idle: make(chan int, size), queues: make([]*cbridge.Tensor, size), stale: make([]bool, size),
	}
	handles := make([]string, size)
	for i := range handles {
		handles[i] = n.Add("OptionalFromValue", nil, n.Add("FIFOQueueV2", graphdef.Attrs{"component_types": oneBool, "shapes": oneScalar}))
		x.idle <- i
	}
	e.nameQueues(&tfpb.GraphDef{Node: n.List})
	x.handle = n.Add("OptionalGetValue", unwrapAttrs, x.fed)
	x.watch = n.Add("Assert", assertAttrs, n.Add("QueueDequeueV2", dequeueAttrs, x.handle), n.Const(stopMessage))
	stop := n.Add("QueueEnqueueV2", nil, x.handle, n.Const(tensor.Scalar(false)))
	drain := n.Add("QueueDequeueManyV2", dequeueAttrs, x.handle, n.Add("QueueSizeV2", nil, x.handle))

	graph, failures := e.Graph(), make([]error, 4)
	failures[0] = graph.Add(n.List...)
	x.open, failures[1] = graph.Plan(nil, handles, nil)
	x.stop, failures[2] = graph.Plan([]string{x.fed}, nil, []string{stop})
	x.drain, failures[3] = graph.Plan([]string{x.fed}, nil, []string{drain})
	e.session.Own(x)
	return x, errors.Join(failures...)
}

// addBranch adds the side branch for a run, and returns its targets. The branch
// needs a thread to fail on, so if loops could take them all, it must hold one.
// The caller holds Engine.mu.
func (x *interrupts) addBranch(graph *tfgraph.Graph, fetches, targets []string, holdThread bool) ([]string, error) {
	watch := x.watch
	if holdThread {
		if err := x.addThreadWatch(graph); err != nil {
			return nil, err
		}
		watch = x.threadWatch
	}
	n := graphdef.NewNodes(graphdef.Host)
	// Depending on a function call itself waits only for its side effects.
	work := slices.Concat(targets, lists.Map(fetches, func(fetch string) string { return n.Add("Identity", nil, fetch) }))
	// Only a ControlTrigger also runs after a branch that was not taken.
	finished := n.Add("ControlTrigger", nil, lists.Map(work, func(node string) string { return "^" + node })...)
	sendDone := n.Add("QueueEnqueueV2", nil, x.handle, n.Const(tensor.Scalar(true)), "^"+finished)
	return []string{watch, sendDone}, graph.Add(n.List...)
}

// addThreadWatch adds the side branch as a function for the single-threaded
// executor, which waits for a dequeue and then goes on, on one thread.
func (x *interrupts) addThreadWatch(graph *tfgraph.Graph) error {
	if x.threadWatch != "" {
		return nil
	}
	const name = "tensorbridge_watch"
	body := &graphdef.Nodes{Device: graphdef.Host}
	handle := body.Add("OptionalGetValue", unwrapAttrs, "fed")
	done := body.Add("QueueDequeueV2", dequeueAttrs, handle+":components:0") + ":components:0"
	asserted := body.Add("Assert", assertAttrs, done, body.Const(stopMessage)+":output:0")
	checked := body.Add("Identity", graphdef.Attrs{"T": graphdef.Type(tensor.Bool)}, done, "^"+asserted)
	function := &tfpb.FunctionDef{
		Signature: &tfpb.OpDef{
			Name: name, IsStateful: true,
			InputArg:  []*tfpb.OpDef_ArgDef{{Name: "fed", Type: int32(tensor.Variant)}},
			OutputArg: []*tfpb.OpDef_ArgDef{{Name: "checked", Type: int32(tensor.Bool)}},
		},
		NodeDef: body.List,
		Ret:     map[string]string{"checked": checked + ":output:0"},
		Attr:    graphdef.Attrs{"_noinline": graphdef.Bool(true)},
	}
	library, err := proto.Marshal(&tfpb.GraphDef{
		Library:  &tfpb.FunctionDefLibrary{Function: []*tfpb.FunctionDef{function}},
		Versions: &tfpb.VersionDef{Producer: math.MaxInt32}, // a graph takes the lowest version that it is given
	})
	if err != nil {
		return err
	}
	if _, err := graph.Import(library); err != nil {
		return err
	}
	n := graphdef.NewNodes(graphdef.Host)
	x.threadWatch = n.Add("StatefulPartitionedCall", graphdef.Attrs{
		"f": graphdef.Func(name), "Tout": oneBool, "executor_type": graphdef.String("SINGLE_THREADED_EXECUTOR"),
	}, x.fed)
	return graph.Add(n.List...)
}

// runInterruptibly runs a frame of a route, and stops it if it can when ctx ends.
// The caller has a place in the route's lane.
func (e *Engine) runInterruptibly(ctx context.Context, r *route, frame *cbridge.Frame, options []byte) error {
	x := r.interrupts
	if x == nil {
		return frame.Run(e.session.Native, options)
	}
	i := <-x.idle // never waits: the lane admits no more runs than it has queues
	defer func() { x.idle <- i }()
	if err := x.ready(i); err != nil {
		return err
	}
	if err := errs.OfContext(ctx); err != nil { // starting is slow
		return err
	}
	if e.Closed() { // emptying the queue may have undone interruptAll
		return errs.ErrModelClosed
	}
	frame.Borrow(len(r.feeds), x.queues[i])
	sent := make(chan struct{})
	cancelStop := context.AfterFunc(ctx, func() {
		defer close(sent)
		x.stopping <- struct{}{}
		defer func() { <-x.stopping }()
		_ = x.runOn(i, x.stop) // if it fails, Close or a worker's timeout stops the run
	})
	err := frame.Run(x.session, options)
	interrupted := !cancelStop()
	if interrupted {
		<-sent
	}
	// Emptying waits for the next use, since a silent worker would hold up this error.
	x.stale[i] = interrupted || err != nil
	return err
}

// ready makes queue i exist and be empty.
func (x *interrupts) ready(i int) error {
	if err := x.start(); err != nil || !x.stale[i] {
		return err
	}
	err := x.runOn(i, x.drain)
	x.stale[i] = err != nil
	return err
}

// start makes the queues. It also runs each plan of an interrupt once, because
// TensorFlow compiles a plan at its first run and an interrupt must not wait for that.
func (x *interrupts) start() error {
	x.starting.Lock()
	defer x.starting.Unlock()
	if x.started {
		return nil
	}
	if x.queues[0] == nil {
		frame := cbridge.NewFrame(x.open)
		defer frame.Finish()
		if err := frame.Run(x.session, native.Inline); err != nil {
			return err
		}
		for i := range x.queues {
			x.queues[i] = frame.Take(i)
		}
	}
	err := errors.Join(x.runOn(0, x.stop), x.runOn(0, x.drain))
	x.started = err == nil
	return err
}

func (x *interrupts) runOn(queue int, plan *cbridge.Plan) error {
	frame := cbridge.NewFrame(plan)
	defer frame.Finish()
	frame.Borrow(0, x.queues[queue])
	return frame.Run(x.session, native.Inline)
}

// interruptPatience is how long interruptAll waits for the runs to stop.
const interruptPatience = time.Second

// interruptAll stops a closed engine's local runs before TF_CloseSession can. That
// deadlocks if it cancels a run's side branch just as the run sends its true.
func (e *Engine) interruptAll() {
	if e.Remote() || e.waitingRuns.Load() == 0 {
		return
	}
	e.mu.Lock()
	waitLanes := slices.Collect(maps.Values(e.waitLanes))
	e.mu.Unlock()
	for _, l := range waitLanes {
		l.interrupts.stopAll()
	}
	for deadline := time.Now().Add(interruptPatience); e.waitingRuns.Load() > 0 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
}

func (x *interrupts) stopAll() {
	x.starting.Lock()
	defer x.starting.Unlock()
	for i := 0; x.started && i < len(x.queues); i++ {
		_ = x.runOn(i, x.stop) // if it fails, TF_CloseSession stops the run
	}
}

// Delete frees the handles, once nothing runs.
func (x *interrupts) Delete() {
	for _, queue := range x.queues {
		if queue != nil {
			queue.Delete()
		}
	}
}
