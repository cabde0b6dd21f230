package tf

import (
	"math"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// gatherInputs puts named inputs in order.
func (c *call) gatherInputs(in Tensors) error {
	found, missing := 0, -1
	for i := range c.inputs {
		t, ok := in[c.inputs[i].Name]
		if c.given[i] = t; ok {
			found++
		} else if missing < 0 && !c.inputs[i].Optional {
			missing = i
		}
	}
	// A misspelt name is both unknown and missing; the unknown one says more.
	if found < len(in) && !c.ignoreExtra {
		name := firstUnknown(in, c.inputs)
		return inputErrorf(name, "unknown input %q; the inputs are %s", name, namesOf(c.inputs))
	}
	if missing >= 0 {
		return c.badInput(missing, "is missing")
	}
	return nil
}

func (c *call) gatherDestinations(out Tensors) error {
	if out == nil {
		return inputErrorf("", "the map for the outputs is nil")
	}
	found := 0
	for i := range c.outputs {
		t, ok := out[c.outputs[i].Name]
		if c.destinations[i] = t; ok {
			found++
		}
	}
	if found < len(out) {
		return unknownOutput(firstUnknown(out, c.outputs), c.outputs)
	}
	return nil
}

func firstUnknown(given Tensors, ports []port) string {
	known := make(map[string]bool, len(ports))
	for _, p := range ports {
		known[p.Name] = true
	}
	return slices.DeleteFunc(sortedNames(given), func(name string) bool { return known[name] })[0]
}

// sortedNames avoids package maps, through which every caller's map would
// escape to the heap.
func sortedNames(tensors Tensors) []string {
	names := make([]string, 0, len(tensors))
	for name := range tensors {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

// checkArguments acquires the inputs and destinations. TensorFlow checks no
// feed's shape, and can abort on a wrong one.
func (c *call) checkArguments() error {
	for i, t := range c.given {
		in := &c.inputs[i]
		if t == nil {
			if t = in.fallback; t == nil {
				return c.badInput(i, "is nil")
			}
			c.given[i] = t
		}
		if err := c.acquire(t); err != nil {
			return inputErrorf(in.Name, "input %q: %w", in.Name, err)
		}
		layout := layoutOf(t)
		if t.DType() != in.DType || !in.fits(layout.Shape) {
			return c.badInput(i, "is "+typeOf(t))
		}
		if layout.Len == 0 && overflowsWithoutZeros(layout.Shape) {
			return inputErrorf(in.Name, "input %q is %s, whose other dimensions overflow the element count", in.Name, typeOf(t))
		}
		if in.DType == tensor.Bool && layout.Data != nil && !storage.AllBools((*storage.Array)(t).Bytes(1)) {
			return inputErrorf(in.Name, "input %q holds a bool whose byte is neither 0 nor 1", in.Name)
		}
		c.elements += layout.Len
	}
	for i, t := range c.destinations {
		if t != nil {
			if err := c.checkDestination(&c.outputs[i], t); err != nil {
				return err
			}
		}
	}
	return nil
}

// overflowsWithoutZeros finds a shape such as [0,2^40,2^40]. It is valid, but
// TensorFlow aborts when a reduction takes its zero away.
func overflowsWithoutZeros(shape []int64) bool {
	room := int64(math.MaxInt64)
	for _, size := range shape {
		room /= max(size, 1)
	}
	return room == 0
}

func (c *call) checkDestination(out *port, t *tensor.Tensor) error {
	c.filling = true
	if err := c.acquire(t); err != nil {
		return inputErrorf(out.Name, "the tensor for output %q: %w", out.Name, err)
	}
	switch {
	case out.kept || out.DType == tensor.Variant || (*storage.Array)(t).Opaque():
		return inputErrorf(out.Name, "output %q cannot be copied into a given tensor: "+
			"variants and values held by TensorFlow always come as new tensors", out.Name)
	case t.DType() != out.DType || !out.fits(layoutOf(t).Shape):
		return badDestination(out.Name, out.String(), t)
	}
	return nil
}

func (c *call) badInput(i int, problem string) error {
	in := &c.inputs[i]
	return inputErrorf(in.Name, "input %q %s, want %s; the inputs are %s", in.Name, problem, in.Spec, namesOf(c.inputs))
}

func badDestination(name, want string, t *tensor.Tensor) error {
	return inputErrorf(name, "output %q is %s, but the tensor for it is %s", name, want, typeOf(t))
}

func typeOf(t *tensor.Tensor) string { return Spec{DType: t.DType(), Shape: t.Shape()}.String() }

func layoutOf(t *tensor.Tensor) *storage.Layout { return (*storage.Array)(t).Layout() }
