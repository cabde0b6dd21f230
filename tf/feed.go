package tf

import (
	"sync"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/variant"
)

// smallFeed is the size up to which copying beats pinning.
const smallFeed = 1024

// feed sets the frame's inputs from the checked tensors.
func (c *call) feed() error {
	// TensorFlow may read a lent input only until the call returns.
	mayLend := !c.couldKeepInputs && !c.abandonable()
	for i, t := range c.given {
		if err := c.feedOne(i, t, mayLend); err != nil {
			return inputErrorf(c.inputs[i].Name, "input %q: %w", c.inputs[i].Name, fromStatus(err))
		}
	}
	return nil
}

func (c *call) feedOne(i int, t *tensor.Tensor, mayLend bool) error {
	layout := layoutOf(t)
	ownTensor := t.DType() == tensor.Variant || t.DType() == tensor.String && c.couldKeepInputs
	if kept := keptValueOf(t); kept != nil || ownTensor || c.route.writesFeeds {
		return c.feedNative(i, t, kept)
	}
	feed := feedOf(t)
	small := len(feed.Bytes) <= smallFeed
	if small && len(feed.Bytes) > 0 && !c.couldKeepInputs && c.frame.Refill(i, &feed, c.route.spares) {
		c.info.CopiedIn += len(feed.Bytes)
		return nil
	}
	if mayLend && !small && storage.Aligned(layout.Data, storage.Alignment) && !c.overwrites(feed.Bytes) {
		c.frame.Lend(i, &feed)
		c.holdForFrame(layout.Buffer)
		return nil
	}
	copied, err := c.frame.Copy(i, &feed, c.couldKeepInputs)
	c.info.CopiedIn += copied
	return err
}

// feedNative feeds a value that TensorFlow holds already, must parse, or may change or free.
func (c *call) feedNative(i int, t *tensor.Tensor, kept *keptValue) error {
	if kept != nil && len(kept.sessions) > 0 && c.route.keepsFeeds {
		c.engine.pinUntilFreed(kept.sessions)
	}
	convert := toNative
	if c.route.writesFeeds && t.DType() != tensor.Variant {
		convert = writableCopy
	} else if kept != nil && kept.tensor != nil {
		c.frame.Borrow(i, kept.tensor)
		c.holdForFrame(layoutOf(t).Buffer)
		return nil
	}
	native, copied, err := convert(t)
	if err != nil {
		return err
	}
	c.info.CopiedIn += copied
	c.frame.Borrow(i, native)
	c.frame.Keep(temporary{native})
	if kept != nil {
		c.holdForFrame(layoutOf(t).Buffer) // for the sessions that it pins
	} else if c.inputs[i].summed {
		return checkSummable(t)
	}
	return nil
}

// holdForFrame delays a foreign buffer's release until TensorFlow has let go.
func (c *call) holdForFrame(b *storage.Buffer) {
	if b != nil {
		b.Hold()
		c.frame.Keep(b)
	}
}

type temporary struct{ *cbridge.Tensor }

func (t temporary) Drop() { t.Delete() }

// overwrites reports whether filling a destination would change data, which a
// later output could still alias.
func (c *call) overwrites(data []byte) bool {
	if !c.filling || len(c.outputs) == 1 {
		return false
	}
	for _, t := range c.destinations {
		if t != nil && storage.Overlap(unsafe.Pointer(&data[0]), len(data), layoutOf(t).Data, t.NumElements()*t.DType().Size()) {
			return true
		}
	}
	return false
}

// feedOf describes an acquired tensor of strings or of a fixed-width dtype.
func feedOf(t *tensor.Tensor) cbridge.Feed {
	a := (*storage.Array)(t)
	feed := cbridge.Feed{DType: int32(t.DType()), Shape: a.Layout().Shape}
	if t.DType() == tensor.String {
		feed.Strings = storage.Elements[string](a)
	} else {
		feed.Bytes = a.Bytes(t.DType().Size())
	}
	return feed
}

// toNative makes a new TF_Tensor on the host from an acquired tensor in Go's
// memory or on a device. It also returns the bytes that Go copied.
func toNative(t *tensor.Tensor) (*cbridge.Tensor, int, error) {
	if kept := keptValueOf(t); kept != nil {
		native, err := kept.handle.Resolve()
		return native, 0, err
	}
	if t.DType() == tensor.Variant {
		return parseInTensorFlow(t)
	}
	feed := feedOf(t)
	native, err := cbridge.NewTensor(&feed)
	return native, t.NumBytes(), err
}

// writableCopy is toNative for a tensor that an op may change.
func writableCopy(t *tensor.Tensor) (_ *cbridge.Tensor, _ int, err error) {
	if keptValueOf(t) != nil {
		if t, err = toHost(t, nil); err != nil {
			return nil, 0, err
		}
	}
	return toNative(t)
}

var protoBuffers = sync.Pool{New: func() any { return new([]byte) }}

func parseInTensorFlow(t *tensor.Tensor) (*cbridge.Tensor, int, error) {
	if err := variant.Check(t); err != nil {
		return nil, 0, err
	}
	if err := checkNestedDTypes(t, missingDTypes()); err != nil {
		return nil, 0, err
	}
	buffer := protoBuffers.Get().(*[]byte)
	defer protoBuffers.Put(buffer)
	proto, err := tensor.AppendProto((*buffer)[:0], t)
	if err != nil {
		return nil, 0, err
	}
	const maxPooled = 64 << 20
	if cap(proto) <= maxPooled {
		*buffer = proto
	}
	native, err := cbridge.ParseTensor(proto)
	return native, len(proto), err
}
