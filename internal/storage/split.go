package storage

import (
	"runtime"
	"sync"
	"sync/atomic"
)

const (
	maxWorkers = 8 // more only queue for the memory bus
	// partsPerWorker lets those that start early take over from one that is late.
	partsPerWorker = 4
)

// Split calls do on ranges that cover [0, n), side by side if each core can have
// at least minShare. Waking a core can take as long as the whole job, so the caller
// does any part that no helper has started.
func Split(n, minShare int, do func(from, to int)) {
	if n < 2*minShare {
		do(0, n)
		return
	}
	workers := min(runtime.GOMAXPROCS(0), n/minShare, maxWorkers)
	size := (n-1)/(workers*partsPerWorker) + 1
	parts := int64((n-1)/size + 1)
	var claimed, fromBack atomic.Int64
	var unfinished sync.WaitGroup
	unfinished.Add(int(parts))
	run := func(part int64) {
		defer unfinished.Done()
		from := int(part) * size
		do(from, min(from+size, n))
	}
	// The caller works from the front and helpers from the back, so that a core
	// finds in its cache what it had last time.
	help := func() {
		for claimed.Add(1) <= parts {
			run(parts - fromBack.Add(1))
		}
	}
	// Start one spare helper, because other cores are slow to steal the newest goroutine.
	for i := 0; workers > 1 && i < workers; i++ {
		go help()
	}
	for part := int64(0); claimed.Add(1) <= parts; part++ {
		run(part)
	}
	unfinished.Wait()
}
