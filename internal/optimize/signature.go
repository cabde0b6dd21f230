package optimize

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/optimize/ir"
	"github.com/tensorbridge/tensorbridge/internal/optimize/kernels"
	"github.com/tensorbridge/tensorbridge/internal/optimize/passes"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// signature is the work on one signature.
type signature struct {
	*workbench
	req      engine.Request
	samples  [][]*tensor.Tensor
	imported *ir.Graph
	saved    *engine.Prepared // on the copy of the model

	cases        []*testCase
	bySize       map[string]*testCase
	small, large *testCase // large may be nil
	refusal      error     // the first from the graph as saved
	endless      bool

	rewritten *ir.Graph // by the passes that were kept
	report    Report
	choices   []choice
}

// candidate is a graph that has been checked.
type candidate struct {
	graph      *ir.Graph
	program    *ir.Program
	kernels    map[int]*kernels.Kernel
	prepared   *engine.Prepared
	difference float64
	takesEmpty bool // it agreed on each case with an empty input, and there was one
}

func (s *signature) importGraph() (err error) {
	if slices.ContainsFunc(slices.Concat(s.req.Inputs, s.req.Outputs), func(p engine.Port) bool { return p.DType == tensor.Resource }) {
		return errors.New("it takes or returns a resource handle")
	}
	if len(s.req.Outputs) == 0 || len(s.req.Targets) > 0 {
		return errors.New("it runs for its effects")
	}
	s.imported, err = s.ir.Import(ir.Signature{
		Specs:  lists.Map(s.req.Inputs, func(p engine.Port) graphdef.Spec { return p.Spec }),
		Inputs: endpoints(s.req.Inputs), Outputs: endpoints(s.req.Outputs), Needed: s.needed(s.req),
		MayAssume: func(a ir.Assumption) bool {
			return !s.portable && !slices.ContainsFunc(s.samples, func(sample []*tensor.Tensor) bool { return !a.Holds(sample) })
		},
	})
	return err
}

// fingerprint is the same for signatures that compute the same from the same samples.
func (s *signature) fingerprint() string {
	return fmt.Sprint(passes.Fingerprint(s.imported), len(s.samples), lists.Map(s.req.Inputs, func(p engine.Port) string { return p.String() }))
}

func (s *signature) optimize() error {
	defer s.closeTrials()
	s.progress("running it as saved")
	e, err := s.copyOfModel()
	if err != nil {
		return err
	}
	if s.saved, err = e.Prepare(s.req, engine.Options{}); err != nil {
		return err
	}
	if err := s.makeCases(); err != nil {
		return err
	}
	s.progress("rewriting and checking it")
	portable, err := s.rewriteRightly()
	if err != nil {
		return err
	}
	s.progress("timing it")
	return s.tune(portable)
}

func (s *signature) progress(step string) {
	if s.Progress != nil {
		s.Progress(s.req.Key, step)
	}
}

// dropPatience is how long the search for a pass to drop may go on.
const dropPatience = 8 * time.Second

// rewriteRightly applies every pass, or if that changes an answer, all but one, or none.
func (s *signature) rewriteRightly() (*candidate, error) {
	c, first := s.rewrite(nil)
	if first == nil {
		return c, nil
	}
	all := lists.Map(passes.All, func(p passes.Pass) string { return p.Name })
	suspects, start := s.report.Passes, time.Now()
	if len(suspects) == 0 {
		suspects = all
	}
	for _, skip := range append(slices.Collect(slices.Chunk(suspects, 1)), all) {
		if s.closeTrials(); len(skip) == 1 && time.Since(start) > dropPatience || s.ctx.Err() != nil {
			continue
		}
		if c, err := s.rewrite(skip); err == nil {
			name := map[bool]string{true: skip[0], false: "every pass"}[len(skip) == 1]
			s.report.Dropped = append(s.report.Dropped, fmt.Sprintf("%s: %s", name, firstLine(first)))
			return c, nil
		}
	}
	return nil, first
}

func (s *signature) rewrite(skip []string) (_ *candidate, err error) {
	defer recoverInto(&err)
	s.rewritten = s.imported.Clone()
	if s.report.Passes, err = passes.Run(s.rewritten, skip); err != nil {
		return nil, err
	}
	return s.check(func(int) *kernels.Kernel { return kernels.Portable })
}

// recoverInto makes an error of a pass's mistake, which must not cost the user their model.
func recoverInto(err *error) {
	if r := recover(); r != nil {
		*err = fmt.Errorf("the optimizer failed: %v", r)
	}
}

// check lowers the rewritten graph, and compares it with the one as saved.
func (s *signature) check(choose func(id int) *kernels.Kernel) (c *candidate, err error) {
	c = new(candidate)
	c.graph, c.kernels = kernels.Lower(s.rewritten, func(id int) *kernels.Kernel { return cmp.Or(s.Kernel, choose(id)) })
	c.program = c.graph.Emit(s.newScope())
	if c.prepared, err = s.prepare(c.program, s.req); err != nil {
		return nil, err
	}
	if !meets(c.graph.Assumptions(), s.small.inputs) {
		return nil, errors.New("it could not be checked on inputs of the shapes that it needs")
	}
	var emptyAgreed []bool
	for _, tc := range s.cases {
		if !meets(c.graph.Assumptions(), tc.inputs) {
			continue
		}
		// On an empty batch, oneDNN's kernels can fail or give any empty shape, as saved too.
		difference, err := s.checkCase(c.prepared, tc)
		switch isSpare := tc.isEmpty() && tc != s.small; {
		case isSpare && (err == nil || !s.portable):
			emptyAgreed = append(emptyAgreed, err == nil)
		case isSpare && (tc.err != nil || errors.Is(err, errEmptyShape)):
		case err != nil:
			return nil, fmt.Errorf("on inputs of shape %s, %w", tc.shapes(), err)
		}
		c.difference = max(c.difference, difference)
	}
	c.takesEmpty = s.small.isEmpty() || len(emptyAgreed) > 0 && !slices.Contains(emptyAgreed, false)
	return c, nil
}

func (s *signature) checkCase(p *engine.Prepared, c *testCase) (float64, error) {
	got, _, err := s.run(p, c.inputs)
	switch {
	case c.err != nil && err == nil:
		return 0, errors.New("it accepts what the model refuses")
	case c.err != nil:
		return 0, nil
	case err != nil:
		return 0, fmt.Errorf("it fails: %w", err)
	}
	difference, err := compare(s.req.Outputs, got, c.want, c.nudged)
	if err == nil || c.nudged != nil {
		return difference, err
	}
	// Some models blow rounding up, as a softmax of large numbers does.
	c.nudged, _, _ = s.run(s.saved, lists.Map(c.inputs, nudge))
	return compare(s.req.Outputs, got, c.want, c.nudged)
}

func meets(assumptions []ir.Assumption, inputs []*tensor.Tensor) bool {
	for _, a := range assumptions {
		if !a.Holds(inputs) {
			return false
		}
	}
	return true
}

// release frees a candidate's session, if it has one to itself. With oneDNN on,
// TensorFlow never gives memory back, so few must be open at once.
func (s *signature) release(c *candidate) {
	if !c.program.UsesModel {
		_ = c.prepared.Engine().Close() // closeTrials says why
	}
}

// firstLine drops the definitions that TensorFlow adds to an error.
func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}
