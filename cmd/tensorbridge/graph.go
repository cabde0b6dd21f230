package main

import (
	"strings"

	"github.com/tensorbridge/tensorbridge/tf"
)

type graphReport struct {
	Format     string            `json:"format"`
	Operations []operationReport `json:"operations"`
}

type operationReport struct {
	Name    text         `json:"name"`
	Type    text         `json:"type"`
	Device  text         `json:"device,omitempty"`
	Inputs  []text       `json:"inputs"` // as in a GraphDef, ^ marks a control input
	Outputs []specReport `json:"outputs"`
}

func describeGraph(graphDef []byte, opLibraries []string) (*graphReport, error) {
	if err := openLibrary(); err != nil {
		return nil, err
	}
	for _, path := range opLibraries {
		if err := tf.LoadOpLibrary(path); err != nil {
			return nil, err
		}
	}
	graph, err := tf.ImportGraph(graphDef)
	if err != nil {
		return nil, err
	}
	r := &graphReport{Format: "graph_def"}
	for _, op := range graph.Operations() {
		inputs := []text{}
		for _, name := range op.Inputs {
			inputs = append(inputs, text(name))
		}
		for _, name := range op.ControlInputs {
			inputs = append(inputs, text("^"+name))
		}
		r.Operations = append(r.Operations,
			operationReport{text(op.Name), text(op.Type), text(op.Device), inputs, describeSpecs(op.Outputs)})
	}
	return r, nil
}

func (r *graphReport) table() table {
	t := table{{"NAME", "OP", "OUTPUTS", "INPUTS"}}
	for _, op := range r.Operations {
		var outputs, inputs []string
		for _, spec := range op.Outputs {
			outputs = append(outputs, spec.DType+spec.shape())
		}
		for _, name := range op.Inputs {
			inputs = append(inputs, string(name))
		}
		t.add(string(op.Name), string(op.Type), strings.Join(outputs, " "), strings.Join(inputs, " "))
	}
	return t
}
