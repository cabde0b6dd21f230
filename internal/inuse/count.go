package inuse

import "sync/atomic"

const closedBit = 1 << 62

// Count counts users. It is safe for concurrent use.
type Count struct {
	state atomic.Int64 // the users, plus closedBit
	last  func()
}

// New returns an open Count. last runs when the Count is closed and has no
// users, on the goroutine that made it so.
func New(last func()) *Count { return &Count{last: last} }

// Enter adds a user, unless the Count is closed.
func (c *Count) Enter() bool {
	for {
		n := c.state.Load()
		if n&closedBit != 0 {
			return false
		}
		if c.state.CompareAndSwap(n, n+1) {
			return true
		}
	}
}

// Hold adds a user on behalf of one who has not left, so it works after Close.
func (c *Count) Hold() { c.state.Add(1) }

// Leave undoes one Enter or Hold.
func (c *Count) Leave() {
	if c.state.Add(-1) == closedBit {
		c.last()
	}
}

// Close refuses new users. It reports whether the Count was open.
func (c *Count) Close() bool {
	before := c.state.Or(closedBit)
	if before == 0 {
		c.last()
	}
	return before&closedBit == 0
}

// Reopen undoes Close, for a Count whose last frees nothing.
func (c *Count) Reopen() { c.state.And(^closedBit) }

// Closed reports whether new users are refused.
func (c *Count) Closed() bool { return c.state.Load()&closedBit != 0 }

// Users returns how many have not left.
func (c *Count) Users() int64 { return c.state.Load() &^ closedBit }
