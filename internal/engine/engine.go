package engine

import (
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/inuse"
	"github.com/tensorbridge/tensorbridge/internal/lanes"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/sched"
	"github.com/tensorbridge/tensorbridge/internal/tfgraph"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Config says how an Engine runs. The zero value takes the defaults.
type Config struct {
	native.Config
	Target         string // a server's address; empty for this process
	TargetTimeout  time.Duration
	SharesCluster  bool        // its resources are the cluster's, not the session's own
	Growing        bool        // graphs will be imported later
	Limit          *sched.Gate // the user's cap on calls, or nil
	VariantLimits  tensor.Limits
	Observer       func(context.Context, Info)
	ExplainFailure func(error) error // adds to the error of a failed run
}

// Engine is one TensorFlow session, with a private copy of its graph.
//
// Whatever touches the session or the graph does so between Enter and Leave, so
// that Close can free them when the last user has left.
type Engine struct {
	config  Config
	session *native.Session
	lanes   *lanes.Set

	users       *inuse.Count
	waitingRuns atomic.Int64 // the users that are runs of graphs that wait
	claims      *sched.Claims
	closing     chan struct{} // Close has been called
	drained     chan struct{} // and no user is left
	stopped     chan struct{} // and TensorFlow is doing nothing
	freed       chan struct{}
	cleanup     runtime.Cleanup

	mu        sync.Mutex // guards the rest
	routes    map[string]*route
	waitLanes map[string]*waitLane
	subsets   map[string]int // by Request.Key: the routes made for some of its outputs
}

// New starts a session on a serialized GraphDef.
func New(graphDef []byte, c Config, edits ...tfgraph.Edit) (*Engine, error) {
	config, err := c.Load()
	if err != nil {
		return nil, err
	}
	e := &Engine{
		config: c, routes: map[string]*route{}, waitLanes: map[string]*waitLane{}, subsets: map[string]int{},
		claims:  sched.NewClaims(),
		closing: make(chan struct{}), drained: make(chan struct{}), stopped: make(chan struct{}), freed: make(chan struct{}),
	}
	e.users = inuse.New(func() { close(e.drained) })
	graph := tfgraph.New()
	if err := e.open(graph, graphDef, config, edits); err != nil {
		graph.Delete()
		return nil, err
	}
	// Freeing a session can block, which a cleanup must not.
	e.cleanup = runtime.AddCleanup(e, func(s *native.Session) { go cancelAndRelease(s) }, e.session)
	if err := e.connect(); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

func cancelAndRelease(s *native.Session) {
	s.DropForeignVariants()
	s.Cancel()
	s.Release()
}

func (e *Engine) open(graph *tfgraph.Graph, graphDef []byte, config *tfpb.ConfigProto, edits []tfgraph.Edit) error {
	all, err := graph.Import(graphDef, append(edits, e.nameQueues, e.avoidTensorFlowFaults)...)
	if err != nil {
		return err
	}
	e.lanes = lanes.New(config, (e.config.Growing || all.Waits()) && !e.Remote())
	if e.Remote() {
		e.config.configureRemote(config)
	}
	e.session, err = native.NewSession(graph, e.config.Target, config)
	return err
}

// nameQueues does nothing on a cluster, where named queues would outlive the session.
func (e *Engine) nameQueues(def *tfpb.GraphDef) bool {
	return !e.Remote() && graphdef.NameResources(def, graphdef.IsUnnamedQueue)
}

// Import adds a serialized GraphDef to a growing Engine, which the caller has entered.
func (e *Engine) Import(graphDef []byte) error {
	_, err := e.Graph().Import(graphDef, e.nameQueues, e.avoidTensorFlowFaults)
	return err
}

// Extend adds nodes that loop only if the graph does, and never block. See tfgraph.Graph.Extend.
func (e *Engine) Extend(def *tfpb.GraphDef) error {
	return e.Graph().Extend(def, e.avoidTensorFlowFaults)
}

// Graph returns the Engine's graph. Only its Index may be used outside Enter and Leave.
func (e *Engine) Graph() *tfgraph.Graph { return e.session.Graph }

// Config returns what the Engine was made with.
func (e *Engine) Config() Config { return e.config }

// Remote reports whether a server runs the session.
func (e *Engine) Remote() bool { return e.config.Target != "" }

// Enter keeps the session alive until Leave. It fails once Close has been called.
func (e *Engine) Enter() error {
	if !e.users.Enter() {
		return errs.ErrModelClosed
	}
	return nil
}

// Leave undoes a successful Enter.
func (e *Engine) Leave() { e.users.Leave() }

// Users returns how many have entered, runs that outlived their calls included.
func (e *Engine) Users() int64 { return e.users.Users() }

// WaitingRuns returns how many runs that loop or block are in TensorFlow.
func (e *Engine) WaitingRuns() int64 { return e.waitingRuns.Load() }

// Closed reports whether Close has been called.
func (e *Engine) Closed() bool { return e.users.Closed() }

// CloseGrace is how long Close waits for runs that TensorFlow cannot stop.
const CloseGrace = 5 * time.Second

// Close refuses new calls, cancels the rest, waits for them and frees the session.
func (e *Engine) Close() error {
	if e.users.Close() {
		e.cleanup.Stop()
		close(e.closing)
		go e.shutDown()
	}
	for {
		select {
		case <-e.stopped:
			<-e.freed
			return nil
		case <-time.After(CloseGrace):
			if users := e.Users(); users == e.waitingRuns.Load() && (users > 0 || e.Remote()) {
				return errors.New("TensorFlow cannot stop what it is still doing; the session will be freed when that ends")
			}
		}
	}
}

func (e *Engine) shutDown() {
	e.interruptAll()
	if e.session.PinsOthers() {
		select {
		case <-e.drained: // so nothing can store another
			e.session.DropForeignVariants()
		case <-time.After(interruptPatience):
		}
	}
	e.session.Cancel()
	<-e.drained
	e.dropLateRuns(func(*route) bool { return true })
	close(e.stopped)
	e.session.Release()
	close(e.freed)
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
		l.interrupts.StopAll()
	}
	for deadline := time.Now().Add(interruptPatience); e.waitingRuns.Load() > 0 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
}
