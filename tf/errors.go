package tf

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/tensor"
)

var (
	// ErrClosed reports the use of a model, session or tensor after its Close.
	// It is the same value as [tensor.ErrClosed].
	ErrClosed = tensor.ErrClosed
	// ErrOverloaded reports a call that [WithMaxCalls] turned away.
	ErrOverloaded = errors.New("too many calls are running and waiting")
)

// InputError reports something wrong with what the caller passed: an input, a
// tensor to fill, or a name that the model does not have.
type InputError struct {
	Name string // the name at fault
	Err  error
}

func (e *InputError) Error() string { return e.Err.Error() }

func (e *InputError) Unwrap() error { return e.Err }

func inputErrorf(name, format string, args ...any) error {
	return &InputError{Name: name, Err: fmt.Errorf(format, args...)}
}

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

var codeNames = [...]string{
	"Canceled", "Unknown", "InvalidArgument", "DeadlineExceeded", "NotFound", "AlreadyExists", "PermissionDenied",
	"ResourceExhausted", "FailedPrecondition", "Aborted", "OutOfRange", "Unimplemented", "Internal", "Unavailable",
	"DataLoss", "Unauthenticated",
}

func (c Code) String() string {
	if c < Canceled || c > Unauthenticated {
		return "Code(" + strconv.Itoa(int(c)) + ")"
	}
	return codeNames[c-Canceled]
}

// fromStatus turns a cbridge failure into a StatusError, and passes others on.
func fromStatus(err error) error {
	if status, ok := errors.AsType[*cbridge.Status](err); ok {
		return &StatusError{Code: Code(status.Code), Message: status.Message}
	}
	return err
}

// contextError returns an ended context's error, with its cause if it has one.
func contextError(ctx context.Context) error {
	err := ctx.Err()
	if cause := context.Cause(ctx); !errors.Is(err, cause) {
		return fmt.Errorf("%w: %w", err, cause)
	}
	return err
}

// quoteAll formats names for an error message.
func quoteAll(names []string) string {
	const most = 200
	if len(names) == 0 {
		return "none"
	}
	quoted := make([]string, 0, min(len(names), most+1))
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, strconv.Quote(name))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}
