// Package interrupt stops single runs, which TensorFlow's session API cannot do.
//
// When any op of a run fails, TensorFlow cancels the run's loops and blocked
// ops. So each run gets a side branch that waits for a bool from a queue, and
// asserts it. The run itself sends true when its real work is done; an interrupt
// sends false first.
//
// The queue's handle is fed, so all runs share one compiled graph while each has
// a queue to itself. It is fed inside an Optional variant, because a bare
// resource does not survive the C API.
package interrupt
