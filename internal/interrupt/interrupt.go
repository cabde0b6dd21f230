package interrupt

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"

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

// Set holds a queue for each of the runs that one lane admits.
type Set struct {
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

// New adds the nodes for size runs at once. The session frees the Set.
func New(session *native.Session, size int, remote bool) (*Set, error) {
	n := graphdef.NewNodes(graphdef.Host)
	x := &Set{
		session: session.Native, fed: n.Placeholder(tensor.Variant), stopping: make(chan struct{}, max(4, native.Cores())),
		idle: make(chan int, size), queues: make([]*cbridge.Tensor, size), stale: make([]bool, size),
	}
	handles := make([]string, size)
	for i := range handles {
		handles[i] = n.Add("OptionalFromValue", nil, n.Add("FIFOQueueV2", graphdef.Attrs{"component_types": oneBool, "shapes": oneScalar}))
		x.idle <- i
	}
	if !remote { // there, named queues would outlive the session
		graphdef.NameResources(&tfpb.GraphDef{Node: n.List}, graphdef.IsUnnamedQueue)
	}
	x.handle = n.Add("OptionalGetValue", unwrapAttrs, x.fed)
	x.watch = n.Add("Assert", assertAttrs, n.Add("QueueDequeueV2", dequeueAttrs, x.handle), n.Const(stopMessage))
	stop := n.Add("QueueEnqueueV2", nil, x.handle, n.Const(tensor.Scalar(false)))
	drain := n.Add("QueueDequeueManyV2", dequeueAttrs, x.handle, n.Add("QueueSizeV2", nil, x.handle))

	graph, failures := session.Graph, make([]error, 4)
	failures[0] = graph.Add(n.List...)
	x.open, failures[1] = graph.Plan(nil, handles, nil)
	x.stop, failures[2] = graph.Plan([]string{x.fed}, nil, []string{stop})
	x.drain, failures[3] = graph.Plan([]string{x.fed}, nil, []string{drain})
	session.Own(x)
	return x, errors.Join(failures...)
}

// Feed names the input that a run's plan must have last.
func (x *Set) Feed() string { return x.fed }

// AddBranch adds the side branch for a run, and returns its targets. The branch
// needs a thread to fail on, so if loops could take them all, it must hold one.
// Calls to it must not overlap.
func (x *Set) AddBranch(graph *tfgraph.Graph, fetches, targets []string, holdThread bool) ([]string, error) {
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
func (x *Set) addThreadWatch(graph *tfgraph.Graph) error {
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

// Run runs a frame whose plan has the side branch, and stops it when ctx ends. slot
// is the position of Feed among its inputs. closed reports whether StopAll has begun.
func (x *Set) Run(ctx context.Context, frame *cbridge.Frame, slot int, options []byte, closed func() bool) error {
	i := <-x.idle // never waits: the lane admits no more runs than it has queues
	defer func() { x.idle <- i }()
	if err := x.ready(i); err != nil {
		return err
	}
	if err := errs.OfContext(ctx); err != nil { // starting is slow
		return err
	}
	if closed() { // emptying the queue may have undone StopAll
		return errs.ErrModelClosed
	}
	frame.Borrow(slot, x.queues[i])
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
func (x *Set) ready(i int) error {
	if err := x.start(); err != nil || !x.stale[i] {
		return err
	}
	err := x.runOn(i, x.drain)
	x.stale[i] = err != nil
	return err
}

// start makes the queues. It also runs each plan of an interrupt once, because
// TensorFlow compiles a plan at its first run and an interrupt must not wait for that.
func (x *Set) start() error {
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

func (x *Set) runOn(queue int, plan *cbridge.Plan) error {
	frame := cbridge.NewFrame(plan)
	defer frame.Finish()
	frame.Borrow(0, x.queues[queue])
	return frame.Run(x.session, native.Inline)
}

// StopAll stops every run.
func (x *Set) StopAll() {
	x.starting.Lock()
	defer x.starting.Unlock()
	for i := 0; x.started && i < len(x.queues); i++ {
		_ = x.runOn(i, x.stop) // if it fails, TF_CloseSession stops the run
	}
}

// Delete frees the handles, once nothing runs.
func (x *Set) Delete() {
	for _, queue := range x.queues {
		if queue != nil {
			queue.Delete()
		}
	}
}
