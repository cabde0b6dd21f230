package kernels

import (
	"github.com/tensorbridge/tensorbridge/internal/optimize/ir"
)

// Kernel is one way to run heavy ops.
type Kernel struct {
	Name string
	// CompilesEachShape is set if it generates code for each shape, and keeps it.
	CompilesEachShape bool
	// lower returns a value's equal in TensorFlow's ops, or none if it cannot.
	lower func(*ir.Graph, ir.Value) ir.Value
}

// Portable uses only ops that every TensorFlow has, on every device.
// TensorFlow runs them on Eigen or, where it is on, on oneDNN.
var Portable = &Kernel{Name: "TensorFlow", lower: lowerPortably}

// Others lists the kernels that are faster for some ops, sizes and CPUs.
var Others = []*Kernel{{Name: "oneDNN", CompilesEachShape: true, lower: lowerToOneDNN}, {Name: "Eigen", lower: lowerToEigen}}

var none ir.Value

// Lower returns a copy of g with no fused op. choose gives the kernel for a node's
// ID; one that cannot run it leaves it to Portable. It also returns the kernel of
// each node that did not go to Portable.
func Lower(g *ir.Graph, choose func(id int) *Kernel) (*ir.Graph, map[int]*Kernel) {
	g, used, original := g.Clone(), map[int]*Kernel{}, map[int]bool{}
	for _, n := range g.Nodes() {
		n.Origin, original[n.ID] = n.ID, true
	}
	g.Rewrite(func(v ir.Value) ir.Value {
		if !original[v.ID] {
			return none
		}
		if kernel := choose(v.ID); kernel != nil && kernel != Portable {
			if lowered := kernel.lower(g, v); lowered != none {
				used[v.ID] = kernel
				return lowered
			}
		}
		return lowerPortably(g, v)
	})
	return g, used
}
