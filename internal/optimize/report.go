package optimize

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/profile"
)

// Report says what became of a signature. tf.Optimization documents it.
type Report struct {
	Signature  string
	Optimized  bool
	Reason     string
	Passes     []string
	Dropped    []string
	Samples    int
	Difference float64
	Timings    []Timing
}

// Timing compares two graphs on inputs of one size.
type Timing struct {
	Shapes        string
	Before, After time.Duration
	Used          bool
	Kernels       map[string]int
}

func (r Report) String() string {
	var b strings.Builder
	if r.Optimized {
		fmt.Fprintf(&b, "%q is optimized. Its answers differ by at most %.2g.\n", r.Signature, r.Difference)
		fmt.Fprintf(&b, "  passes: %s\n", strings.Join(append([]string{"inline functions", "fix variables", "fold constants"}, r.Passes...), ", "))
	} else {
		fmt.Fprintf(&b, "%q runs as saved: %s\n", r.Signature, r.Reason)
	}
	for _, dropped := range r.Dropped {
		fmt.Fprintf(&b, "  dropped %s\n", dropped)
	}
	for _, t := range r.Timings {
		fmt.Fprintf(&b, "  inputs %s: %v before, %v after, %.2f times as fast", t.Shapes, profile.Round(t.Before), profile.Round(t.After), float64(t.Before)/float64(t.After))
		for _, name := range slices.Sorted(maps.Keys(t.Kernels)) {
			fmt.Fprintf(&b, ", %d ops on %s", t.Kernels[name], name)
		}
		if !t.Used {
			b.WriteString(", so not used")
		}
		b.WriteString("\n")
	}
	return b.String()
}
