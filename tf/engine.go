package tf

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

// engine is one TensorFlow session, with a private copy of its graph. Models,
// sessions and graph contexts all run their calls on one.
//
// Whatever touches the native objects does so between enter and leave, so close
// can free them when the last user has left.
type engine struct {
	*native
	options        *options
	fromSavedModel bool

	users       atomic.Int64 // plus closedBit
	waitingRuns atomic.Int64 // the users that are runs of graphs that wait
	closing     chan struct{}
	drained     chan struct{} // no user is left
	stopped     chan struct{} // nor is TensorFlow doing anything
	freed       chan struct{}
	closeOnce   sync.Once
	drainOnce   sync.Once
	cleanup     runtime.Cleanup

	limit        *gate // the user's cap, or nil
	quickLane    *lane
	spinners     *spinners // nil if no local run can both loop and block
	cores        int
	waitLaneSize int
	waitPool     int32 // the inter-op pool for graphs that wait; the next is for one loop alone
	loopPoolSize int
	loopAlone    atomic.Bool // some run has that pool
	neverPool    bool

	mu        sync.Mutex // guards the rest, and additions to the graph
	index     *graphIndex
	routes    map[string]*route
	waitLanes map[string]*lane
	noOp      cbridge.Operation // what place runs; each new one would be compiled and kept
	added     int               // nodes of our own, for naming them
}

type native struct {
	graph   *cbridge.Graph
	session *cbridge.Session
	owned   []interface{ Delete() } // guarded by engine.mu

	pins   atomic.Int64 // the kept variants and other sessions that need this one
	pinned []*native    // the sessions that this one needs; guarded by engine.mu
}

// delete gives up the engine's hold or one pin. The last frees the session.
func (n *native) delete() {
	if n.pins.Add(-1) >= 0 {
		return
	}
	defer unpin(n.pinned)
	for _, t := range n.owned {
		t.Delete()
	}
	n.session.Delete()
	n.graph.Delete()
	cbridge.TrimHeap() // or each reload could leave a model's worth of holes on another thread
}

func (n *native) closeAndDelete() {
	_ = n.session.Close() // or a server would keep its side of the session
	n.delete()
}

const closedBit = 1 << 62

// closeGrace is how long close waits for runs that TensorFlow cannot stop.
const closeGrace = 5 * time.Second

// newEngine starts a session on a serialized GraphDef. growing says that graphs
// will be added later.
func newEngine(graphDef []byte, o *options, growing bool) (*engine, error) {
	if err := o.loadLibraries(); err != nil {
		return nil, err
	}
	config, err := o.config()
	if err != nil {
		return nil, err
	}
	e := &engine{
		options: o, cores: cores(), index: newGraphIndex(), routes: map[string]*route{}, waitLanes: map[string]*lane{},
		closing: make(chan struct{}), drained: make(chan struct{}), stopped: make(chan struct{}), freed: make(chan struct{}),
	}
	e.native = &native{graph: cbridge.NewGraph()}
	all, err := importAndIndex(e.graph, e.index, graphDef, !e.remote())
	if err == nil {
		e.sizeLanes(config, all, growing)
		err = e.openSession(config)
	}
	if err != nil {
		e.graph.Delete()
		return nil, err
	}
	// Deleting a session can block, which a cleanup must not.
	e.cleanup = runtime.AddCleanup(e, func(n *native) { go n.closeAndDelete() }, e.native)
	return e, nil
}

// importAndIndex has TensorFlow import a graph while Go indexes it. Queues get
// names only if it is to run here: on a cluster, they would then outlive the session.
func importAndIndex(graph *cbridge.Graph, index *graphIndex, graphDef []byte, runsHere bool) (traits, error) {
	def := new(tfpb.GraphDef)
	if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(graphDef, def); err != nil {
		return traits{}, fmt.Errorf("not a binary GraphDef, or a truncated one: %w", err)
	}
	imported := make(chan error, 1)
	go func() {
		err := guardGraph(def)
		if err == nil && runsHere && hasUnnamedQueue(def) {
			graphDef, err = nameResources(graphDef, isUnnamedQueue)
		}
		if err == nil {
			err = graph.Import(graphDef, "")
		}
		imported <- err
	}()
	all := index.add(def)
	err := fromStatus(<-imported)
	if err != nil && all.unregistered != "" {
		err = unregisteredOp(all.unregistered)
	}
	return all, err
}

func unregisteredOp(opType string) error {
	return &StatusError{Code: NotFound, Message: fmt.Sprintf("op %q is not registered: "+
		"load its library with tf.WithOpLibraries (for a Graph, tf.LoadOpLibrary) or, if it is one of TensorFlow's own, install a newer TensorFlow", opType)}
}

func (e *engine) openSession(config *tfpb.ConfigProto) error {
	open := func(serialized []byte) (err error) {
		e.session, err = cbridge.NewSession(e.graph, e.options.target, serialized)
		return err
	}
	if !e.remote() {
		return withIntraOpPool(config, open)
	}
	e.options.configureRemote(config)
	serialized, err := proto.Marshal(config)
	if err == nil {
		err = open(serialized)
	}
	if err != nil {
		return fromStatus(err)
	}
	return e.connect()
}

func (e *engine) remote() bool { return e.options.target != "" }

func (e *engine) enter() error {
	if e.users.Add(1)&closedBit != 0 {
		e.leave()
		return ErrClosed
	}
	return nil
}

func (e *engine) leave() {
	if e.users.Add(-1) == closedBit {
		e.drainOnce.Do(func() { close(e.drained) })
	}
}

func (e *engine) closed() bool { return e.users.Load()&closedBit != 0 }

// close refuses new calls, cancels the rest, waits for them and frees the session.
func (e *engine) close() error {
	e.closeOnce.Do(func() {
		e.cleanup.Stop()
		e.users.Add(closedBit + 1)
		e.leave()
		close(e.closing)
		go func() {
			e.interruptAll()
			_ = e.session.Close() // fails only for a worker that is gone, and its session with it
			<-e.drained
			close(e.stopped)
			e.delete()
			close(e.freed)
		}()
	})
	for {
		select {
		case <-e.stopped:
			<-e.freed
			return nil
		case <-time.After(closeGrace):
			if e.users.Load()&^closedBit == e.waitingRuns.Load() {
				return errors.New("TensorFlow cannot stop what it is still doing; the session will be freed when that ends")
			}
		}
	}
}
