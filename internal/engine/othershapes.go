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
	if !c.flags.OtherShapes || layout.Len == 0 || len(layout.Shape) > maxOtherRank || c.inputs[i].CouldBroadcast(c.In) {
		return false
	}
	r := c.route
	r.findElementwise.Do(func() { r.elementwise = c.engine.elementwiseFeeds(r) })
	return r.elementwise != nil && r.elementwise[c.inputs[i].slot]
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
