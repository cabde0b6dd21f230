package main

import (
	"bytes"
	"runtime"
	"sync"
	"time"
)

// copying is the floor of a job that must move this many bytes: on one core or on
// all, whichever is faster. Each core gets a megabyte or more, and none waits for another.
func copying(size int) contender {
	const piece = 1 << 20
	from, to := bytes.Repeat([]byte{1}, size), make([]byte, size)
	on := func(cores, n int) time.Duration {
		copyShare := func(core int) {
			start, end := core*size/cores, (core+1)*size/cores
			for range n {
				for at := start; at < end; at += piece {
					copy(to[at:], from[at:min(at+piece, end)])
				}
			}
		}
		var others sync.WaitGroup
		return timeOf(func() {
			for core := 1; core < cores; core++ {
				others.Go(func() { copyShare(core) })
			}
			copyShare(0)
			others.Wait()
		})
	}
	return contender{name: copyFloor, batch: func(n int) time.Duration {
		if cores := min(runtime.GOMAXPROCS(0), size/piece); cores > 1 {
			return min(on(1, n), on(cores, n))
		}
		return on(1, n)
	}}
}

// cloning shows what Go charges for a new slice of a result's size, collections included.
func cloning(size int) contender {
	from := bytes.Repeat([]byte{1}, size)
	return baseline("bytes.Clone", func() { runtime.KeepAlive(bytes.Clone(from)) })
}
