package tf

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

const defaultTargetTimeout = 30 * time.Second

// WithTarget runs a model, session or context on the TensorFlow server at
// "grpc://host:port", and so on its cluster. The connection has no
// authentication and no encryption: see docs/cluster.md.
func WithTarget(target string) Option {
	return func(o *options) {
		address, isGRPC := strings.CutPrefix(target, "grpc://")
		host, port, _ := net.SplitHostPort(address) // both are empty on failure
		_, err := strconv.ParseUint(port, 10, 16)
		o.require(isGRPC && err == nil && host != "" && !strings.ContainsAny(host, "/ \x00"),
			"WithTarget(%q): the target must read grpc://host:port", target)
		o.target = target
	}
}

// WithTargetTimeout bounds each exchange with a target that has no deadline of
// its own: connecting, loading, adding a graph, and a call whose context has
// none. The default is 30 seconds.
func WithTargetTimeout(timeout time.Duration) Option {
	return func(o *options) {
		o.require(timeout >= time.Millisecond, "WithTargetTimeout(%v): the timeout must be at least a millisecond", timeout)
		o.targetTimeout = min(timeout, longestTimeout)
	}
}

var containerName = regexp.MustCompile(`^([A-Za-z0-9.][A-Za-z0-9_./-]*)?$`)

// WithClusterVariables keeps the named variables of a session or context in a
// container on the target's cluster, where they outlive it and are shared with
// every client that names the same container. The empty name is the container
// that Python's clients use by default.
func WithClusterVariables(container string) Option {
	return func(o *options) {
		o.require(containerName.MatchString(container), "WithClusterVariables(%q): use letters, digits and . _ - /", container)
		o.container, o.clusterVariables = container, true
	}
}

// configureRemote makes a session's state its own, and leaves no exchange without an end.
func (o *options) configureRemote(config *tfpb.ConfigProto) {
	config.SessionInterOpThreadPool = nil // a server has its own, and refuses these
	config.IsolateSessionState = !o.clusterVariables
	if o.targetTimeout > 0 {
		config.OperationTimeoutInMs = o.targetTimeout.Milliseconds()
	} else if config.OperationTimeoutInMs <= 0 {
		config.OperationTimeoutInMs = defaultTargetTimeout.Milliseconds()
	}
}

// connect sends a new remote session its graph, and deletes the session if that fails.
func (e *engine) connect() error {
	_, err := e.place()
	if err == nil {
		return nil
	}
	_ = e.session.Close() // fails at once if the server never made the session
	e.session.Delete()
	if status, ok := errors.AsType[*StatusError](err); ok && (status.Code == DeadlineExceeded || status.Code == Unavailable) {
		return fmt.Errorf("connect to %s: it, or another task of its cluster, does not answer: %w", e.options.target, err)
	}
	return err
}

// place hands the session the nodes that it lacks, and returns the devices of
// the named ones, which it runs. The caller has entered the engine.
func (e *engine) place(nodes ...string) (map[string]string, error) {
	targets := mapped(nodes, func(name string) cbridge.Operation { return e.output(endpoint{node: name}).Operation })
	e.mu.Lock()
	add := e.adder("")
	if e.noOp == (cbridge.Operation{}) {
		e.noOp = add.add("NoOp", nil, nil).Operation
	}
	targets = append(targets, e.noOp)
	e.mu.Unlock()
	if add.err != nil {
		return nil, add.err
	}
	options, _ := proto.Marshal(&tfpb.RunOptions{OutputPartitionGraphs: true}) // a bool always marshals
	serialized, err := e.session.RunTargets(targets, options)
	metadata := new(tfpb.RunMetadata)
	if err == nil {
		err = proto.Unmarshal(serialized, metadata)
	}
	devices := map[string]string{}
	for _, partition := range metadata.PartitionGraphs {
		for _, node := range partition.Node {
			devices[node.Name] = node.Device
		}
	}
	return devices, fromStatus(err)
}

var errNilContext = errors.New("nil context")

// promptly calls prepare, but leaves when ctx ends if the session is remote:
// there, a run that is sending nodes to a silent server keeps the graph locked.
func (e *engine) promptly(ctx context.Context, prepare func() (*Signature, error)) (*Signature, error) {
	if !e.remote() || ctx == nil {
		return prepare()
	}
	var prepared *Signature
	done := make(chan error, 1)
	go func() {
		var err error
		prepared, err = prepare()
		done <- err
	}()
	select {
	case err := <-done:
		return prepared, err
	case <-ctx.Done():
		return nil, contextError(ctx)
	}
}
