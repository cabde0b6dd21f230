package storage

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// A watch releases the memory of a Buffer that was never closed. Only that Buffer
// points at it, so the two become unreachable together. Watches are pooled, with
// their cleanups: a new cleanup for each Buffer would add a fifth or more to the
// time to send and receive a small message.
type watch struct{ state *watchState }

// watchState is the argument of a watch's cleanup.
type watchState struct {
	size    int
	release func()
	inUse   atomic.Bool // a Buffer has the watch; set after the fields above
}

var idleWatches = sync.Pool{New: func() any {
	w := &watch{new(watchState)}
	runtime.AddCleanup(w, (*watchState).releaseForgotten, w.state)
	return w
}}

func startWatch(size int, release func()) *watch {
	w := idleWatches.Get().(*watch)
	w.state.size, w.state.release = size, release
	w.state.inUse.Store(true)
	foreign.add(size)
	return w
}

func (w *watch) stop() {
	foreign.remove(w.state.size)
	w.state.release = nil
	w.state.inUse.Store(false)
	idleWatches.Put(w)
}

var forgottenBuffers atomic.Int64

// Forgotten returns how many Buffers have been released by their cleanup.
func Forgotten() int64 { return forgottenBuffers.Load() }

func (s *watchState) releaseForgotten() {
	if s.inUse.Load() {
		forgottenBuffers.Add(1)
		foreign.removeForgotten(s.size)
		logPanic(runRelease(s.release))
	}
}
