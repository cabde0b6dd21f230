package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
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
	flag.IntVar(&s.calls, "calls", 1_000_000, "calls with fresh inputs; the other phases of calls make a tenth as many")
	flag.IntVar(&s.cycles, "cycles", 500, "loads and closes, and as many reloads")
	flag.Float64Var(&s.tolerance, "tolerance", 8, "`MiB` that a phase may grow by, from its middle to its end")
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
		growth := growthOf(resident)
		fmt.Fprintf(report, "%-9s %7d steps in %3.0f s; MiB after each tenth %.0f; growth %+.1f\n",
			p.name, p.steps, time.Since(start).Seconds(), resident, growth)
		tolerance := s.tolerance
		if p.leavesOpen {
			tolerance += collectorSlack
		}
		if growth > tolerance {
			failures = append(failures, fmt.Errorf("%s: resident memory grew by %.1f MiB", p.name, growth))
		}
		if left := tf.ReadStats(); !p.leavesOpen && left != (tf.Stats{}) {
			failures = append(failures, fmt.Errorf("%s: left %+v in TensorFlow", p.name, left))
		}
	}
	return errors.Join(failures...)
}

const (
	samples    = 10
	growthSpan = 4 // in samples
	// collectorSlack is in MiB. Forgotten tensors wait for a collection, and
	// TensorFlow's allocator keeps the most that one of those has ever left waiting.
	collectorSlack = 24
)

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
