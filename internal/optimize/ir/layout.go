package ir

import (
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/lists"
)

// These are the shape rules of the ops that only move elements.

func reshaped(g *Graph, v Value) []Dim {
	dims := slices.Clone(v.In[1].typ().ints)
	if dims == nil && v.In[1].Rank() == 1 && v.In[1].Size(0) >= 0 {
		return append([]Dim{}, slices.Repeat([]Dim{unknown}, int(v.In[1].Size(0)))...)
	}
	free := slices.Index(dims, Known(-1))
	if free < 0 {
		return dims
	}
	dims[free] = Known(1)
	others := Product(dims...)
	if dims[free] = unknown; v.In[0].Rank() >= 0 {
		dims[free], _ = Product(v.In[0].Dims()...).over(others)
	}
	// TensorFlow picks another size only if two of the dimensions are 0.
	if dims[free].Size() < 0 && others.Size() < 0 {
		g.AssumePositive(others)
	}
	return dims
}

func squeezed(_ *Graph, v Value) []Dim {
	axes, dims := lists.Map(v.List("squeeze_dims"), v.In[0].Axis), []Dim{}
	for axis, d := range v.In[0].Dims() {
		switch {
		case len(axes) == 0 && d.Size() < 0:
			return nil
		case len(axes) == 0 && d != Known(1), len(axes) > 0 && !slices.Contains(axes, axis):
			dims = append(dims, d)
		}
	}
	return dims
}

func inserted(dims []Dim, axis int64, d Dim) []Dim {
	if axis < 0 {
		axis += int64(len(dims)) + 1
	}
	return slices.Insert(slices.Clone(dims), int(axis), d)
}

func expanded(_ *Graph, v Value) []Dim {
	if axis, ok := v.In[1].Number(); ok {
		return inserted(v.In[0].Dims(), axis, Known(1))
	}
	return nil
}

func transposed(_ *Graph, v Value) []Dim { return pick(v.In[0].Dims(), v.In[1].Numbers()) }

// common returns the dims of values that must agree on all axes but one, which it adds up.
func (g *Graph) common(values []Value, summed int) []Dim {
	dims := slices.Clone(values[0].Dims())
	for _, other := range values[1:] {
		if other.Rank() != len(dims) {
			return nil
		}
		for axis, d := range other.Dims() {
			if axis == summed {
				dims[axis] = g.sum(dims[axis], d)
			} else {
				dims[axis] = g.equal(dims[axis], d)
			}
		}
	}
	return dims
}

func concatenated(g *Graph, v Value) []Dim {
	if axis, ok := v.In[len(v.In)-1].Number(); ok {
		return g.common(v.In[:len(v.In)-1], v.In[0].Axis(axis))
	}
	return nil
}

func packed(g *Graph, v Value) []Dim {
	if dims := g.common(v.In, -1); dims != nil {
		return inserted(dims, v.Attr["axis"].GetI(), Known(int64(len(v.In))))
	}
	return nil
}

func gathered(_ *Graph, v Value) []Dim {
	axis, ok := v.In[2].Number()
	if !ok || v.In[1].Rank() < 0 || v.Attr["batch_dims"].GetI() != 0 {
		return nil
	}
	at := v.In[0].Axis(axis)
	return slices.Replace(slices.Clone(v.In[0].Dims()), at, at+1, v.In[1].Dims()...)
}

func unpacked(_ *Graph, n *Node) {
	axis, ints := n.In[0].Axis(n.Attr["axis"].GetI()), n.In[0].typ().ints
	for i := range n.types {
		n.types[i].dims = slices.Delete(slices.Clone(n.In[0].Dims()), axis, axis+1)
		if n.In[0].Rank() == 1 && len(ints) == len(n.types) {
			n.types[i].ints = ints[i : i+1]
		}
	}
}

func split(_ *Graph, n *Node) {
	axis, ok := n.In[0].Number()
	for i := 0; ok && n.In[1].Rank() > 0 && i < len(n.types); i++ {
		dims, at := slices.Clone(n.In[1].Dims()), n.In[1].Axis(axis)
		dims[at], _ = dims[at].over(Known(int64(len(n.types))))
		n.types[i].dims = dims
	}
}

