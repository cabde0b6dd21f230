package main

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"runtime/pprof"
	"slices"
	"syscall"
	"time"
)

const (
	// A slow job gets this many in a turn, so that its allocator reaches a
	// steady state, unless they would take longer than longTurn.
	minJobs   = 12
	longTurn  = 100 * time.Millisecond
	minRounds = 3
	// spinDown outlasts the spinning of TensorFlow's idle threads.
	spinDown = time.Millisecond
	// tick is the longest that Linux takes to count a running thread's time.
	tick = 10 * time.Millisecond
)

// A result holds a row's median times, one for each name, ours first.
type result struct {
	row
	figures []figure
}

type figure struct {
	name  string
	nanos float64 // for one job
	note  string
}

func (r result) figure(name string) (figure, bool) {
	i := slices.IndexFunc(r.figures, func(f figure) bool { return f.name == name })
	if i < 0 {
		return figure{nanos: math.NaN()}, false
	}
	return r.figures[i], true
}

func (r result) nanos(name string) float64 {
	f, _ := r.figure(name)
	return f.nanos
}

func (r result) speedup(peer string) float64 { return r.nanos(peer) / r.figures[0].nanos }

// run sets a row up, checks that its contenders agree and hands them to use.
func (r row) run(repo string, use func([]contender)) (err error) {
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case error:
			err = fmt.Errorf("%s: %w", r.name, failure)
		default:
			err = fmt.Errorf("%s: %v", r.name, failure)
		}
	}()
	s := &fixture{repo: repo}
	defer s.close()
	contenders := r.contenders(s)
	check(agree(contenders))
	use(contenders)
	return nil
}

// measure has the contenders take turns, in rounds, for about the given time.
func measure(contenders []contender, budget time.Duration) []figure {
	sizes, samples := make([]int, len(contenders)), make([][]float64, len(contenders))
	for i, c := range contenders {
		settle()
		sizes[i] = warmUp(c)
	}
	for round, start := 0, time.Now(); round < minRounds || time.Since(start) < budget; round++ {
		for k := range contenders {
			i := (k + round) % len(contenders)
			samples[i] = append(samples[i], takeTurn(contenders[i], sizes[i]))
		}
	}
	var figures []figure
	for i, c := range contenders {
		f := figure{name: c.name, nanos: quantile(samples[i], 0.5)}
		if c.note != nil {
			f.note = c.note()
		}
		if same := slices.IndexFunc(figures, func(g figure) bool { return g.name == c.name }); same < 0 {
			figures = append(figures, f)
		} else if f.nanos < figures[same].nanos {
			figures[same] = f
		}
	}
	return figures
}

// warmUp runs c until it knows how many jobs fill a turn.
func warmUp(c contender) int {
	turn := *turn * time.Duration(max(1, c.turns))
	for n := 1; ; n *= 2 {
		if took := c.batch(n); took >= max(turn, longTurn) || (took >= turn && n >= minJobs) {
			each := float64(took) / float64(n)
			return max(1, int(float64(turn)/each), min(minJobs, int(float64(longTurn)/each)))
		}
	}
}

// takeTurn returns the mean nanoseconds of n jobs.
func takeTurn(c contender, n int) (nanos float64) {
	settle()
	if n > 1 {
		c.batch(1 + n/4) // refills the caches and pools that the others emptied
	}
	pprof.Do(context.Background(), pprof.Labels("contender", c.name), func(context.Context) {
		nanos = float64(c.batch(n)) / float64(n)
	})
	if c.spins {
		awaitIdle()
	}
	return nanos
}

// awaitIdle waits, for up to a second, until this process has stopped using the CPU.
func awaitIdle() {
	used := func() time.Duration {
		var usage syscall.Rusage
		check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	for range time.Second / tick {
		before := used()
		time.Sleep(tick)
		if used()-before < tick/4 {
			return
		}
	}
}

// settle clears away the last turn's garbage and lets its threads go to sleep.
func settle() {
	// Finalizers run in no fixed order within a collection, so only the second
	// marker proves that all of the first collection's have finished.
	for range 2 {
		finalized := make(chan struct{})
		runtime.SetFinalizer(new(*int), func(**int) { close(finalized) })
		runtime.GC()
		<-finalized
	}
	time.Sleep(spinDown)
}

func quantile[T float64 | time.Duration](samples []T, q float64) T {
	slices.Sort(samples)
	return samples[int(q*float64(len(samples)))]
}
