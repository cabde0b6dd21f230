package main

import (
	"fmt"

	old "github.com/galeone/tensorflow/tensorflow/go"

	"github.com/tensorbridge/tensorbridge/tf"
)

// variableRow reads or writes a variable of a GraphContext. The peers run the
// ReadVariableOp or AssignVariableOp that their graph has for the purpose.
func variableRow(verb string, n int) row {
	return newRow(fmt.Sprintf("%s a variable of %s floats", verb, count(n)), func(s *fixture) (contenders []contender) {
		g, x := newSketch(), newInput("x", floats(n), int64(n))
		handle := g.op("v", "VarHandleOp", attrs{"dtype": old.Float, "shape": old.MakeShape(int64(n)), "shared_name": "weights"})
		g.op("read", "ReadVariableOp", attrs{"dtype": old.Float}, handle)
		g.op("write", "AssignVariableOp", nil, handle, g.placeholder("x", old.Float))
		reading, writing := graphPlan(nil, "read"), graphPlan([]input{x})
		writing.targets = []string{"write"}

		add := func(reader, writer contender) {
			writer.batch(1)
			if verb == "write" {
				reader = writer.checkedBy(reader.answer)
			}
			contenders = append(contenders, reader)
		}
		shared := opened(s, must(tf.NewGraphContext()))
		must(shared.Add("graph", must(tf.ImportGraph(g.graphDef()))))
		add(inGo(ours, func(a *answer) { read(a, must(shared.Variable(background, "weights"))) }),
			baseline(ours, func() { check(shared.SetVariable(background, "weights", x.ours())) }))
		for i, config := range [][]byte{nil, inlineConfig} {
			name := []string{tfgo, tfgoInline}[i]
			session := opened(s, must(old.NewSession(g.graph, &old.SessionOptions{Config: config})))
			add(inGo(name, g.inTfgo(session, reading)), inGo(name, g.inTfgo(session, writing)))
			bare := opened(s, g.inC(config))
			writing.prepare(bare).Run(1) // so that there is a value to measure
			add(reading.floor(bare, copies{out: true}), writing.floor(bare, copies{in: true}))
		}
		if verb == "read" {
			contenders = append(contenders, cloning(4*n))
		}
		return contenders
	}, bridgeBound)
}

func variableRows() (rows []row) {
	for _, n := range []int{16, 100_000, big(1 << 22)} {
		rows = append(rows, variableRow("read", n), variableRow("write", n))
	}
	return rows
}
