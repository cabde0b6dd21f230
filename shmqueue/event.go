package shmqueue

import (
	"sync/atomic"
	"time"
)

// forever is the timeout of a sleep that has none.
const forever time.Duration = -1

// event is a futex to sleep on until the queue changes. Its low bit says that
// somebody may be asleep, and the rest makes each wake-up a new value.
type event struct{ word atomic.Uint32 }

// arm marks the event as having a sleeper, and returns the value to pass to sleep.
// It needs the lock.
func (e *event) arm() uint32 { return e.word.Or(1) | 1 }

func (e *event) armed() bool { return e.word.Load()&1 != 0 }

// sleep returns at once if there has been a wake-up since arm returned ticket.
func (e *event) sleep(ticket uint32, timeout time.Duration) (timedOut bool) {
	return futexWait(&e.word, ticket, timeout)
}

// signal wakes every sleeper, and costs nothing if there is none. Waking only
// one would lose the wake-up if that one died. It needs the lock.
func (e *event) signal() {
	if e.armed() {
		e.word.Add(1)
		futexWake(&e.word)
	}
}

// interrupt wakes every sleeper, to check its condition again. It needs no lock,
// because it leaves the low bit alone.
func (e *event) interrupt() {
	e.word.Add(2)
	futexWake(&e.word)
}
