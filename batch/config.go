package batch

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// ErrUnbatchable reports a signature whose calls cannot be joined. It can still be called directly.
var ErrUnbatchable = errors.New("its calls cannot be batched")

func unbatchable(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrUnbatchable, fmt.Errorf(format, args...))
}

// Config says how a [Batcher] joins calls. The zero value is right for most models.
type Config struct {
	// MaxSize is the most rows in one run. A call with more runs in parts.
	MaxSize int
	// AllowedSizes lists the numbers of rows that a run may have, for a model that
	// XLA compiles for each shape. A run is filled up with copies of one of its rows.
	AllowedSizes []int
	// Wait holds a call for up to this long, even on an idle model, until there are
	// MaxSize rows, or else 1,024. No size is then learned.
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
	// Observer is called after each run, on any goroutine. The run's callers wait for it.
	Observer func(Info)
}

const (
	defaultMaxWaiting = 8192
	// defaultMaxSize bounds what is joined. Without a MaxSize, a larger call runs whole.
	defaultMaxSize = 1024
	// largestAllowedSize keeps a slip of the pen from filling memory.
	largestAllowedSize = 1 << 20
)

// checked returns a copy that shares nothing with c, in which AllowedSizes are sorted and end at MaxSize.
func (c Config) checked() (Config, error) {
	if c.MaxSize < 0 || c.Wait < 0 || c.MaxWaiting < 0 {
		return c, errors.New("MaxSize, Wait and MaxWaiting cannot be negative")
	}
	if c.AllowedSizes = slices.Sorted(slices.Values(c.AllowedSizes)); len(c.AllowedSizes) > 0 {
		largest, limit := slices.Max(c.AllowedSizes), largestAllowedSize
		if c.MaxSize > 0 {
			limit = min(limit, c.MaxSize)
		}
		if c.AllowedSizes[0] < 1 || largest > limit {
			return c, fmt.Errorf("AllowedSizes %v must each be from 1 to %d", c.AllowedSizes, limit)
		}
		c.MaxSize = largest
	}
	c.Pad, c.Trim = maps.Clone(c.Pad), maps.Clone(c.Trim)
	for name, value := range c.Pad {
		var err error
		if c.Pad[name], err = value.Clone(); err != nil {
			return c, errs.Inputf(name, "the Pad value for %q: %w", name, err)
		}
	}
	return c, nil
}

// filledSize returns how many rows are run for so many of the callers', over all parts.
func (c *Config) filledSize(rows int) int {
	if len(c.AllowedSizes) == 0 || rows%c.MaxSize == 0 {
		return rows
	}
	last := rows % c.MaxSize
	i, _ := slices.BinarySearch(c.AllowedSizes, last)
	return rows - last + c.AllowedSizes[i]
}

// resizes reports whether so many rows are filled up, or run in parts.
func (c *Config) resizes(rows int) bool {
	return c.MaxSize > 0 && (rows > c.MaxSize || c.filledSize(rows) != rows)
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
