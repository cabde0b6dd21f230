package errs

import (
	"context"
	"errors"
	"fmt"

	"github.com/tensorbridge/tensorbridge/internal/storage"
)

// These are exported, and documented, by package tf.
var (
	ErrModelClosed = fmt.Errorf("the model or session is closed: %w", storage.ErrClosed)
	ErrOverloaded  = errors.New("too many calls are running and waiting")
)

// ErrNilContext reports a nil context.Context.
var ErrNilContext = errors.New("nil context")

// Input reports something wrong with what the caller passed.
type Input struct {
	Name string // the name at fault
	Err  error
}

func (e *Input) Error() string { return e.Err.Error() }

func (e *Input) Unwrap() error { return e.Err }

// Inputf returns an *Input with a formatted message.
func Inputf(name, format string, args ...any) error {
	return &Input{Name: name, Err: fmt.Errorf(format, args...)}
}

// OfContext returns nil, or an ended context's error with its cause if it has one.
func OfContext(ctx context.Context) error {
	err := ctx.Err()
	if err == nil {
		return nil
	}
	if cause := context.Cause(ctx); !errors.Is(err, cause) {
		return fmt.Errorf("%w: %w", err, cause)
	}
	return err
}
