package batch

import (
	"errors"
	"time"

	"github.com/tensorbridge/tensorbridge/tensor"
)

// ErrUnbatchable reports a signature whose calls cannot be joined. It can still be called directly.
var ErrUnbatchable = errors.New("its calls cannot be batched")

// Config says how a [Batcher] joins calls. The zero value is right for most models.
type Config struct {
	// MaxSize is the most rows in one run. A call with more runs in parts.
	MaxSize int
	// AllowedSizes lists the numbers of rows that a run may have, for a model that
	// XLA compiles for each shape. A run is filled up with copies of one of its rows.
	AllowedSizes []int
	// Wait holds a call for up to this long, even on an idle model, until there are
	// MaxSize rows. Batches are then as large as they can be, and no size is learned.
	Wait time.Duration
	// MaxWaiting is the most calls that may wait. Any more fail with [tf.ErrOverloaded].
	// The default is what [tf.WithMaxCalls] lets wait, or else 8,192.
	MaxWaiting int
	// Pad names the inputs that may be padded, each with a scalar of its dtype.
	// That is added at the end of every dimension but the first.
	Pad map[string]*tensor.Tensor
	// Trim maps an output to an input in Pad. The output is cut back to each
	// caller's own size, in the dimensions where that input was padded.
	Trim map[string]string
	// Observer is called after each run and before its callers return, on any goroutine.
	Observer func(Info)
}

// Info describes a batch, or a call that ran alone, to an observer.
type Info struct {
	Signature string        // the signature's key
	Calls     int           // how many were joined
	Rows      int           // the callers' rows
	Padding   float64       // the share of the input elements, from 0 to 1, that Pad and AllowedSizes added
	Waiting   time.Duration // the longest that one of the calls waited
	Running   time.Duration // spent joining, running and checking
	Err       error         // why the run failed; the calls of a batch are then tried in halves
	Stopped   error         // why calls are no longer joined, or nil; it matches [ErrUnbatchable]
}
