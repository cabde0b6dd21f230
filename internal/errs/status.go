package errs

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Status is a failure that TensorFlow reported, or would have.
type Status struct {
	Code    Code
	Message string
}

func (s *Status) Error() string { return s.Code.String() + ": " + s.Message }

// Statusf returns a *Status with a formatted message.
func Statusf(code Code, format string, args ...any) error {
	return &Status{Code: code, Message: fmt.Sprintf(format, args...)}
}

// HasCode reports whether err is a Status with one of the codes.
func HasCode(err error, codes ...Code) bool {
	status, ok := errors.AsType[*Status](err)
	return ok && slices.Contains(codes, status.Code)
}

// Mentions reports whether err is a Status whose message holds text.
func Mentions(err error, text string) bool {
	status, ok := errors.AsType[*Status](err)
	return ok && strings.Contains(status.Message, text)
}

// Code is a TensorFlow status code.
type Code int

// The codes that we test for or report.
const (
	Canceled           Code = 1
	InvalidArgument    Code = 3
	DeadlineExceeded   Code = 4
	NotFound           Code = 5
	ResourceExhausted  Code = 8
	FailedPrecondition Code = 9
	OutOfRange         Code = 11
	Unimplemented      Code = 12
	Unavailable        Code = 14
	DataLoss           Code = 15
)

var codeNames = strings.Fields(`Canceled Unknown InvalidArgument DeadlineExceeded NotFound AlreadyExists PermissionDenied
	ResourceExhausted FailedPrecondition Aborted OutOfRange Unimplemented Internal Unavailable DataLoss Unauthenticated`)

func (c Code) String() string {
	if c < 1 || int(c) > len(codeNames) {
		return "Code(" + strconv.Itoa(int(c)) + ")"
	}
	return codeNames[c-1]
}
