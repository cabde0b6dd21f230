package tf

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tensorbridge/tensorbridge/tensor"
)

// Option configures a model or a session.
type Option func(*options)

type options struct {
	tags    []string
	hasTags bool

	target                     string
	targetTimeout              time.Duration
	container                  string
	clusterVariables, shareAll bool
	sharedNames                []string

	rawConfig                      []byte
	intraOpThreads, interOpThreads int
	cpuDevices                     int
	visibleGPUs                    []int
	hasVisibleGPUs                 bool
	gpuMemoryFraction              float64
	preallocateGPUMemory           bool
	softPlacement                  bool
	opLibraries                    []string

	maxRunning, maxWaiting int
	limits                 tensor.Limits
	observer               func(context.Context, CallInfo)

	err error
}

func collectOptions(opts []Option) (*options, error) {
	o := new(options)
	for _, opt := range opts {
		if opt != nil {
			opt(o)
		}
	}
	o.require(!o.clusterVariables || o.target != "", "WithClusterVariables needs WithTarget")
	return o, o.err
}

func (o *options) require(ok bool, format string, args ...any) {
	if !ok {
		o.err = errors.Join(o.err, fmt.Errorf(format, args...))
	}
}

// maxCount bounds thread and device counts. TensorFlow aborts when it cannot
// start a thread.
const maxCount = 1024

func (o *options) requireCount(option string, n int) {
	o.require(n >= 1 && n <= maxCount, "%s(%d): the count must be from 1 to %d", option, n, maxCount)
}

// WithTags picks the graph of a SavedModel that has exactly these tags. The
// default is "serve", or the only graph there is.
func WithTags(tags ...string) Option {
	return func(o *options) { o.tags, o.hasTags = slices.Clone(tags), true }
}

// WithIntraOpThreads sets how many threads one op may split its work over. The
// default is GOMAXPROCS, which follows a container's CPU limit.
//
// TensorFlow has one such pool for the process, made with its first model or
// session. Asking for another size after that is an error.
func WithIntraOpThreads(n int) Option {
	return func(o *options) {
		o.requireCount("WithIntraOpThreads", n)
		o.intraOpThreads = n
	}
}

// WithInterOpThreads sets how many threads run a graph's independent branches
// side by side; the default is GOMAXPROCS. It also limits the calls that may
// loop at once to n.
func WithInterOpThreads(n int) Option {
	return func(o *options) {
		o.requireCount("WithInterOpThreads", n)
		o.interOpThreads = n
	}
}

// WithCPUDevices makes TensorFlow show n CPU devices, which share the cores and memory.
func WithCPUDevices(n int) Option {
	return func(o *options) {
		o.requireCount("WithCPUDevices", n)
		o.cpuDevices = n
	}
}

// WithGPUs limits TensorFlow to the GPUs with these CUDA numbers. With none, it
// uses only the CPU.
func WithGPUs(ids ...int) Option {
	return func(o *options) {
		o.require(len(ids) == 0 || slices.Min(ids) >= 0, "WithGPUs(%v): a GPU's number cannot be negative", ids)
		o.visibleGPUs, o.hasVisibleGPUs = slices.Clone(ids), true
	}
}

// WithGPUMemory limits TensorFlow to a fraction of each GPU's memory. Memory is
// taken on demand, unless preallocate is set.
func WithGPUMemory(fraction float64, preallocate bool) Option {
	return func(o *options) {
		o.require(fraction > 0 && fraction <= 1, "WithGPUMemory(%v): the fraction must be above 0 and at most 1", fraction)
		o.gpuMemoryFraction, o.preallocateGPUMemory = fraction, preallocate
	}
}

// WithConfig passes a serialized tensorflow.ConfigProto, for settings that have
// no option of their own. The other options override it.
func WithConfig(configProto []byte) Option {
	return func(o *options) { o.rawConfig = slices.Clone(configProto) }
}

// WithOpLibraries loads shared libraries of custom ops first. They stay loaded
// for the life of the process.
func WithOpLibraries(paths ...string) Option {
	return func(o *options) { o.opLibraries = append(o.opLibraries, paths...) }
}

// WithMaxCalls lets at most running calls proceed at once, and at most waiting
// more wait their turn. Any others fail at once with [ErrOverloaded]. By default
// any number may wait. Variables and checkpoints are read and written regardless.
func WithMaxCalls(running, waiting int) Option {
	return func(o *options) {
		o.require(running >= 1 && waiting >= 0, "WithMaxCalls(%d, %d): running must be at least 1, and waiting at least 0", running, waiting)
		o.maxRunning, o.maxWaiting = running, waiting
	}
}

// WithLimits replaces the default limits on decoding the variants that calls return.
func WithLimits(limits tensor.Limits) Option {
	return func(o *options) { o.limits = limits }
}

// WithObserver calls observe as each call returns, on the caller's goroutine,
// with the caller's context.
func WithObserver(observe func(context.Context, CallInfo)) Option {
	return func(o *options) { o.observer = observe }
}

// CallInfo describes a finished call to an observer.
type CallInfo struct {
	Signature string        // the signature's key, or what a session fetched
	Waiting   time.Duration // spent waiting for a turn
	Running   time.Duration // spent feeding, running and fetching
	CopiedIn  int           // bytes of inputs that were copied or encoded
	CopiedOut int           // bytes of outputs that were copied or decoded
	Err       error         // what the call returned
}

// CallOption varies a prepared call.
type CallOption func(*callOptions)

type callOptions struct {
	only, keep []string
	callFlags
}

type callFlags struct{ hasOnly, keepAll, ignoreExtra, forcePool bool }

// OnlyOutputs fetches just the named outputs, in this order.
func OnlyOutputs(names ...string) CallOption {
	return func(o *callOptions) { o.only, o.hasOnly = append(o.only, names...), true }
}

// KeepOutputs leaves the named outputs, or all of them if none is named, in
// TensorFlow. Such a tensor feeds any model at no cost and outlives the model
// that made it. [ToHost] reads it, and Close frees it at once.
//
// The call copies its inputs, since a kept output could point at one.
func KeepOutputs(names ...string) CallOption {
	return func(o *callOptions) { o.keep, o.keepAll = append(o.keep, names...), o.keepAll || len(names) == 0 }
}

// IgnoreExtraInputs skips inputs that the signature does not have, which are
// otherwise an error.
func IgnoreExtraInputs() CallOption {
	return func(o *callOptions) { o.ignoreExtra = true }
}

// ForcePool always runs the graph on TensorFlow's threads. By default a call
// runs there or on the caller's thread, whichever has proved faster.
func ForcePool() CallOption {
	return func(o *callOptions) { o.forcePool = true }
}
