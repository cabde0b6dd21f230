package engine

import (
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/native"
)

// maxOtherRank is the highest rank that every elementwise kernel handles.
const maxOtherRank = 8

// allowsOtherShape reports whether input i, which is acquired, may run although
// its shape is not the declared one.
func (c *Call) allowsOtherShape(i int) bool {
	layout := native.Layout(c.In[i])
	if !c.flags.OtherShapes || layout.Len == 0 || len(layout.Shape) > maxOtherRank || c.couldBroadcast(i) {
		return false
	}
	r := c.route
	r.findElementwise.Do(func() { r.elementwise = c.engine.elementwiseFeeds(r) })
	return r.elementwise != nil && r.elementwise[c.inputs[i].slot]
}

// couldBroadcast reports whether an elementwise op could make something larger
// than any input, from the inputs and from weights that fit input i's declared shape.
// A column beside a row would give their outer product: a wrong answer, of any size.
func (c *Call) couldBroadcast(i int) bool {
	var sizes []int64 // of the broadcast, from the last axis
	largest := 0.0
	add := func(shape []int64, onlyIfOne bool) {
		elements := 1.0
		for axis := range shape {
			size := max(shape[len(shape)-1-axis], 1)
			if elements *= float64(size); axis == len(sizes) {
				sizes = append(sizes, size)
			} else if sizes[axis] == 1 || !onlyIfOne {
				sizes[axis] = max(sizes[axis], size)
			}
		}
		largest = max(largest, elements)
	}
	for _, t := range c.In {
		add(t.Shape(), false)
	}
	add(c.inputs[i].Shape, true)
	elements := 1.0
	for _, size := range sizes {
		elements *= float64(size)
	}
	return elements > largest
}

// elementwiseFeeds goes by a route's slots, and is nil if the graph cannot be read.
// The index keeps no function's body, so this exports the graph.
func (e *Engine) elementwiseFeeds(r *route) []bool {
	if e.Enter() != nil {
		return nil
	}
	defer e.Leave()
	def, err := e.Graph().Export()
	if err != nil {
		return nil
	}
	return graphdef.ElementwiseFeeds(def, r.needed(e.Graph().Index), r.feeds)
}
