package engine

import (
	"fmt"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// smallFeed is the size up to which copying beats pinning.
const smallFeed = 1024

// feed sets the frame's inputs from the checked tensors.
func (c *Call) feed() error {
	// TensorFlow may read a lent input only until the call returns.
	mayLend := !c.couldKeepInputs && !c.leavesEarly
	for i, t := range c.In {
		if err := c.feedOne(i, t, mayLend); err != nil {
			return feedError(c.inputs[i].Name, err)
		}
	}
	return nil
}

// feedError blames the input, unless memory ran out.
func feedError(name string, err error) error {
	err = fmt.Errorf("input %q: %w", name, err)
	if errs.HasCode(err, errs.ResourceExhausted) {
		return err
	}
	return &errs.Input{Name: name, Err: err}
}

func (c *Call) feedOne(i int, t *tensor.Tensor, mayLend bool) error {
	layout := native.Layout(t)
	needsOwnTensor := t.DType() == tensor.Variant || t.DType() == tensor.String && c.couldKeepInputs
	if kept := native.KeptOf(t); kept != nil || needsOwnTensor || c.route.WritesFeeds {
		return c.feedNative(i, t, kept)
	}
	feed, slot := native.FeedOf(t), c.inputs[i].slot
	small := len(feed.Bytes) <= smallFeed
	if small && len(feed.Bytes) > 0 && !c.couldKeepInputs && !c.bare && c.run.frame.Refill(slot, &feed, c.route.spares) {
		c.info.CopiedIn += len(feed.Bytes)
		return nil
	}
	if mayLend && !small && storage.Aligned(layout.Data, storage.Alignment) && !c.overwrites(feed.Bytes) {
		c.run.frame.Lend(slot, &feed)
		c.holdForFrame(layout.Buffer)
		return nil
	}
	copied, err := c.run.frame.Copy(slot, &feed, c.couldKeepInputs)
	c.info.CopiedIn += copied
	return err
}

// feedNative feeds a value that TensorFlow holds already, must parse, or may change or free.
func (c *Call) feedNative(i int, t *tensor.Tensor, kept *native.Kept) error {
	r := c.route
	if kept != nil {
		// Last, so that a temporary is deleted while the sessions behind it are pinned.
		defer c.holdForFrame(native.Layout(t).Buffer)
		if r.KeepsFeeds {
			c.engine.session.PinSessionsBehind(kept)
		}
	}
	convert := native.NewTensor
	if r.WritesFeeds && t.DType() != tensor.Variant {
		convert = native.NewWritableTensor
	} else if kept != nil && kept.Tensor != nil {
		c.run.frame.Borrow(c.inputs[i].slot, kept.Tensor)
		return nil
	}
	made, copied, err := convert(t)
	if err != nil {
		return err
	}
	c.info.CopiedIn += copied
	c.run.frame.Borrow(c.inputs[i].slot, made)
	c.run.frame.Keep(temporary{made})
	// A run that can store an input could sum it later.
	if kept == nil && r.SumsVariants && (r.KeepsFeeds || r.summed[c.inputs[i].At]) {
		return native.CheckSummable(t)
	}
	return nil
}

// holdForFrame delays a foreign buffer's release until TensorFlow has let go.
func (c *Call) holdForFrame(b *storage.Buffer) {
	if b != nil {
		b.Hold()
		c.run.frame.Keep(b)
	}
}

type temporary struct{ *cbridge.Tensor }

func (t temporary) Drop() { t.Delete() }

// overwrites reports whether filling a destination would change data, which a
// later output could still alias.
func (c *Call) overwrites(data []byte) bool {
	if !c.filling || len(c.outputs) == 1 {
		return false
	}
	for _, t := range c.Into {
		if t != nil && storage.Overlap(unsafe.Pointer(&data[0]), len(data), native.Layout(t).Data, t.NumElements()*t.DType().Size()) {
			return true
		}
	}
	return false
}
