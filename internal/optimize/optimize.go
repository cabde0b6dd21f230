package optimize

import (
	"context"
	"maps"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/optimize/ir"
	"github.com/tensorbridge/tensorbridge/internal/optimize/kernels"
	"github.com/tensorbridge/tensorbridge/internal/variables"
)

// Job describes a loaded model that nothing else is using.
type Job struct {
	Engine     *engine.Engine
	Signatures []engine.Request
	Variables  *variables.Set // those that the signatures use
	// Initialize fills the tables of another session that has the same graph.
	Initialize func(*engine.Engine) error
	Settings

	portable bool // the graphs must suit any TensorFlow, and any inputs
}

// Settings are the caller's choices.
type Settings struct {
	Samples []engine.Tensors
	// IgnoreTimes tries every kernel, and keeps a right rewrite whatever its speed. It is for tests.
	IgnoreTimes bool
	// Kernel, if set, runs every node that it can. It is for tests.
	Kernel   *kernels.Kernel
	Progress func(signature, step string)
}

// Result is what came of a Job.
type Result struct {
	Reports  []Report
	Rewrites map[string][]engine.Rewrite // by signature
	Fixed    []string                    // the variables that must not change
}

// Run optimizes what it can, and adds the new graphs to the Engine. It fails only
// if ctx ends, or the Engine does.
func Run(ctx context.Context, job Job) (*Result, error) {
	return run(ctx, job, func(w *workbench, programs []*ir.Program) error { return w.addTo(job.Engine, programs...) })
}

// run calls use while the programs' weights are alive.
func run(ctx context.Context, job Job, use func(*workbench, []*ir.Program) error) (*Result, error) {
	if err := job.Engine.Enter(); err != nil {
		return nil, err
	}
	defer job.Engine.Leave()
	w := &workbench{Job: job, ctx: ctx}
	defer w.close()
	if err := w.open(); err != nil {
		return nil, err
	}
	w.result = &Result{Rewrites: map[string][]engine.Rewrite{}, Fixed: slices.Sorted(maps.Keys(w.fixed))}
	done, programs := map[string]*signature{}, []*ir.Program{}
	for _, req := range job.Signatures {
		s := w.optimizeOnce(req, done)
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		report := s.report
		report.Signature = req.Key
		w.result.Reports = append(w.result.Reports, report)
		for _, c := range s.choices {
			if !slices.Contains(programs, c.program) {
				programs = append(programs, c.program)
			}
			w.result.Rewrites[req.Key] = append(w.result.Rewrites[req.Key], c.rewrite(req.Inputs))
		}
	}
	w.closeSessions()
	return w.result, use(w, programs)
}

// optimizeOnce reuses the work on an equal signature, such as the two that Keras writes.
func (w *workbench) optimizeOnce(req engine.Request, done map[string]*signature) *signature {
	s := &signature{workbench: w, req: req, samples: fitting(w.Samples, req.Inputs), bySize: map[string]*testCase{}}
	s.report.Samples = len(s.samples)
	err := func() (err error) {
		defer recoverInto(&err)
		if err := s.importGraph(); err != nil {
			return err
		}
		key := s.fingerprint()
		if done[key] != nil {
			s = done[key]
			return nil
		}
		done[key] = s
		err = s.optimize()
		s.report.Optimized, s.cases, s.bySize = err == nil, nil, nil
		return err
	}()
	if err != nil {
		s.choices, s.report.Passes, s.report.Reason = nil, nil, firstLine(err)
		for i := range s.report.Timings {
			s.report.Timings[i].Used = false
		}
	}
	return s
}
