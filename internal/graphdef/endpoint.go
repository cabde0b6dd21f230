package graphdef

import (
	"strconv"
	"strings"
)

// Endpoint names one output of a node.
type Endpoint struct {
	Node  string
	Index int
}

// ParseEndpoint reads "node" or "node:1".
func ParseEndpoint(name string) Endpoint {
	if node, suffix, ok := strings.Cut(name, ":"); ok {
		if index, err := strconv.ParseUint(suffix, 10, 31); err == nil {
			return Endpoint{node, int(index)}
		}
	}
	return Endpoint{Node: name}
}

func (e Endpoint) String() string { return e.Node + ":" + strconv.Itoa(e.Index) }

// SplitInputs returns a node's data inputs, and the nodes that it only waits for.
func SplitInputs(inputs []string) (data []Endpoint, controls []string) {
	for _, input := range inputs {
		if control, ok := strings.CutPrefix(input, "^"); ok {
			controls = append(controls, control)
		} else {
			data = append(data, ParseEndpoint(input))
		}
	}
	return data, controls
}
