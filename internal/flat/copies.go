package flat

import (
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/storage"
)

// Waking a core takes as long as copying a few pieces. So a sender never waits for
// a helper to start, and helpers stay awake for a moment, for a stream's next message.
const (
	linger     = 200 * time.Microsecond
	maxHelpers = 7 // more only queue for the memory bus
)

var (
	newest  atomic.Pointer[copyJob] // nil once it is finished
	helpers atomic.Int32
)

// Copies gathers large payloads, to copy them on several cores.
type Copies struct {
	pieces []piece
	from   []*storage.Array
	bytes  int
}

type piece struct{ dst, src []byte }

// Add has Finish copy the payload of an acquired Array to dst, and release it.
func (c *Copies) Add(dst, payload []byte, from *storage.Array) {
	for src := range slices.Chunk(payload, storage.MinCopyPart) {
		c.pieces, dst = append(c.pieces, piece{dst, src}), dst[len(src):]
	}
	c.from, c.bytes = append(c.from, from), c.bytes+len(payload)
}

// Finish makes the copies.
func (c *Copies) Finish() {
	if c.bytes == 0 {
		return
	}
	job := &copyJob{pieces: c.pieces, done: make(chan struct{})}
	if want := min(c.bytes/storage.MinCopyPart-1, runtime.GOMAXPROCS(0)-1, maxHelpers); want > 0 {
		newest.Store(job)
		defer newest.CompareAndSwap(job, nil)
		for int(helpers.Load()) < want {
			helpers.Add(1)
			go help()
		}
	}
	// The sender works from the front and helpers from the back, so that each core
	// finds in its cache what it copied last time.
	for i := 0; job.claim(); i++ {
		job.copy(i)
	}
	if !briefly(func() bool { return int(job.copied.Load()) == len(job.pieces) }) {
		<-job.done
	}
	for _, a := range c.from {
		a.Release()
	}
}

type copyJob struct {
	pieces                    []piece
	claimed, fromBack, copied atomic.Int64
	done                      chan struct{}
}

// claim reports whether there is a piece left for the caller.
func (j *copyJob) claim() bool {
	n := int64(len(j.pieces))
	return j.claimed.Load() < n && j.claimed.Add(1) <= n
}

func (j *copyJob) copy(i int) {
	copy(j.pieces[i].dst, j.pieces[i].src)
	if int(j.copied.Add(1)) == len(j.pieces) {
		close(j.done)
	}
}

func help() {
	defer helpers.Add(-1)
	var job *copyJob
	for briefly(func() bool { job = newest.Load(); return job != nil && job.claim() }) {
		job.copy(len(job.pieces) - int(job.fromBack.Add(1)))
	}
}

// briefly reports whether done comes true within linger.
func briefly(done func() bool) bool {
	for start := time.Now(); !done(); {
		if time.Since(start) > linger {
			return false
		}
	}
	return true
}
