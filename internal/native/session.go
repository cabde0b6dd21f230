package native

import (
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/inuse"
	"github.com/tensorbridge/tensorbridge/internal/tfgraph"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Session is a TensorFlow session with its graph.
//
// Some variants point into the session that made them: a shuffled dataset at its
// resources, a lock at its mutex. Even deleting one touches that session. So
// whatever could hold such a variant pins the session, which is freed only when
// it has been released and has no pins.
type Session struct {
	Graph  *tfgraph.Graph
	Native *cbridge.Session
	pins   *inuse.Count
	// RanQueues must be set before a local run that has a queue op.
	RanQueues atomic.Bool

	placing sync.Mutex // guards noOp; adding a node can wait for a server
	noOp    string     // what Place runs; each new one would be compiled and kept

	mu     sync.Mutex              // guards the rest
	owned  []interface{ Delete() } // freed with the session
	pinned []*Session              // those whose variants this one may have stored
}

// NewSession starts a session in this process, or on the server at target. It
// takes over the graph if it succeeds.
func NewSession(graph *tfgraph.Graph, target string, config *tfpb.ConfigProto) (*Session, error) {
	s := &Session{Graph: graph}
	s.pins = inuse.New(s.free)
	open := func(serialized []byte) (err error) {
		s.Native, err = cbridge.NewSession(graph.Native, target, serialized)
		return err
	}
	if target == "" {
		return s, notingThreads(func() error { return withIntraOpPool(config, open) })
	}
	serialized, err := proto.Marshal(config)
	if err != nil {
		return nil, err
	}
	return s, open(serialized)
}

// Own frees x with the session.
func (s *Session) Own(x interface{ Delete() }) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.owned = append(s.owned, x)
}

// Cancel stops the runs in progress, fails all later ones, and ends a server's side of the session.
func (s *Session) Cancel() {
	_ = s.Native.Close() // fails only for a server that is gone, and its session with it
}

// Release frees the session, as soon as nothing pins it. Nothing may be running.
func (s *Session) Release() { s.pins.Close() }

func (s *Session) free() {
	defer unpin(s.pinned)
	if s.RanQueues.Load() {
		awaitPoolThreads()
	}
	for _, x := range s.owned {
		x.Delete()
	}
	s.Native.Delete()
	s.Graph.Delete()
	cbridge.TrimHeap() // or each reload could leave a model's worth of holes on another thread
}

// PinSessionsBehind pins the sessions behind a kept input that s could store.
func (s *Session) PinSessionsBehind(kept *Kept) {
	if len(kept.sessions) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	added := without(kept.sessions, append([]*Session{s}, s.pinned...))
	pin(added)
	s.pinned = append(s.pinned, added...)
}

// PinsOthers reports whether s may have stored another session's variant.
func (s *Session) PinsOthers() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.pinned) > 0
}

// DropForeignVariants empties whatever could hold another session's variant, and
// unpins those sessions. Otherwise two that pin each other would never be freed.
// Nothing may be running, or run afterwards.
func (s *Session) DropForeignVariants() {
	if !s.PinsOthers() || s.Graph.Index.Facts().HiddenHolders {
		return
	}
	nodes := graphdef.NewNodes("")
	release := s.Graph.Index.ReleaseVariants(nodes)
	if s.Graph.Add(nodes.List...) != nil || release.Run(s.runTargets) != nil {
		return // the pins stay, which is safe
	}
	s.mu.Lock()
	pinned := s.pinned
	s.pinned = nil
	s.mu.Unlock()
	unpin(pinned)
}

func (s *Session) runTargets(targets ...string) error {
	ops, err := s.Graph.Operations(targets...)
	if err != nil {
		return err
	}
	_, err = s.Native.RunTargets(ops, Inline)
	return err
}

func (s *Session) ownNoOp() (string, error) {
	s.placing.Lock()
	defer s.placing.Unlock()
	if s.noOp != "" {
		return s.noOp, nil
	}
	nodes := graphdef.NewNodes("")
	s.noOp = nodes.Add("NoOp", nil)
	return s.noOp, s.Graph.Add(nodes.List...)
}

// Place hands the session the nodes that it lacks, and returns the devices of
// the named ones, which it runs.
func (s *Session) Place(nodes ...string) (map[string]string, error) {
	noOp, err := s.ownNoOp()
	if err != nil {
		return nil, err
	}
	targets, err := s.Graph.Operations(append(slices.Clip(nodes), noOp)...)
	if err != nil {
		return nil, err
	}
	serialized, err := s.Native.RunTargets(targets, RunOptions(&tfpb.RunOptions{OutputPartitionGraphs: true}))
	if err != nil {
		return nil, err
	}
	metadata, devices := new(tfpb.RunMetadata), map[string]string{}
	err = proto.Unmarshal(serialized, metadata)
	for _, partition := range metadata.PartitionGraphs {
		for _, node := range partition.Node {
			devices[node.Name] = node.Device
		}
	}
	return devices, err
}

// SessionsBehind returns the sessions that a variant could point into, if s made it from these inputs.
func (s *Session) SessionsBehind(inputs []*tensor.Tensor) []*Session {
	s.mu.Lock()
	defer s.mu.Unlock()
	sessions := slices.Clone(s.pinned)
	if s.Graph.Index.Facts().SessionVariants {
		sessions = append(sessions, s)
	}
	for _, t := range inputs {
		if kept := KeptOf(t); kept != nil {
			sessions = append(sessions, without(kept.sessions, sessions)...)
		}
	}
	return sessions
}

func pin(sessions []*Session) {
	for _, s := range sessions {
		s.pins.Hold()
	}
}

func unpin(sessions []*Session) {
	for _, s := range sessions {
		s.pins.Leave()
	}
}

func without(sessions, known []*Session) []*Session {
	return slices.DeleteFunc(slices.Clone(sessions), func(s *Session) bool { return slices.Contains(known, s) })
}
