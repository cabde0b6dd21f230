package engine

import (
	"fmt"

	"github.com/tensorbridge/tensorbridge/internal/errs"
)

// A run reports the first error that reaches its graph. When an op fails in a
// function that was not inlined, TensorFlow cancels the run's side branch before that
// error is out of the function, and so reports only the cancellation. A bare run has
// no side branch. It cannot be stopped, so it is only for a call that is about to fail.

func (c *Call) failureIsHidden(err error) bool {
	return c.route.interrupts != nil && !c.bare && !c.engine.Remote() &&
		errs.HasCode(err, errs.Canceled) && errs.Mentions(err, "Dequeue operation was cancelled")
}

// revealFailure repeats a run that has no effects.
func (c *Call) revealFailure(err error) error {
	if !c.route.ChangesState && len(c.route.Blockers) == 0 {
		return c.startOverBare()
	}
	return fmt.Errorf("an op failed inside a function, and TensorFlow kept only the cancellation that followed; to see "+
		"the failure, set the attribute _lower_using_switch_merge of If, Case or While, or _lower_as_multi_device_function of a call: %w", err)
}

func (c *Call) startOverBare() error {
	c.bare = true
	return errStartOver
}
