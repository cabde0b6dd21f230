package engine

import (
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// SetInputs fills In from named inputs.
func (c *Call) SetInputs(in Tensors) error {
	found, missing := 0, -1
	for i := range c.inputs {
		t, ok := in[c.inputs[i].Name]
		if c.In[i] = t; ok {
			found++
		} else if missing < 0 && !c.inputs[i].Optional {
			missing = i
		}
	}
	// A misspelt name is both unknown and missing; the unknown one says more.
	if found < len(in) && !c.flags.IgnoreExtra {
		name := firstUnknown(in, c.inputs)
		return errs.Inputf(name, "unknown input %q; the inputs are %s", name, c.inputs.Names())
	}
	if missing >= 0 {
		return c.badInput(missing, "is missing")
	}
	return nil
}

// SetDestinations fills Into from named tensors.
func (c *Call) SetDestinations(out Tensors) error {
	if out == nil {
		return errs.Inputf("", "the map for the outputs is nil")
	}
	found := 0
	for i := range c.outputs {
		t, ok := out[c.outputs[i].Name]
		if c.Into[i] = t; ok {
			found++
		}
	}
	if found < len(out) {
		return unknownOutput(firstUnknown(out, c.outputs), c.outputs)
	}
	return nil
}

// SetInOrder fills In and Into from slices in the order of the ports.
func (c *Call) SetInOrder(in, out []*tensor.Tensor) error {
	if len(in) != len(c.inputs) || len(out) != len(c.outputs) {
		return errs.Inputf("", "got %d inputs and %d outputs; the inputs are %s and the outputs are %s",
			len(in), len(out), c.inputs.Names(), c.outputs.Names())
	}
	copy(c.In, in)
	copy(c.Into, out)
	return nil
}

func firstUnknown(given Tensors, ports Ports) string {
	known := make(map[string]bool, len(ports))
	for _, p := range ports {
		known[p.Name] = true
	}
	return slices.DeleteFunc(SortedNames(given), func(name string) bool { return known[name] })[0]
}

// SortedNames avoids package maps, through which every caller's map would
// escape to the heap.
func SortedNames(tensors Tensors) []string {
	names := make([]string, 0, len(tensors))
	for name := range tensors {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

// checkArguments acquires the inputs and destinations. TensorFlow checks no
// feed's shape, and can abort on a wrong one.
func (c *Call) checkArguments() error {
	for i, t := range c.In {
		in := &c.inputs[i]
		if t == nil {
			if t = in.Default; t == nil {
				return c.badInput(i, "is nil")
			}
			c.In[i] = t
		}
		if err := c.acquire(t); err != nil {
			return errs.Inputf(in.Name, "input %q: %w", in.Name, err)
		}
		layout := native.Layout(t)
		if t.DType() != in.DType || !in.Fits(layout.Shape) && !c.allowsOtherShape(i) {
			return c.badInput(i, "is "+graphdef.SpecOf(t).String())
		}
		if layout.Len == 0 {
			if err := native.CheckEmpty(layout.Shape, in.Shape); err != nil {
				return errs.Inputf(in.Name, "input %q is %s: %w", in.Name, graphdef.SpecOf(t), err)
			}
		}
		if in.DType == tensor.Bool && layout.Data != nil && !storage.AllBools((*storage.Array)(t).Bytes(1)) {
			return errs.Inputf(in.Name, "input %q holds a bool whose byte is neither 0 nor 1", in.Name)
		}
		bytes, count := native.Measure(t)
		c.inputBytes, c.largestCount = c.inputBytes+bytes, max(c.largestCount, count)
	}
	for i, t := range c.Into {
		if t != nil {
			if err := c.checkDestination(&c.outputs[i], t); err != nil {
				return err
			}
		}
	}
	return nil
}

// acquire keeps a tensor's memory alive until End.
func (c *Call) acquire(t *tensor.Tensor) error {
	a := (*storage.Array)(t)
	if err := a.AcquireAny(); err != nil {
		return err
	}
	if a.Layout().Buffer != nil {
		c.foreign = append(c.foreign, a)
	}
	return nil
}

func (c *Call) checkDestination(out *Port, t *tensor.Tensor) error {
	c.filling = true
	if err := c.acquire(t); err != nil {
		return errs.Inputf(out.Name, "the tensor for output %q: %w", out.Name, err)
	}
	switch {
	case out.Kept || out.DType == tensor.Variant || (*storage.Array)(t).Opaque():
		return errs.Inputf(out.Name, "output %q cannot be copied into a given tensor: "+
			"variants and values held by TensorFlow always come as new tensors", out.Name)
	case t.DType() != out.DType || !out.Fits(native.Layout(t).Shape):
		return badDestination(out.Name, out.Spec, t)
	}
	return nil
}

func (c *Call) badInput(i int, problem string) error {
	in := &c.inputs[i]
	return errs.Inputf(in.Name, "input %q %s, want %s; the inputs are %s", in.Name, problem, in.Spec, c.inputs.Names())
}

func badDestination(name string, want graphdef.Spec, t *tensor.Tensor) error {
	return errs.Inputf(name, "output %q is %s, but the tensor for it is %s", name, want, graphdef.SpecOf(t))
}
