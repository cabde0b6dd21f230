package tf

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/graphctx"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/optimize"
	"github.com/tensorbridge/tensorbridge/internal/sched"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Option configures a model, a session or a context. One that does not apply
// where it is passed is an error.
type Option func(*options)

type options struct {
	graphctx.Config
	tags     []string // nil for the default
	optimize *optimize.Settings

	use use // what is being configured
	err error
}

// use is a set of the functions that take options.
type use int

const (
	forModel use = 1 << iota
	forSession
	forContext
	forDevices
	forToHost

	forGraphs  = forSession | forContext
	forRunning = forModel | forGraphs
)

var useNames = map[use]string{forModel: "a model", forSession: "a session", forContext: "a graph context", forDevices: "devices", forToHost: "ToHost"}

func option(name string, uses use, set func(*options)) Option {
	return func(o *options) {
		o.require(uses&o.use != 0, "%s does not apply to %s", name, useNames[o.use])
		set(o)
	}
}

func collectOptions(opts []Option, u use) (*options, error) {
	o := &options{use: u}
	for _, opt := range opts {
		if opt != nil {
			opt(o)
		}
	}
	o.require(!o.SharesCluster || o.Target != "", "WithClusterVariables needs WithTarget")
	o.require(o.TargetTimeout == 0 || o.Target != "", "WithTargetTimeout needs WithTarget")
	o.require(o.optimize == nil || o.Target == "", "WithOptimization times kernels in this process, so it cannot go with WithTarget")
	o.require(u != forSession || o.SharesCluster || !o.ShareAll && o.SharedNames == nil,
		"WithSharedNames applies to a session only under WithClusterVariables")
	return o, o.err
}

func (o *options) require(ok bool, format string, args ...any) {
	if !ok {
		o.err = errors.Join(o.err, fmt.Errorf(format, args...))
	}
}

func (o *options) requireCount(option string, n int) {
	o.require(n >= 1 && n <= native.MaxThreads, "%s(%d): the count must be from 1 to %d", option, n, native.MaxThreads)
}

// WithTags picks the graph of a SavedModel that has exactly these tags. The
// default is "serve", or the only graph there is.
func WithTags(tags ...string) Option {
	return option("WithTags", forModel, func(o *options) { o.tags = append([]string{}, tags...) })
}

// WithIntraOpThreads sets how many threads one op may split its work over. The
// default is GOMAXPROCS, which follows a container's CPU limit.
//
// TensorFlow has one such pool for the process, made with its first model or
// session. Asking for another size after that is an error.
func WithIntraOpThreads(n int) Option {
	return option("WithIntraOpThreads", forRunning|forDevices, func(o *options) {
		o.requireCount("WithIntraOpThreads", n)
		o.IntraOpThreads = n
	})
}

// WithInterOpThreads sets how many threads run a graph's independent branches
// side by side; the default is GOMAXPROCS. It also limits the calls that may
// loop at once to n.
func WithInterOpThreads(n int) Option {
	return option("WithInterOpThreads", forRunning|forDevices, func(o *options) {
		o.requireCount("WithInterOpThreads", n)
		o.InterOpThreads = n
	})
}

// WithCPUDevices makes TensorFlow show n CPU devices, which share the cores and memory.
func WithCPUDevices(n int) Option {
	return option("WithCPUDevices", forRunning|forDevices, func(o *options) {
		o.requireCount("WithCPUDevices", n)
		o.CPUDevices = n
	})
}

// WithGPUs limits TensorFlow to the GPUs with these CUDA numbers. With none, it
// uses only the CPU.
//
// The first model or session that may use GPUs fixes this and [WithGPUMemory] for
// the process. Later ones follow it, and asking for something else is an error.
func WithGPUs(ids ...int) Option {
	return option("WithGPUs", forRunning|forDevices, func(o *options) {
		o.require(len(ids) == 0 || slices.Min(ids) >= 0, "WithGPUs(%v): a GPU's number cannot be negative", ids)
		o.GPUs = append([]int{}, ids...)
	})
}

// WithGPUMemory limits TensorFlow to a fraction of each GPU's memory. Memory is
// taken on demand, unless preallocate is set.
func WithGPUMemory(fraction float64, preallocate bool) Option {
	return option("WithGPUMemory", forRunning|forDevices, func(o *options) {
		o.require(fraction > 0 && fraction <= 1, "WithGPUMemory(%v): the fraction must be above 0 and at most 1", fraction)
		o.GPUMemoryFraction, o.PreallocateGPUMemory = fraction, preallocate
	})
}

// WithConfig passes a serialized tensorflow.ConfigProto, for settings that have
// no option of their own. The other options override it.
func WithConfig(configProto []byte) Option {
	return option("WithConfig", forRunning|forDevices, func(o *options) { o.Raw = slices.Clone(configProto) })
}

// WithOpLibraries loads shared libraries of custom ops first. They stay loaded
// for the life of the process.
func WithOpLibraries(paths ...string) Option {
	return option("WithOpLibraries", forRunning|forDevices, func(o *options) { o.OpLibraries = append(o.OpLibraries, paths...) })
}

// WithMaxCalls lets at most running calls proceed at once, and at most waiting
// more wait their turn. Any others fail at once with [ErrOverloaded]. By default
// any number may wait. Variables and checkpoints are read and written regardless.
func WithMaxCalls(running, waiting int) Option {
	return option("WithMaxCalls", forRunning, func(o *options) {
		o.require(running >= 1 && waiting >= 0, "WithMaxCalls(%d, %d): running must be at least 1, and waiting at least 0", running, waiting)
		o.Limit = sched.NewGate(max(running, 1), waiting)
	})
}

// WithLimits replaces the default limits on decoding the variants that calls return.
// They bound each output as a whole.
func WithLimits(limits tensor.Limits) Option {
	return option("WithLimits", forRunning|forToHost, func(o *options) { o.VariantLimits = limits })
}

// WithObserver calls observe as each call returns, on the caller's goroutine,
// with the caller's context.
func WithObserver(observe func(context.Context, CallInfo)) Option {
	return option("WithObserver", forRunning, func(o *options) {
		if o.Observer = nil; observe != nil {
			o.Observer = func(ctx context.Context, info engine.Info) { observe(ctx, CallInfo(info)) }
		}
	})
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

// WithSharedNames makes a context share these variables although they have
// default names, or none, in which case they go by their operations' names.
// Without arguments it shares them all.
func WithSharedNames(names ...string) Option {
	return option("WithSharedNames", forGraphs, func(o *options) {
		o.SharedNames = append(o.SharedNames, names...)
		o.ShareAll = o.ShareAll || len(names) == 0
	})
}
