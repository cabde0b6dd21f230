package sched

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// play makes calls that take the given times, and returns how many went to each mode.
func play(p *Timings, elements, calls int, inlineTime, poolTime time.Duration) (chosen [2]int) {
	for range calls {
		class := p.Class(elements, 0)
		v := class.Choose()
		chosen[v]++
		if took := [2]time.Duration{Inline: inlineTime, Pooled: poolTime}[v]; p.Record(class, took) {
			class.RecordMode(v, took)
		}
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

func TestOnlyLongAndUntimedRunsAreWorthLeaving(t *testing.T) {
	var p Timings
	timed := func(bytes int, count uint64, took time.Duration) *SizeClass {
		c := p.Class(bytes, count)
		for range 20 {
			p.Record(c, took)
		}
		return c
	}
	short := timed(1000, 1, 50*time.Microsecond)
	assert.False(t, short.WorthLeaving(1000))
	assert.True(t, p.Class(4000, 1).WorthLeaving(4000), "a larger input")
	assert.True(t, p.Class(1000, 500).WorthLeaving(1000), "a larger count")
	assert.True(t, timed(600_000, 0, 60*time.Millisecond).WorthLeaving(600_000))
	assert.False(t, timed(200<<20, 0, 3*time.Millisecond).WorthLeaving(200<<20), "copying takes longer than the run")

	p.Record(short, time.Second)
	assert.True(t, short.WorthLeaving(1000))
	assert.False(t, timed(1000, 1, 50*time.Microsecond).WorthLeaving(1000))
}
