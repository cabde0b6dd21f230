package engine

import (
	"fmt"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// fetch reads the frame's outputs. Destinations are filled last, when nothing
// can fail any more.
func (c *Call) fetch() error {
	for i := range c.outputs {
		if err := c.fetchOne(i); err != nil {
			native.CloseAll(c.Out)
			return err
		}
	}
	if !c.filling {
		return nil
	}
	for i, t := range c.Into {
		if t != nil {
			value := c.run.frame.Result(c.outputs[i].slot)
			c.info.CopiedOut += native.Fill(t, &value)
		}
	}
	return nil
}

func (c *Call) fetchOne(i int) (err error) {
	out, value := &c.outputs[i], c.run.frame.Result(c.outputs[i].slot)
	dt, copied := tensor.DType(value.DType), 0
	switch destination := c.Into[i]; {
	case destination != nil:
		if dt != destination.DType() || !slices.Equal(value.Shape, native.Layout(destination).Shape) {
			return badDestination(out.Name, graphdef.Spec{DType: dt, Shape: slices.Clone(value.Shape)}, destination)
		}
	case out.Kept && dt == tensor.Variant:
		c.Out[i] = native.Keep(c.run.frame.Take(out.slot), c.info.CopiedIn, c.engine.session.SessionsBehind(c.In))
	case out.Kept && c.route.OutputsAliasState:
		c.Out[i], copied, err = native.KeepCopy(&value)
	case out.Kept:
		c.Out[i] = native.Keep(c.run.frame.Take(out.slot), c.info.CopiedIn, nil)
	case dt == tensor.Variant:
		taken := c.run.frame.Take(out.slot)
		defer taken.Delete()
		c.Out[i], copied, err = native.DecodeVariant(taken, c.engine.config.VariantLimits)
	case c.View && dt.Size() > 0:
		if c.view == nil {
			c.view = storage.NewScopedBuffer(c.run.frame.Finish)
		}
		c.Out[i] = native.ViewValue(&value, c.view)
	default:
		c.Out[i], copied, err = native.CopyValue(&value)
	}
	c.info.CopiedOut += copied
	if err != nil {
		return fmt.Errorf("output %q: %w", out.Name, err)
	}
	return nil
}
