package tf

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// fetch reads the frame's outputs. Destinations are filled last, when nothing
// can fail any more.
func (c *call) fetch() error {
	for i := range c.outputs {
		if err := c.fetchOne(i); err != nil {
			closeAll(c.results)
			return err
		}
	}
	if c.filling {
		for i, t := range c.destinations {
			if t != nil {
				value := c.frame.Result(i)
				c.info.CopiedOut += fill(t, &value)
			}
		}
	}
	return nil
}

func (c *call) fetchOne(i int) (err error) {
	out, value := &c.outputs[i], c.frame.Result(i)
	dt, copied := tensor.DType(value.DType), 0
	switch destination := c.destinations[i]; {
	case destination != nil:
		if dt != destination.DType() || !slices.Equal(value.Shape, layoutOf(destination).Shape) {
			return badDestination(out.Name, Spec{DType: dt, Shape: value.Shape}.String(), destination)
		}
	case out.kept && dt == tensor.Variant:
		c.results[i] = keepTensor(c.frame.Take(i), c.info.CopiedIn, c.sessionsBehindOutputs())
	case out.kept && c.route.showsState:
		c.results[i], copied, err = keepCopy(&value)
	case out.kept:
		c.results[i] = keepTensor(c.frame.Take(i), c.info.CopiedIn, nil)
	case dt == tensor.Variant:
		native := c.frame.Take(i)
		defer native.Delete()
		c.results[i], copied, err = decodeVariant(native, c.engine.options.limits)
	case c.viewing && dt.Size() > 0:
		if c.view == nil {
			c.view = storage.NewScopedBuffer(c.frame.Finish)
		}
		c.results[i] = wrapValue(&value, unsafe.Pointer(unsafe.SliceData(value.Data)), c.view)
	default:
		c.results[i], copied, err = copyValue(&value)
	}
	c.info.CopiedOut += copied
	if err != nil {
		return fmt.Errorf("output %q: %w", out.Name, err)
	}
	return nil
}

// copyValue copies strings or fixed-width elements to a new tensor in Go
// memory. It also returns the bytes copied.
func copyValue(value *cbridge.Value) (*tensor.Tensor, int, error) {
	switch dt := tensor.DType(value.DType); {
	case dt == tensor.String:
		texts := make([]string, countOf(value))
		copied := value.ReadStrings(texts)
		return wrapValue(value, unsafe.Pointer(unsafe.SliceData(texts)), nil), copied, nil
	case dt.Size() > 0:
		return wrapValue(value, unsafe.Pointer(unsafe.SliceData(storage.Clone(value.Data))), nil), len(value.Data), nil
	default:
		return nil, 0, fmt.Errorf("a tensor in Go cannot hold %s", dt)
	}
}

// fill copies a value into an acquired tensor of its dtype and shape, and
// returns the bytes copied.
func fill(t *tensor.Tensor, value *cbridge.Value) int {
	a := (*storage.Array)(t)
	if t.DType() == tensor.String {
		return value.ReadStrings(storage.Elements[string](a))
	}
	return storage.Copy(a.Bytes(t.DType().Size()), value.Data)
}

// wrapValue makes a tensor with the value's dtype and shape on data.
func wrapValue(value *cbridge.Value, data unsafe.Pointer, owner *storage.Buffer) *tensor.Tensor {
	n := countOf(value)
	return (*tensor.Tensor)(storage.New(storage.Layout{DType: value.DType, Data: data, Len: n, Capacity: n, Buffer: owner}, value.Shape))
}

func countOf(value *cbridge.Value) int {
	n := 1
	for _, size := range value.Shape {
		n *= int(size)
	}
	return n
}