func splitUnevenly(_ *Graph, n *Node) {
	axis, ok := n.In[2].Number()
	for i, sizes := 0, n.In[1].Numbers(); ok && i < len(n.types); i++ {
		dims, at := slices.Clone(n.In[0].Dims()), n.In[0].Axis(axis)
		if dims[at] = unknown; i < len(sizes) && sizes[i] >= 0 {
			dims[at] = Known(sizes[i])
		}
		n.types[i].dims = dims
	}
}

func sliced(_ *Graph, v Value) []Dim {
	dims, starts, sizes := slices.Clone(v.In[0].Dims()), v.In[1].typ().ints, v.In[2].typ().ints
	for axis := range dims {
		switch {
		case len(sizes) != len(dims):
			dims[axis] = unknown
		case sizes[axis] != Known(-1):
			dims[axis] = sizes[axis]
		case len(starts) != len(dims) || starts[axis] != Known(0):
			dims[axis] = unknown
		}
	}
	return dims
}

// Slice is what a StridedSlice does along one axis.
type Slice struct {
	New     bool  // it adds an axis of size 1
	Removed bool  // it takes one element, and drops the axis
	Whole   bool  // it takes everything, in order
	Start   int64 // -1 unless it is a number counted from the start
	Step    int64
	size    Dim
}

// Slices returns what a StridedSlice does to each axis, or nil.
func (v Value) Slices() (parts []Slice) {
	if !v.Is("StridedSlice") || v.In[0].Rank() < 0 {
		return nil
	}
	dims, starts, ends, steps := v.In[0].Dims(), v.In[1].typ().ints, v.In[2].typ().ints, v.In[3].Numbers()
	if steps == nil || len(starts) != len(steps) || len(ends) != len(steps) {
		return nil
	}
	has := func(mask string, i int) bool { return v.Attr[mask].GetI()>>i&1 != 0 }
	takeWhole := func(leaving int) {
		for ; len(dims) > leaving; dims = dims[1:] {
			parts = append(parts, Slice{Whole: true, Step: 1, size: dims[0]})
		}
	}
	for i, step := range steps {
		switch {
		case has("ellipsis_mask", i):
			leaving := 0
			for j := i + 1; j < len(steps); j++ {
				if !has("new_axis_mask", j) {
					leaving++
				}
			}
			takeWhole(leaving)
		case has("new_axis_mask", i):
			parts = append(parts, Slice{New: true, Start: -1, size: Known(1)})
		case len(dims) == 0 || step == 0:
			return nil
		case has("shrink_axis_mask", i):
			parts, dims = append(parts, Slice{Removed: true, Start: position(starts[i], dims[0]), Step: 1}), dims[1:]
		default:
			parts, dims = append(parts, span(dims[0], starts[i], ends[i], step, has("begin_mask", i), has("end_mask", i))), dims[1:]
		}
	}
	takeWhole(0)
	return parts
}

// position returns an index as counted from the start, or -1.
func position(index, size Dim) int64 {
	switch {
	case index.symbols != "":
		return -1
	case index.factor >= 0:
		return index.factor
	case size.Size() >= 0:
		return max(index.factor+size.factor, -1)
	}
	return -1
}

func span(size, start, end Dim, step int64, fromStart, toEnd bool) Slice {
	s := Slice{Start: -1, Step: step, size: unknown}
	if step < 0 {
		if fromStart && toEnd && step == -1 {
			s.size = size
		}
		return s
	}
	if fromStart {
		start = Known(0)
	}
	if toEnd {
		end = size
	}
	s.Start = position(start, size)
	switch last := position(end, size); {
	case s.Start == 0 && end == size && step == 1:
		s.Whole, s.size = true, size
	case s.Start >= 0 && last >= 0 && size.Size() >= 0:
		s.size = Known((max(min(last, size.factor)-s.Start, 0) + step - 1) / step)
	}
	return s
}

func strided(_ *Graph, v Value) []Dim {
	parts := v.Slices()
	if parts == nil {
		return nil
	}
	return lists.Map(slices.DeleteFunc(parts, func(s Slice) bool { return s.Removed }), func(s Slice) Dim { return s.size })
}
