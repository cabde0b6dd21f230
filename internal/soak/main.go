package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tensorbridge/tensorbridge/tf"
)

type settings struct {
	models        string
	only          string
	calls, cycles int
	tolerance     float64 // MiB
}

func main() {
	var s settings
	flag.StringVar(&s.models, "models", "testdata/models", "the `folder` of test models")
	flag.StringVar(&s.only, "only", "", "run just this `phase`: fresh, failing, cancelled, forgotten, cycles or reloads")
	flag.IntVar(&s.calls, "calls", 1_000_000, "calls with fresh inputs; half as many forget their outputs, and a tenth as many fail or are cancelled")
	flag.IntVar(&s.cycles, "cycles", 500, "loads and closes, and as many reloads")
	flag.Float64Var(&s.tolerance, "tolerance", noise, "`MiB` that a phase may grow by, from its middle to its end")
	flag.Parse()
	if err := soak(s, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(1)
	}
}

func soak(s settings, report io.Writer) error {
	chosen := slices.DeleteFunc(phases(s), func(p phase) bool { return s.only != "" && p.name != s.only })
	if len(chosen) == 0 {
		return fmt.Errorf("there is no phase %q", s.only)
	}
	var failures []error
	for _, p := range chosen {
		start := time.Now()
		resident, err := p.measure(s.models, residentMiB)
		if err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
		growth, allowance := growthOf(resident), s.tolerance
		if p.leavesOpen {
			allowance += collectorSlack
			collectForgotten()
		}
		fmt.Fprintf(report, "%-9s %7d steps in %3.0f s; MiB after each tenth %.0f; growth %+.1f of %g allowed, which is %.0f bytes a step\n",
			p.name, p.steps, time.Since(start).Seconds(), resident, growth, allowance, p.bytesPerStep(allowance))
		if growth > allowance {
			failures = append(failures, fmt.Errorf("%s: resident memory grew by %.1f MiB", p.name, growth))
		}
		if left := tf.ReadStats(); left != (tf.Stats{}) {
			failures = append(failures, fmt.Errorf("%s: left %+v in TensorFlow", p.name, left))
		}
	}
	return errors.Join(failures...)
}

const (
	samples    = 10
	growthSpan = 4 // in samples
	// noise is in MiB. Go lets even a small heap gather 4 MiB of garbage, and may not
	// yet have returned as much again, so level memory can differ by this between samples.
	noise = 8
	// collectorSlack is in MiB. Callers go on forgetting tensors while a collection runs,
	// and TensorFlow's allocator keeps the most that ever waited. So memory takes a step
	// whenever a collection is slower than any before.
	collectorSlack = 24
)

// bytesPerStep is the leak that would make the phase grow by so many MiB.
func (p phase) bytesPerStep(mib float64) float64 {
	return mib * (1 << 20) * samples / float64(p.steps*growthSpan)
}

// collectForgotten gives the collector some seconds to free every forgotten tensor.
// It comes after the last sample, so that no slack can hide one that is never freed.
func collectForgotten() {
	for start := time.Now(); tf.ReadStats() != (tf.Stats{}) && time.Since(start) < 10*time.Second; time.Sleep(10 * time.Millisecond) {
		runtime.GC()
	}
}

// growthOf compares the least of the last three samples with the least of three
// that are growthSpan earlier. A leak raises those minimums, and garbage does not.
func growthOf(resident []float64) float64 {
	const last = samples - 3
	return slices.Min(resident[last:]) - slices.Min(resident[last-growthSpan:][:3])
}

// measure runs the phase, and returns what readMiB gave after each tenth of it.
func (p phase) measure(folder string, readMiB func() (float64, error)) (resident []float64, err error) {
	models := &models{folder: folder}
	defer func() { err = errors.Join(err, models.close()) }()
	step := p.start(models)
	if models.err != nil {
		return nil, models.err
	}
	for tenth := range samples {
		if err := inParallel(p.callers, p.steps*tenth/samples, p.steps*(tenth+1)/samples, step); err != nil {
			return nil, err
		}
		mib, err := readMiB()
		if err != nil {
			return nil, err
		}
		resident = append(resident, mib)
	}
	return resident, nil
}

func inParallel(callers, from, to int, step func(int) error) error {
	var next atomic.Int64
	next.Store(int64(from))
	failures := make([]error, callers)
	var running sync.WaitGroup
	for caller := range callers {
		running.Go(func() {
			for i := int(next.Add(1) - 1); i < to && failures[caller] == nil; i = int(next.Add(1) - 1) {
				failures[caller] = step(i)
			}
		})
	}
	running.Wait()
	return errors.Join(failures...)
}

func residentMiB() (float64, error) {
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return 0, err
	}
	var size, pages int
	_, err = fmt.Sscan(string(statm), &size, &pages)
	return float64(pages*os.Getpagesize()) / (1 << 20), err
}
