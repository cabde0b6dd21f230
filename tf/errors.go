package tf

import (
	"fmt"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/tensor"
)

var (
	// ErrClosed reports the use of a model, session or tensor after its Close.
	// It is the same value as [tensor.ErrClosed].
	ErrClosed = tensor.ErrClosed
	// ErrModelClosed reports the use of a closed model, session, context, holder or Devices.
	// It matches [ErrClosed] too. A closed tensor matches only that.
	ErrModelClosed = errs.ErrModelClosed
	// ErrOverloaded reports a call that [WithMaxCalls] turned away, or that could
	// not have met its deadline. The second kind matches [context.DeadlineExceeded] too.
	ErrOverloaded = errs.ErrOverloaded
)

// InputError reports something wrong with what the caller passed: an input, a
// tensor to fill, or a name that the model does not have. Its fields are:
//
//	Name string // the name at fault
//	Err  error  // what Error and Unwrap return
type InputError = errs.Input

// StatusError is a failure that TensorFlow reported. Its fields are:
//
//	Code    Code
//	Message string
type StatusError = errs.Status

// Code is a TensorFlow status code. The numbers are also gRPC's, and String gives its name.
type Code = errs.Code

// The status codes.
const (
	Canceled Code = iota + 1
	Unknown
	InvalidArgument
	DeadlineExceeded
	NotFound
	AlreadyExists
	PermissionDenied
	ResourceExhausted
	FailedPrecondition
	Aborted
	OutOfRange
	Unimplemented
	Internal
	Unavailable
	DataLoss
	Unauthenticated
)

// wrap returns nil if err is. doing is a verb, then its argument if it has one.
func wrap(err error, doing ...string) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("tf: %s: %w", strings.TrimSpace(strings.Join(doing, " ")), errs.Advise(err))
}

func wrapCall(key string, err error) error { return wrap(err, "call", key) }
