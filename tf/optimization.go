package tf

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/optimize"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// WithOptimization rewrites each of a model's signatures, as it loads, into a faster
// graph. Each is compared with the graph as saved, and kept only if it gives the same
// answers, to float32's rounding, in less time. [Model.Optimizations] says what was done.
//
// samples are typical inputs, each used for the signatures that it fits. They are
// copied. Without them, inputs are made up.
//
// Variables that no signature writes become fixed: setting, saving or restoring one is an error.
func WithOptimization(samples ...Tensors) Option {
	copies, failure := make([]Tensors, len(samples)), error(nil)
	for i, sample := range samples {
		copies[i] = Tensors{}
		for name, t := range sample {
			var err error
			if copies[i][name], err = native.ToHost(t, tensor.Limits{}); err != nil {
				failure = errors.Join(failure, fmt.Errorf("the sample for %q: %w", name, err))
			}
		}
	}
	return option("WithOptimization", forModel, func(o *options) {
		o.require(failure == nil, "WithOptimization: %w", failure)
		if o.optimize == nil {
			o.optimize = new(optimize.Settings)
		}
		o.optimize.Samples = append(o.optimize.Samples, copies...)
	})
}

// Optimization says what [WithOptimization] made of one signature.
type Optimization struct {
	Signature  string
	Optimized  bool
	Reason     string   // why it runs as saved
	Passes     []string // those that changed the graph, beyond inlining and folding constants
	Dropped    []string // what was left out because it changed an answer, and how
	Samples    int      // how many fitted it
	Difference float64  // the largest seen in any element of an output
	Timings    []OptimizationTiming
}

// OptimizationTiming compares the graph as saved with the optimized one, at one size.
type OptimizationTiming struct {
	Shapes        string // of the inputs
	Before, After time.Duration
	Used          bool           // calls of about this size run the optimized graph
	Kernels       map[string]int // how many ops were given to each library, apart from TensorFlow's own choice
}

// Optimizations reports on each signature, sorted by key. It returns nil for a
// model that was made without [WithOptimization].
func (m *Model) Optimizations() (all []Optimization) {
	for _, r := range m.model().Optimizations() {
		timings := lists.Map(r.Timings, func(t optimize.Timing) OptimizationTiming {
			t.Kernels = maps.Clone(t.Kernels)
			return OptimizationTiming(t)
		})
		all = append(all, Optimization{r.Signature, r.Optimized, r.Reason, slices.Clone(r.Passes), slices.Clone(r.Dropped), r.Samples, r.Difference, timings})
	}
	return all
}

// String returns the report as a few lines of text.
func (o Optimization) String() string {
	return optimize.Report{
		Signature: o.Signature, Optimized: o.Optimized, Reason: o.Reason, Passes: o.Passes, Dropped: o.Dropped, Difference: o.Difference,
		Timings: lists.Map(o.Timings, func(t OptimizationTiming) optimize.Timing { return optimize.Timing(t) }),
	}.String()
}
