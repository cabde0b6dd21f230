package statuses

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/tf"
)

// maxMessage keeps a message that quotes a request small, and within what gRPC's clients accept.
const maxMessage = 1024

// Invalidf reports a caller's mistake.
func Invalidf(format string, args ...any) error {
	return errs.Statusf(tf.InvalidArgument, format, args...)
}

// Of returns the zero status, which is OK, for nil.
func Of(err error) tf.StatusError {
	if err == nil {
		return tf.StatusError{}
	}
	message := err.Error()
	if own, ok := err.(*tf.StatusError); ok { //nolint:errorlint // a wrapped one has more to say
		message = own.Message
	}
	if len(message) > maxMessage {
		message = message[:maxMessage] + "..."
	}
	return tf.StatusError{Code: codeOf(err), Message: strings.ToValidUTF8(message, "\ufffd")}
}

func codeOf(err error) tf.Code {
	_, badInput := errors.AsType[*tf.InputError](err)
	status, hasCode := errors.AsType[*tf.StatusError](err)
	switch {
	case badInput:
		return tf.InvalidArgument
	case errors.Is(err, tf.ErrOverloaded), errors.Is(err, tf.ErrModelClosed): // another server may well answer
		return tf.Unavailable
	case errors.Is(err, context.DeadlineExceeded):
		return tf.DeadlineExceeded
	case errors.Is(err, context.Canceled):
		return tf.Canceled
	case hasCode && status.Code >= tf.Canceled && status.Code <= tf.Unauthenticated:
		return status.Code
	case errors.Is(err, fs.ErrNotExist):
		return tf.NotFound
	}
	return tf.Unknown
}

var names = strings.Fields(`OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS PERMISSION_DENIED
	RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED OUT_OF_RANGE UNIMPLEMENTED INTERNAL UNAVAILABLE DATA_LOSS UNAUTHENTICATED`)

// Name spells a code from [Of] as the protocols do.
func Name(code tf.Code) string { return names[code] }
