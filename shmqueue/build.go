package shmqueue

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/flat"
	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Field is one entry of a message for [Queue.Build]. It has either a DType and
// a Shape, or a Value.
type Field struct {
	Name  string
	DType tensor.DType // a fixed-width one
	Shape tensor.Shape
	// Value is copied in as it is. That is the way to add strings, whose size
	// no shape gives.
	Value *tensor.Tensor
}

// Build sends a message that is made in the queue's own memory, so that nothing
// is copied. It waits for room, then calls fill with a tensor of zeros for each
// field, in order, to be written through [tensor.View] or [tensor.ViewBytes]. A
// field that has a Value gets nil. The tensors are closed when fill returns.
//
// If fill fails or panics, nothing is sent. Other senders do not wait for fill:
// the message takes its place in the queue when fill returns.
func (q *Queue) Build(ctx context.Context, fields []Field, fill func([]*tensor.Tensor) error) error {
	defer runtime.KeepAlive(q)
	return q.failed("build in", q.attachment().build(ctx, fields, fill))
}

func (p *peer) build(ctx context.Context, fields []Field, fill func([]*tensor.Tensor) error) error {
	if fill == nil {
		return errors.New("nil fill function")
	}
	places, size, err := plan(fields)
	if err != nil {
		return err
	}
	l, err := p.startMessage(ctx, size)
	if err != nil {
		return err
	}
	// A view or a call on another goroutine may outlast fill. Until it ends, the
	// memory can be neither sent nor reused.
	idle := make(chan struct{})
	loan := storage.NewScopedBuffer(func() { close(idle) })
	finishing := false
	defer func() {
		if !finishing {
			loan.Revoke()
			p.giveBackWhen(idle, l)
		}
	}()

	blanks, err := layOut(p.bytes(l), fields, places, loan)
	if err != nil {
		return err
	}
	if err := fill(blanks); err != nil {
		return err
	}
	loan.Revoke()
	select {
	case <-idle:
	case <-ctx.Done():
	case <-p.closed:
	}
	if err := interrupted(ctx, p.closed); err != nil {
		return err
	}
	finishing = true
	return p.finishMessage(ctx, l)
}

func (p *peer) giveBackWhen(idle <-chan struct{}, l lease) {
	select {
	case <-idle:
		p.giveBack(l)
	default:
		go func() {
			<-idle
			p.giveBack(l)
		}()
	}
}

// place describes one field's entry in the message.
type place struct {
	blank storage.Array // the tensor to fill, for a field with no Value
	end   int           // the offset after its entry
}

// plan checks the fields, and returns their places and the message's size.
func plan(fields []Field) ([]place, int, error) {
	places, size := make([]place, len(fields)), flat.CountSize
	names := make(map[string]bool, len(fields))
	for i, f := range fields {
		value, err := f.acquire(&places[i].blank)
		if err != nil {
			return nil, 0, fmt.Errorf("field %q: %w", f.Name, err)
		}
		size, err = flat.Aligned.End(size, f.Name, value.Layout())
		value.Release()
		if err != nil {
			return nil, 0, err
		}
		if names[f.Name] {
			return nil, 0, fmt.Errorf("field %q: the name is used twice", f.Name)
		}
		names[f.Name], places[i].end = true, size
	}
	return places, size, nil
}

// acquire returns the field's Value, or else describes it in blank and returns that.
func (f Field) acquire(blank *storage.Array) (*storage.Array, error) {
	if value := (*storage.Array)(f.Value); value != nil {
		if f.DType != 0 || f.Shape != nil {
			return nil, errors.New("it has a Value, so it takes no DType or Shape")
		}
		return value, value.Acquire()
	}
	width := f.DType.Size()
	if width == 0 {
		return nil, fmt.Errorf("it needs a fixed-width DType or a Value, and has %s", f.DType)
	}
	n, err := f.Shape.NumElements()
	if err != nil {
		return nil, err
	}
	if n > math.MaxInt/width {
		return nil, fmt.Errorf("%w: %s%s", ErrTooLarge, f.DType, f.Shape)
	}
	blank.Init(storage.Layout{DType: int32(f.DType), Shape: slices.Clone(f.Shape), Len: n, Capacity: n})
	return blank, nil
}

// layOut writes the message into room, and returns the tensors that are left to fill.
func layOut(room []byte, fields []Field, places []place, loan *storage.Buffer) ([]*tensor.Tensor, error) {
	blanks := make([]*tensor.Tensor, len(fields))
	written := flat.AppendCount(room[:0], len(fields))
	for i, f := range fields {
		blank, end := &places[i].blank, places[i].end
		if value := (*storage.Array)(f.Value); value != nil {
			if err := value.Acquire(); err != nil {
				return nil, fmt.Errorf("field %q: %w", f.Name, err)
			}
			written = flat.AppendPayload(flat.Aligned.AppendHeader(written, 0, f.Name, value.Layout()), value)
			value.Release()
			if len(written) != end {
				return nil, errChanged
			}
			continue
		}
		l := *blank.Layout()
		written = flat.Aligned.AppendHeader(written, 0, f.Name, &l)
		payload := written[len(written):end]
		clear(payload) // It holds earlier messages.
		if l.Buffer = loan; len(payload) > 0 {
			l.Data = unsafe.Pointer(&payload[0])
		}
		blank.Init(l)
		written, blanks[i] = written[:end], (*tensor.Tensor)(blank)
	}
	return blanks, nil
}
