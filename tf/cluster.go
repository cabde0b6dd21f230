package tf

import (
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// WithTarget runs a model, session or context on the TensorFlow server at
// "grpc://host:port", and so on its cluster. The connection has no
// authentication and no encryption: see docs/cluster.md.
func WithTarget(target string) Option {
	return option("WithTarget", forRunning, func(o *options) {
		address, isGRPC := strings.CutPrefix(target, "grpc://")
		host, port, _ := net.SplitHostPort(address) // both are empty on failure
		_, err := strconv.ParseUint(port, 10, 16)
		o.require(isGRPC && err == nil && host != "" && !strings.ContainsAny(host, "/ \x00"),
			"WithTarget(%q): the target must read grpc://host:port", target)
		o.Target = target
	})
}

// WithTargetTimeout bounds each exchange with a target that has no deadline of
// its own: connecting, loading, adding a graph, and a call whose context has
// none. The default is 30 seconds.
func WithTargetTimeout(timeout time.Duration) Option {
	return option("WithTargetTimeout", forRunning, func(o *options) {
		o.require(timeout >= time.Millisecond, "WithTargetTimeout(%v): the timeout must be at least a millisecond", timeout)
		o.TargetTimeout = timeout
	})
}

var containerName = regexp.MustCompile(`^([A-Za-z0-9.][A-Za-z0-9_./-]*)?$`)

// WithClusterVariables keeps the named variables of a session or context in a
// container on the target's cluster, where they outlive it and are shared with
// every client that names the same container. The empty name is the container
// that Python's clients use by default.
func WithClusterVariables(container string) Option {
	return option("WithClusterVariables", forRunning, func(o *options) {
		o.require(o.use != forModel, "WithClusterVariables is for sessions and contexts: loading a model would overwrite the shared values")
		o.require(containerName.MatchString(container), "WithClusterVariables(%q): use letters, digits and . _ - /", container)
		o.Container, o.SharesCluster = container, true
	})
}
