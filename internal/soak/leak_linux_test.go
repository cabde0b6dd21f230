// The race detector itself keeps about a kilobyte for each cancelled call.
//go:build !race

package main

import (
	"math"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/cbridge"
)

// retainedMiB is residentMiB without garbage and free pages, which would hide a
// small leak in a short run.
func retainedMiB() (float64, error) {
	debug.FreeOSMemory()
	cbridge.TrimHeap()
	return residentMiB()
}

func TestACallLeaksLessThanAKilobyte(t *testing.T) {
	// With many processors, Go's own caches and threads are still growing at the end.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	const calls = 5000
	all := phases(settings{})
	for _, name := range []string{"fresh", "failing", "cancelled"} {
		t.Run(name, func(t *testing.T) {
			p := all[slices.IndexFunc(all, func(p phase) bool { return p.name == name })]
			p.steps = calls
			// A leak shows in every round. Threads that start late, on a busy machine, do not.
			perCall := math.Inf(1)
			for round := 0; round < 4 && perCall >= 1000; round++ {
				retained, err := p.measure(testModels, retainedMiB)
				require.NoError(t, err)
				perCall = p.bytesPerStep(growthOf(retained))
				t.Logf("%.0f bytes a call; MiB after each tenth %.1f", perCall, retained)
			}
			assert.Less(t, perCall, 1000.0)
		})
	}
}
