package storage

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// A watch releases a forgotten Buffer's memory. Only that Buffer points at it,
// so the two become unreachable together. Adding and stopping a cleanup costs
// more than all else in a small message, so a watch keeps its cleanup for life
// and serves one Buffer after another.
type watch struct{ duty *duty }

// duty is what a watch's cleanup has to do.
type duty struct {
	size    int
	release func()
	armed   atomic.Bool // a Buffer has the watch; set after the fields above
}

var idleWatches = sync.Pool{New: func() any {
	w := &watch{new(duty)}
	runtime.AddCleanup(w, (*duty).releaseForgotten, w.duty)
	return w
}}

func startWatch(size int, release func()) *watch {
	w := idleWatches.Get().(*watch)
	w.duty.size, w.duty.release = size, release
	w.duty.armed.Store(true)
	foreign.add(size)
	return w
}

func (w *watch) stop() {
	foreign.remove(w.duty.size)
	w.duty.release = nil
	w.duty.armed.Store(false)
	idleWatches.Put(w)
}

var forgottenBuffers atomic.Int64

// Forgotten returns how many Buffers have been released by their cleanup.
func Forgotten() int64 { return forgottenBuffers.Load() }

func (d *duty) releaseForgotten() {
	if d.armed.Load() {
		forgottenBuffers.Add(1)
		foreign.removeForgotten(d.size)
		logPanic(runRelease(d.release))
	}
}
