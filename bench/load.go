package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A server is one way to answer requests. Each number stands for a request, the same for every server.
type server struct {
	name  string
	serve func(ctx context.Context, request int) error
	// joined is set for a floor: each request stands for so many callers', joined beforehand.
	// Only a closed loop can use it.
	joined int
}

// A traffic sends requests to a server for about some time. Equal rounds send equal requests.
type traffic func(s server, round int, spell time.Duration) served

// served holds the latencies of the requests that were answered in time.
type served struct {
	latencies []time.Duration
	elapsed   time.Duration
}

func (s served) rate() float64 { return float64(len(s.latencies)) / s.elapsed.Seconds() }

func (s served) String() string {
	if len(s.latencies) == 0 {
		return "0 | | "
	}
	at := func(q float64) string { return duration(float64(quantile(s.latencies, q))) }
	return fmt.Sprintf("%.0f | %s | %s", s.rate(), at(0.5), at(0.99))
}

// closedLoop has each of some callers send its next request as soon as the last is answered.
func closedLoop(callers int) traffic {
	return func(s server, round int, spell time.Duration) (all served) {
		var next atomic.Int64
		var mu sync.Mutex
		var group sync.WaitGroup
		start := time.Now()
		for range callers / max(s.joined, 1) {
			group.Go(func() {
				var own []time.Duration
				for sent := time.Since(start); sent < spell || own == nil; { // one at least, so that no rate is zero
					check(s.serve(context.Background(), round*1000+int(next.Add(1))))
					now := time.Since(start)
					own, sent = append(own, now-sent), now
				}
				mu.Lock()
				defer mu.Unlock()
				all.latencies = append(all.latencies, slices.Repeat(own, max(s.joined, 1))...)
			})
		}
		group.Wait()
		all.elapsed = time.Since(start)
		return all
	}
}

// arrivals sends requests at random times, whether or not earlier ones have been answered.
// A latency counts from when the request was due, so a stalled sender hides nothing.
// With a deadline, requests may fail; 0 means none.
func arrivals(perSecond float64, deadline time.Duration) traffic {
	return func(s server, round int, spell time.Duration) (all served) {
		random := rand.New(rand.NewPCG(1, uint64(round)))
		var mu sync.Mutex
		var group sync.WaitGroup
		start := time.Now()
		for due, request := start, round*1000; due.Sub(start) < spell; request++ {
			time.Sleep(time.Until(due))
			sent := due
			group.Go(func() {
				if took, ok := timeRequest(s, request, sent, deadline); ok {
					mu.Lock()
					defer mu.Unlock()
					all.latencies = append(all.latencies, took)
				}
			})
			due = due.Add(time.Duration(random.ExpFloat64() / perSecond * float64(time.Second)))
		}
		group.Wait()
		all.elapsed = max(time.Since(start), spell)
		return all
	}
}

func timeRequest(s server, request int, sent time.Time, deadline time.Duration) (took time.Duration, isInTime bool) {
	if deadline == 0 {
		check(s.serve(context.Background(), request))
		return time.Since(sent), true
	}
	ctx, cancel := context.WithDeadline(context.Background(), sent.Add(deadline))
	defer cancel()
	err := s.serve(ctx, request)
	took = time.Since(sent)
	return took, err == nil && took <= deadline
}

// compete has the servers take turns under the same traffic, and returns what each served over all rounds.
func compete(servers []server, send traffic, rounds int, spell time.Duration) []served {
	totals := make([]served, len(servers))
	for round := range rounds {
		for k := range servers {
			i := (k + round) % len(servers)
			settle()
			one := send(servers[i], round, spell)
			totals[i] = served{append(totals[i].latencies, one.latencies...), totals[i].elapsed + one.elapsed}
		}
	}
	return totals
}
