package main

import (
	"bytes"
	"runtime"

	old "github.com/galeone/tensorflow/tensorflow/go"

	"github.com/tensorbridge/tensorbridge/bench/internal/floor"
)

// A tfgoGraph is a graph that tfgo builds, and that every contender then runs.
type tfgoGraph struct{ graph *old.Graph }

type attrs = map[string]any

func newSketch() tfgoGraph { return tfgoGraph{old.NewGraph()} }

func (g tfgoGraph) op(name, kind string, attrs attrs, inputs ...old.Input) old.Output {
	return must(g.graph.AddOperation(old.OpSpec{Name: name, Type: kind, Attrs: attrs, Input: inputs})).Output(0)
}

func (g tfgoGraph) placeholder(name string, dtype old.DataType) old.Output {
	return g.op(name, "Placeholder", attrs{"dtype": dtype})
}

func (g tfgoGraph) constant(name string, value any) old.Output {
	t := must(old.NewTensor(value))
	defer runtime.KeepAlive(t)
	return g.op(name, "Const", attrs{"dtype": t.DataType(), "value": t})
}

func (g tfgoGraph) graphDef() []byte {
	defer runtime.KeepAlive(g.graph)
	var graphDef bytes.Buffer
	must(g.graph.WriteTo(&graphDef))
	return graphDef.Bytes()
}

func (g tfgoGraph) inC(config []byte) *floor.Session { return floor.LoadGraph(g.graphDef(), config) }

// graphPlan feeds each input to the node of its name.
func graphPlan(inputs []input, fetches ...string) plan {
	p := plan{inputs: inputs}
	for _, in := range inputs {
		p.feeds = append(p.feeds, endpoint(in.name))
	}
	for _, name := range fetches {
		p.fetches = append(p.fetches, endpoint(name))
	}
	return p
}

// inTfgo runs the plan on a session of tfgo's binding.
func (g tfgoGraph) inTfgo(session *old.Session, p plan) func(*answer) {
	var targets []*old.Operation
	for _, name := range p.targets {
		targets = append(targets, g.graph.Operation(name))
	}
	return p.throughTfgo(
		func(name string, index int) old.Output { return g.graph.Operation(name).Output(index) },
		func(fetches []old.Output, feeds map[old.Output]*old.Tensor) []*old.Tensor {
			return must(session.Run(feeds, fetches, targets))
		})
}
