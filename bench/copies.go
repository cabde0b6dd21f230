package main

import (
	"bytes"
	"runtime"
	"sync"
	"time"
)

// copying is the floor of a job that must move this many bytes.
func copying(size int) contender { return copyOnAllCores(size, 1) }

// copyOnAllCores gives each core a share of a megabyte or more, and none waits for
// another. It writes to so many places in turn.
func copyOnAllCores(size, places int) contender {
	const piece = 1 << 20
	from, to := bytes.Repeat([]byte{1}, size), make([]byte, places*size)
	cores := max(1, min(runtime.GOMAXPROCS(0), size/piece))
	copyShare := func(core, n int) {
		start, end := core*size/cores, (core+1)*size/cores
		for i := range n {
			for at := start; at < end; at += piece {
				copy(to[i%places*size+at:], from[at:min(at+piece, end)])
			}
		}
	}
	return contender{name: copyFloor, batch: func(n int) time.Duration {
		var others sync.WaitGroup
		return timeOf(func() {
			for core := 1; core < cores; core++ {
				others.Go(func() { copyShare(core, n) })
			}
			copyShare(0, n)
			others.Wait()
		})
	}}
}

// cloning shows what Go charges for a new slice of a result's size, collections included.
func cloning(size int) contender {
	from := bytes.Repeat([]byte{1}, size)
	return baseline("bytes.Clone", func() { runtime.KeepAlive(bytes.Clone(from)) })
}
