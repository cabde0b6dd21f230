package main

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

const callers = 64

func crowdRows() (rows []row) {
	for _, w := range []workload{tiny(), ofFeatures(1), pool(1)} {
		rows = append(rows, newRow(w.name, func(s *fixture) (crowds []contender) {
			p := w.plan(s)
			for _, c := range append(ourCalls(byName(w.load(s), p.inputs)), p.tfgoModels(w.dir(s))...) {
				crowds = append(crowds, crowd(c))
			}
			return crowds
		}, times(2, tfgo)))
	}
	return rows
}

// crowd shares a contender's jobs among many goroutines, and notes how long each took.
func crowd(c contender) contender {
	var latencies []time.Duration
	c.turns = 3 // so that each caller makes several calls
	c.batch = func(n int) time.Duration {
		took := make([]time.Duration, n)
		defer func() { latencies = append(latencies, took...) }()
		var next atomic.Int64
		var group sync.WaitGroup
		return timeOf(func() {
			for range callers {
				group.Go(func() {
					for i := int(next.Add(1)); i <= n; i = int(next.Add(1)) {
						took[i-1] = timeOf(func() { c.answer(nil) })
					}
				})
			}
			group.Wait()
		})
	}
	c.note = func() string {
		return fmt.Sprintf("p50 %s, p99 %s", duration(float64(quantile(latencies, 0.5))), duration(float64(quantile(latencies, 0.99))))
	}
	return c
}
