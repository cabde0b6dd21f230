package build

import (
	"fmt"
	"slices"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/lists"
)

// Gradients returns the derivative of the sum of y by each of xs.
func (b *Builder) Gradients(y Output, xs ...Output) []Output {
	var gradients []Output
	failed := b.try("Gradients", func() (_ Output, err error) {
		gradients, err = b.gradients(y, xs)
		return Output{}, err
	})
	if gradients == nil {
		return slices.Repeat([]Output{failed}, len(xs))
	}
	return gradients
}

func (b *Builder) gradients(y Output, xs []Output) ([]Output, error) {
	d := b.draft
	for _, o := range append([]Output{y}, xs...) {
		if err := d.checkTensors(o); err != nil {
			return nil, err
		}
		if dt := o.dtype(); !isFloat(dt) && !isComplex(dt) {
			return nil, fmt.Errorf("%q is %s, which has no gradient", o.Name(), dt)
		}
	}
	if d.comesFromExit(y.node.name, map[string]bool{}) { // TensorFlow would crash
		return nil, fmt.Errorf("%q depends on an Exit op, which has no gradient", y.Name())
	}
	if len(xs) == 0 {
		return nil, nil
	}
	// TensorFlow answers only once for a tensor that is asked for twice.
	sources := d.nativeOutputs(lists.Map(xs, Output.asHandle)...)
	var distinct []cbridge.Output
	positions := map[cbridge.Output]int{}
	for _, source := range sources {
		if _, seen := positions[source]; !seen {
			positions[source] = len(distinct)
			distinct = append(distinct, source)
		}
	}
	scope, err := b.Named("").claimName("gradients")
	if err != nil {
		return nil, err
	}
	// TensorFlow's own starting value could not be differentiated a second time.
	ones, err := b.under(scope).op("OnesLike", nil, y)
	if err != nil {
		return nil, err
	}
	dy, err := b.under(scope).op("StopGradient", nil, ones)
	if err != nil {
		return nil, err
	}
	start := d.nativeOutputs(y, dy)
	found, err := d.graph.Native.AddGradients(scope+"/backward", start[0], start[1], distinct)
	if err != nil {
		return nil, err
	}
	gradients := make([]Output, len(xs))
	for i, x := range xs {
		at := found[positions[sources[i]]]
		if at.Operation == (cbridge.Operation{}) {
			return nil, fmt.Errorf("no gradient flows from %q to %q", y.Name(), x.Name())
		}
		gradient, err := d.outputOf(graphdef.Endpoint{Node: at.Operation.Name(), Index: int(at.Index)})
		if err != nil {
			return nil, err
		}
		// An Identity gives each result a name, a device and control inputs of the user's choosing.
		if gradients[i], err = b.under(scope+"/result").op("Identity", nil, gradient); err != nil {
			return nil, err
		}
	}
	return gradients, nil
}

// comesFromExit follows data alone, as gradients do.
func (d *draft) comesFromExit(name string, seen map[string]bool) bool {
	if seen[name] {
		return false
	}
	seen[name] = true
	node, _ := d.graph.Index.Node(name)
	return node.Op == "Exit" || node.Op == "RefExit" ||
		slices.ContainsFunc(node.Inputs, func(in graphdef.Endpoint) bool { return d.comesFromExit(in.Node, seen) })
}
