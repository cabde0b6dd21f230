package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// A group is one table.
type group struct {
	key, title string
	rows       []row
}

// A row is one job, done by several contenders.
type row struct {
	name       string
	contenders func(*fixture) []contender // ours is the first
	goals      []goal
}

func newRow(name string, contenders func(*fixture) []contender, goals ...goal) row {
	return row{name: name, contenders: contenders, goals: goals}
}

// shrink divides the large sizes, so that a test can run every row quickly.
var shrink = 1

func big[T int | int64](n T) T { return max(1, n/T(shrink)) }

// The names of contenders are the headings of the tables.
const (
	ours       = "tensorbridge"
	tfgo       = "tfgo"
	tfgoInline = "tfgo inline"
	python     = "Python"
	cFloor     = "C floor"
	scaled     = "scaled from a smaller map"
	copyFloor  = "copy"
)

func isFloor(name string) bool {
	return name == cFloor || name == copyFloor || name == scaled || name == decodeFloor
}

// A contender is one way to do a row's job. Of those that share a name, the
// fastest counts.
type contender struct {
	name   string
	batch  func(n int) time.Duration // does the job n times
	answer func(*answer)             // does it once; nil if there is no result to compare
	note   func() string             // optional, shown beside the time
	turns  int                       // optional: how many turns to take at a time
	spins  bool                      // its threads stay busy long after a job
}

// inGo makes a contender of a job, which is given a nil answer while it is timed.
func inGo(name string, job func(*answer)) contender {
	return contender{name: name, answer: job, batch: func(n int) time.Duration {
		return timeOf(func() {
			for range n {
				job(nil)
			}
		})
	}}
}

// baseline makes a contender of a job that has no result to compare.
func baseline(name string, job func()) contender {
	return inGo(name, func(*answer) { job() }).checkedBy(nil)
}

// checkedBy gives a contender another way to show its answer.
func (c contender) checkedBy(answer func(*answer)) contender {
	c.answer = answer
	return c
}

func timeOf(job func()) time.Duration {
	start := time.Now()
	job()
	return time.Since(start)
}

// A fixture holds what one row has opened. Rows panic when anything fails.
type fixture struct {
	repo     string
	cleanups []func()
}

func (s *fixture) path(parts ...string) string {
	return filepath.Join(s.repo, filepath.Join(parts...))
}

// scratch names a file in a new temporary folder.
func (s *fixture) scratch(name string) string {
	dir := must(os.MkdirTemp("", "tensorbridge-bench"))
	s.later(func() { check(os.RemoveAll(dir)) })
	return filepath.Join(dir, name)
}

func (s *fixture) later(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }

func (s *fixture) close() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}

// opened closes c when the row is over.
func opened[T io.Closer](s *fixture, c T) T {
	s.later(func() { check(c.Close()) })
	return c
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// A goal is a target that a row meets or misses.
type goal struct {
	text string
	met  func(result) bool
}

// times asks for at least ratio times a peer's speed.
func times(ratio float64, peer string) goal {
	return goal{fmt.Sprintf("%g× %s", ratio, peer), func(r result) bool { return r.speedup(peer) >= ratio }}
}

// within asks for at most ratio times another's time, plus some microseconds.
func within(ratio, micros float64, other string) goal {
	text := fmt.Sprintf("within %g× %s", ratio, other)
	if micros > 0 {
		text += fmt.Sprintf(" + %g µs", micros)
	}
	return goal{text, func(r result) bool { return r.figures[0].nanos <= ratio*r.nanos(other)+1000*micros }}
}
