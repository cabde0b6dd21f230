package engine

import (
	"context"
	"math"
	"slices"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// refusedRun names a pool that does not exist. TensorFlow finds that out after
// it has optimized the graph and made its kernels, and before it runs any.
var refusedRun = native.RunOptions(&tfpb.RunOptions{InterOpThreadPool: math.MaxInt32})

// compile does the slow part of a route's first call, and runs none of its ops.
func (e *Engine) compile(ctx context.Context, r *route) error {
	if e.Remote() { // a worker ignores the pool, and would run the graph
		return nil
	}
	if err := e.Enter(); err != nil {
		return err
	}
	defer e.Leave()
	if err := r.lane.Enter(ctx, e.closing); err != nil {
		return err
	}
	defer r.lane.Leave()
	frame := cbridge.NewFrame(r.plan)
	defer frame.Finish()
	anything := native.FeedOf(tensor.Scalar(false))
	for i := range r.feeds {
		if _, err := frame.Copy(i, &anything, false); err != nil {
			return err
		}
	}
	err := e.runInterruptibly(ctx, r, frame, refusedRun)
	if errs.Mentions(err, "inter_op_thread_pool") || errs.Mentions(err, "Expects arg") { // it got as far as it should
		return nil
	}
	return err
}

// CompileRunsOf compiles every run that old has prepared and whose nodes e has.
// The caller has entered e.
func (e *Engine) CompileRunsOf(ctx context.Context, old *Engine) error {
	// All are prepared before any is compiled, so TensorFlow extends its graph only once.
	var routes []*route
	for _, r := range old.allRoutes() {
		if !e.hasNodesOf(r.path) {
			continue
		}
		moved, err := e.route(r.path)
		if err != nil {
			return err
		}
		routes = append(routes, moved)
	}
	if _, err := e.Place(); err != nil {
		return err
	}
	for _, r := range routes {
		_ = e.compile(ctx, r) // one that fails did so on the old engine too
	}
	return errs.OfContext(ctx)
}

func (e *Engine) hasNodesOf(p path) bool {
	_, tensorErr := e.Graph().Outputs(slices.Concat(p.feeds, p.fetches)...)
	_, targetErr := e.Graph().Operations(p.targets...)
	return tensorErr == nil && targetErr == nil
}
