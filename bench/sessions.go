package main

import (
	"context"
	"slices"

	old "github.com/galeone/tensorflow/tensorflow/go"

	"github.com/tensorbridge/tensorbridge/tf"
)

// These graphs compute y as the models of the same names do.
var sketches = map[string]func(g tfgoGraph, x []old.Output){
	"affine": func(g tfgoGraph, x []old.Output) {
		g.op("y", "AddV2", nil, g.op("ax", "Mul", nil, x[0], g.constant("a", float32(0.5))), g.constant("b", float32(2)))
	},
	"wide": func(g tfgoGraph, x []old.Output) {
		weights := g.constant("w", slices.Collect(slices.Chunk(floats(len(x)), 1)))
		g.op("y", "MatMul", nil, g.op("stack", "Pack", attrs{"axis": int64(1)}, old.OutputList(x)), weights)
	},
	"pool": func(g tfgoGraph, x []old.Output) {
		g.op("y", "Sum", nil, x[0], g.constant("axes", []int32{1, 2, 3}))
	},
	"text": func(g tfgoGraph, x []old.Output) {
		g.op("y", "StringToHashBucketFast", attrs{"num_buckets": int64(1000)}, x[0])
	},
}

type sessionStyle func(*tf.Session, []input) func(context.Context, *answer)

func runByName(session *tf.Session, inputs []input) func(context.Context, *answer) {
	return func(ctx context.Context, a *answer) {
		read(a, must(session.Run(ctx, feeds(inputs), []string{"y"}))["y"])
	}
}

func runPrepared(session *tf.Session, inputs []input) func(context.Context, *answer) {
	var names []string
	for _, in := range inputs {
		names = append(names, in.name)
	}
	return byName(must(session.Prepare(names, []string{"y"}, nil)), inputs)
}

func (w workload) inSession(how sessionStyle, ratio float64) row {
	return newRow(w.name, func(s *fixture) []contender {
		g, p := newSketch(), graphPlan(w.inputs(), "y")
		var x []old.Output
		for _, in := range p.inputs {
			x = append(x, g.placeholder(in.name, old.DataType(in.floor.DType)))
		}
		sketches[w.model](g, x)
		session := opened(s, must(tf.NewSession(must(tf.ImportGraph(g.graphDef())))))
		tfgos := bothTfgos(func(options *old.SessionOptions) func(*answer) {
			return g.inTfgo(opened(s, must(old.NewSession(g.graph, options))), p)
		})
		return slices.Concat(ourCalls(how(session, p.inputs)), tfgos, p.floors(s, copies{}, g.inC))
	}, overTfgo(ratio)...)
}

func sessionRows() []row {
	both := func(w workload, ratio float64) []row {
		return []row{w.called("Run").inSession(runByName, ratio), w.called("prepared").inSession(runPrepared, ratio)}
	}
	return slices.Concat(both(tiny(), 6), both(ofFeatures(1), 3.5), both(pool(1), 4), both(ofStrings(10_000), 6))
}
