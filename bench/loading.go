package main

import (
	"time"

	"github.com/tensorbridge/tensorbridge/bench/internal/floor"
)

// cLoader is a peer and no floor, since tensorbridge loads a model without it.
const cLoader = "TensorFlow's C loader"

func loadingRows() (rows []row) {
	for _, w := range []workload{
		tiny(), generated(ofFloats("mobilenet", 1, 224, 224, 3)), generated(ofFloats("embedding", 4)).called("256 MiB"),
	} {
		rows = append(rows, newRow(w.name, func(s *fixture) []contender {
			p, dir := w.plan(s), w.dir(s)
			return []contender{
				cold(s, ours, func(s *fixture, a *answer) { byName(w.load(s), p.inputs)(background, a) }),
				cold(s, tfgo, func(s *fixture, a *answer) {
					s.later(settle)
					p.tfgoModel(dir, nil)(a)
				}),
				cold(s, cLoader, func(s *fixture, a *answer) {
					inC(cLoader, p.prepare(opened(s, floor.LoadModel(dir, nil)))).answer(a)
				}),
			}
		}, kernelBound))
	}
	return rows
}

// cold gives each job a fixture of its own, and does not time closing it.
func cold(s *fixture, name string, job func(*fixture, *answer)) contender {
	once := func(a *answer) time.Duration {
		own := &fixture{repo: s.repo}
		defer own.close()
		return timeOf(func() { job(own, a) })
	}
	return contender{name: name, answer: func(a *answer) { once(a) }, batch: func(n int) (total time.Duration) {
		for range n {
			total += once(nil)
		}
		return total
	}}
}
