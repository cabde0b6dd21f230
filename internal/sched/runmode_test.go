package sched

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// play makes calls that take the given times, and returns how many went to each mode.
func play(p *Timings, elements, calls int, inlineTime, poolTime time.Duration) (chosen [2]int) {
	for range calls {
		class := p.Class(elements)
		v := class.Choose()
		chosen[v]++
		p.Record(class, v, [2]time.Duration{Inline: inlineTime, Pooled: poolTime}[v])
	}
	return chosen
}

func TestFasterModeIsChosenForEachSize(t *testing.T) {
	var p Timings
	assert.LessOrEqual(t, play(&p, 10, 1000, 3*time.Microsecond, 25*time.Microsecond)[Pooled], 2)
	assert.LessOrEqual(t, play(&p, 100_000, 1000, 25*time.Millisecond, 13*time.Millisecond)[Inline], 10)
	assert.Zero(t, play(&p, 10, 1000, 3*time.Microsecond, 25*time.Microsecond)[Pooled])
}

func TestLongRunIsPooledForASmallGain(t *testing.T) {
	var p Timings
	assert.Less(t, play(&p, 1, 1000, 10400*time.Microsecond, 10*time.Millisecond)[Inline], 50)
}

func TestChoiceFollowsAChangeOfCost(t *testing.T) {
	var p Timings
	play(&p, 1, 5000, 50*time.Microsecond, 75*time.Microsecond)
	play(&p, 1, 20, 200*time.Microsecond, 75*time.Microsecond)
	assert.Less(t, play(&p, 1, 1000, 50*time.Microsecond, 75*time.Microsecond)[Pooled], 60)
	assert.Less(t, play(&p, 1, 1000, 25*time.Millisecond, 13*time.Millisecond)[Inline], 150)
}
