package engine

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/sched"
	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Info describes a finished call. It converts to tf.CallInfo, which documents it.
type Info struct {
	Signature string
	Waiting   time.Duration
	Running   time.Duration
	CopiedIn  int
	CopiedOut int
	Err       error
}

// Call is the state of one call. Set its arguments, call Do, read Out, and always call End.
type Call struct {
	*Prepared
	In   []*tensor.Tensor // by input; nil takes the default
	Into []*tensor.Tensor // by output; nil asks for a new tensor
	Out  []*tensor.Tensor // by output; nil where a tensor of Into was filled
	View bool             // leave the results in TensorFlow's memory, until End
	Via  Joiner           // if set, it takes the call once the arguments are checked
	// Trace, if set, gets a serialized RunMetadata with the time of each op.
	Trace *[]byte

	ctx     context.Context
	isUsers bool             // our own calls pass by the user's limit and the observer
	foreign []*storage.Array // acquired until End
	filling bool             // some output has a tensor in Into

	// These two tell calls of different lengths apart.
	inputBytes   int
	largestCount uint64

	limit       *sched.Gate // the user's cap, once the call has a place in it
	run         run
	bare        bool            // see hiddenfailure.go
	leavesEarly bool            // it can return while TensorFlow still runs
	view        *storage.Buffer // owns the frame, while results point into it
	info        Info
}

var calls = sync.Pool{New: func() any { return new(Call) }}

// NewCall starts a call.
func (p *Prepared) NewCall(ctx context.Context) *Call {
	c := calls.Get().(*Call)
	p = p.orZero()
	c.Prepared, c.ctx = p, ctx
	c.In = slices.Grow(c.In, len(p.inputs))[:len(p.inputs)]
	c.Into = slices.Grow(c.Into, len(p.outputs))[:len(p.outputs)]
	c.Out = slices.Grow(c.Out, len(p.outputs))[:len(p.outputs)]
	return c
}

// End lets go of the inputs. It comes after the call has left the engine,
// because a release callback may do anything, even close the model.
func (c *Call) End() {
	if c.view != nil {
		c.view.Revoke()
	}
	for _, a := range c.foreign {
		a.Release()
	}
	*c = Call{In: emptied(c.In), Into: emptied(c.Into), Out: emptied(c.Out), foreign: emptied(c.foreign)}
	calls.Put(c)
}

func emptied[T any](s []T) []T {
	clear(s)
	return s[:0]
}

// Do makes a user's call, unless setting its arguments failed with err. It passes
// an error through describe, and tells the observer.
func (c *Call) Do(err error, describe func(key string, err error) error) error {
	switch {
	case c.engine == nil:
		return describe("", errors.New("nil signature"))
	case c.ctx == nil:
		return describe(c.key, errs.ErrNilContext)
	case err == nil:
		c.isUsers = true
		err = c.attempt()
	}
	if err != nil {
		err = describe(c.key, err)
	}
	if observe := c.engine.config.Observer; observe != nil {
		c.info.Signature, c.info.Err = c.key, err
		observe(c.ctx, c.info)
	}
	return err
}

func (c *Call) attempt() error {
	if err := c.checkArguments(); err != nil {
		return err
	}
	if c.Via != nil {
		return c.Via.Join(c.ctx, c)
	}
	return c.RunAlone()
}

// RunAlone runs a call whose arguments have been checked.
func (c *Call) RunAlone() error {
	if c.member != nil {
		return c.runAsMember()
	}
	if faster := c.fastest(); faster != c.Prepared {
		return c.runRewritten(faster)
	}
	return c.runChecked()
}

// errStartOver sends a call back to be admitted again. Its run has changed nothing,
// or has been handed on.
var errStartOver = errors.New("the call must start over")

// runChecked takes a checked call the rest of the way.
func (c *Call) runChecked() error {
	for {
		if err := c.runOnce(); err != errStartOver { //nolint:errorlint // it is never wrapped
			return err
		}
		c.limit, c.run = nil, run{}
	}
}

func (c *Call) runOnce() error {
	if err := errs.OfContext(c.ctx); err != nil {
		return err
	}
	if len(c.route.Takes) > 0 {
		if adopted, err := c.adoptLateRun(); adopted {
			return err
		}
	}
	observed := c.engine.config.Observer != nil
	if observed {
		c.info.Waiting -= sched.Now()
	}
	err := c.admit()
	defer c.dismiss()
	if observed {
		now := sched.Now()
		c.info.Waiting += now
		if err == nil {
			defer func() { c.info.Running = sched.Now() - now }()
		}
	}
	if err != nil {
		return err
	}
	if c.route.ResetsIterator { // an element from before would be stale
		c.engine.dropLateRuns(c.route.mayShareIterator)
	}
	plan := c.route.plan
	if c.run.bare = c.bare; c.bare {
		plan = c.route.barePlan
	}
	c.run.frame, c.leavesEarly = cbridge.NewFrame(plan), c.mayLeaveEarly()
	c.run.frame.Metadata = c.Trace
	if err := c.feed(); err != nil {
		return err
	}
	if err := c.execute(); err != nil {
		return c.explain(err)
	}
	return c.fetch()
}

// Results returns Out by name. It reuses the given map for up to 8 outputs, to avoid allocating.
func (c *Call) Results(reuse Tensors) Tensors {
	const smallMap = 8 // what a map holds before it must grow
	if reuse == nil || len(c.Out) > smallMap {
		reuse = make(Tensors, len(c.Out))
	}
	for i, result := range c.Out {
		reuse[c.outputs[i].Name] = result
	}
	return reuse
}
