package tf

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// pace plays calls that take the given times, and returns how many went to each venue.
func pace(p *pacer, elements, calls int, inlineTime, poolTime time.Duration) (chosen [2]int) {
	for range calls {
		class := p.class(elements)
		v := class.choose()
		chosen[v]++
		p.record(class, v, [2]time.Duration{inline: inlineTime, pooled: poolTime}[v])
	}
	return chosen
}

func TestPacerPicksTheFasterVenueForEachSize(t *testing.T) {
	var p pacer
	assert.LessOrEqual(t, pace(&p, 10, 1000, 3*time.Microsecond, 25*time.Microsecond)[pooled], 2)
	assert.LessOrEqual(t, pace(&p, 100_000, 1000, 25*time.Millisecond, 13*time.Millisecond)[inline], 10)
	assert.Zero(t, pace(&p, 10, 1000, 3*time.Microsecond, 25*time.Microsecond)[pooled])
}

func TestPacerPoolsALongRunForASmallGain(t *testing.T) {
	var p pacer
	assert.Less(t, pace(&p, 1, 1000, 10400*time.Microsecond, 10*time.Millisecond)[inline], 50)
}

func TestPacerFollowsAChangeOfCost(t *testing.T) {
	var p pacer
	pace(&p, 1, 5000, 50*time.Microsecond, 75*time.Microsecond)
	pace(&p, 1, 20, 200*time.Microsecond, 75*time.Microsecond)
	assert.Less(t, pace(&p, 1, 1000, 50*time.Microsecond, 75*time.Microsecond)[pooled], 60)
	assert.Less(t, pace(&p, 1, 1000, 25*time.Millisecond, 13*time.Millisecond)[inline], 150)
}
