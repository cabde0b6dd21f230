package tf

import (
	"errors"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/tensor"
)

var (
	// ErrClosed reports the use of a model, session or tensor after its Close.
	// It is the same value as [tensor.ErrClosed].
	ErrClosed = tensor.ErrClosed
	// ErrModelClosed reports the use of a closed model, session, context or holder.
	// It matches [ErrClosed] too. A closed tensor matches only that.
	ErrModelClosed = errs.ErrModelClosed
	// ErrOverloaded reports a call that [WithMaxCalls] turned away.
	ErrOverloaded = errs.ErrOverloaded
)

// InputError reports something wrong with what the caller passed: an input, a
// tensor to fill, or a name that the model does not have.
type InputError struct {
	Name string // the name at fault
	Err  error
}

func (e *InputError) Error() string { return e.Err.Error() }

func (e *InputError) Unwrap() error { return e.Err }

// StatusError is a failure that TensorFlow reported.
type StatusError struct {
	Code    Code
	Message string
}

func (e *StatusError) Error() string { return e.Code.String() + ": " + e.Message }

// Code is a TensorFlow status code. The numbers are also gRPC's.
type Code int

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

func (c Code) String() string { return errs.Code(c).String() }

// failure is what every function here returns. It says what was being done, and
// lets [errors.As] find the internal packages' errors as our types.
type failure struct {
	doing string
	err   error
}

// wrap returns nil if err is. doing is a verb, then its argument if it has one.
func wrap(err error, doing ...string) error {
	if err == nil {
		return nil
	}
	return &failure{strings.TrimSpace(strings.Join(doing, " ")), err}
}

func wrapCall(key string, err error) error { return wrap(err, "call", key) }

func (f *failure) Error() string { return "tf: " + f.doing + ": " + f.err.Error() }

func (f *failure) Unwrap() error { return f.err }

func (f *failure) As(target any) bool {
	switch target := target.(type) {
	case **InputError:
		if found, ok := errors.AsType[*errs.Input](f.err); ok {
			*target = (*InputError)(found)
			return true
		}
	case **StatusError:
		if found, ok := errors.AsType[*errs.Status](f.err); ok {
			*target = &StatusError{Code: Code(found.Code), Message: found.Message}
			return true
		}
	}
	return false
}
