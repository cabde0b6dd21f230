package engine

import (
	"context"

	"github.com/tensorbridge/tensorbridge/internal/sched"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Joiner runs several checked calls as one.
type Joiner interface {
	// Join either calls RunAlone, or fills Out from what RunJoined gave.
	Join(ctx context.Context, c *Call) error
}

// Estimate returns how long a checked call is expected to run.
func (c *Call) Estimate() sched.Estimate {
	return c.fastest().route.timings.Class(c.inputBytes, c.largestCount).Estimate()
}

// Info returns what the observer will be told, for a Joiner to add to.
func (c *Call) Info() *Info { return &c.info }

// RunJoined makes one run on behalf of several users' calls. It is admitted as a
// user's call is, but the observer sees only those calls.
func (p *Prepared) RunJoined(ctx context.Context, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	return p.run(ctx, inputs, true)
}
