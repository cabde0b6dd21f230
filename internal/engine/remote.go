package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

const (
	defaultTargetTimeout = 30 * time.Second
	// longestTimeout keeps TensorFlow's clock from overflowing.
	longestTimeout = 365 * 24 * time.Hour
	// timeoutGrace is how long after a deadline a worker's timeout ends a remote
	// run. If our interrupt comes first, TensorFlow logs no warning of a timeout.
	timeoutGrace = 50 * time.Millisecond
)

// configureRemote keeps a session's state private, and gives every request to the server a timeout.
func (c *Config) configureRemote(config *tfpb.ConfigProto) {
	config.SessionInterOpThreadPool = nil // a server has its own, and refuses these
	config.IsolateSessionState = !c.SharesCluster
	if c.TargetTimeout > 0 {
		config.OperationTimeoutInMs = min(c.TargetTimeout, longestTimeout).Milliseconds()
	} else if config.OperationTimeoutInMs <= 0 {
		config.OperationTimeoutInMs = defaultTargetTimeout.Milliseconds()
	}
}

// connect sends a new remote session its graph.
func (e *Engine) connect() error {
	if !e.Remote() {
		return nil
	}
	_, err := e.Place()
	if errs.HasCode(err, errs.DeadlineExceeded, errs.Unavailable) {
		return fmt.Errorf("connect to %s: it, or another task of its cluster, does not answer: %w", e.config.Target, err)
	}
	return err
}

// timeoutFor returns TensorFlow's own timeout for a run, or 0. A local run has
// its interrupt instead, because TensorFlow never frees the rendezvous of one
// that has a timeout and then fails.
func (e *Engine) timeoutFor(ctx context.Context) time.Duration {
	deadline, ok := ctx.Deadline()
	if !ok || !e.Remote() {
		return 0
	}
	return min(max(time.Until(deadline), 0), longestTimeout) + timeoutGrace
}

// Place is [native.Session.Place]. The caller has entered the Engine.
func (e *Engine) Place(nodes ...string) (map[string]string, error) {
	return e.session.Place(nodes...)
}

// PrepareWithContext calls prepare, but leaves when ctx ends if the session is
// remote: there, a run that is sending nodes to a silent server keeps the graph locked.
func (e *Engine) PrepareWithContext(ctx context.Context, prepare func() (*Prepared, error)) (*Prepared, error) {
	if !e.Remote() || ctx == nil {
		return prepare()
	}
	var prepared *Prepared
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
		return nil, errs.OfContext(ctx)
	}
}
