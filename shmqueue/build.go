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
	headers, size, err := plan(fields)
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

	blanks, err := layOut(p.bytes(l), fields, headers, loan)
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

// plan checks the fields, and returns their headers and the message's size.
func plan(fields []Field) ([]flat.Header, int, error) {
	headers, size := make([]flat.Header, len(fields)), flat.CountSize
	names := make(map[string]bool, len(fields))
	for i, f := range fields {
		err := f.describe(&headers[i])
		if names[f.Name] {
			err = errors.New("the name is used twice")
		}
		if err != nil {
			return nil, 0, fmt.Errorf("field %q: %w", f.Name, err)
		}
		names[f.Name] = true
		if size, err = flat.Aligned.End(size, &headers[i]); err != nil {
			return nil, 0, err
		}
	}
	return headers, size, nil
}

func (f Field) describe(h *flat.Header) error {
	if value := (*storage.Array)(f.Value); value != nil {
		if f.DType != 0 || f.Shape != nil {
			return errors.New("it has a Value, so it takes no DType or Shape")
		}
		if err := value.Acquire(); err != nil {
			return err
		}
		defer value.Release()
		h.Describe(f.Name, value)
		return nil
	}
	width := f.DType.Size()
	if width == 0 {
		return fmt.Errorf("it needs a fixed-width DType or a Value, and has %s", f.DType)
	}
	n, err := f.Shape.NumElements()
	if err != nil {
		return err
	}
	if n > math.MaxInt/width {
		return fmt.Errorf("%w: %s%s", ErrTooLarge, f.DType, f.Shape)
	}
	*h = flat.Header{Key: f.Name, DType: f.DType, Shape: slices.Clone(f.Shape), Payload: n * width}
	return nil
}

// layOut writes the message into room, and returns the tensors that are left to fill.
func layOut(room []byte, fields []Field, headers []flat.Header, loan *storage.Buffer) ([]*tensor.Tensor, error) {
	arrays, blanks := make([]storage.Array, len(fields)), make([]*tensor.Tensor, len(fields))
	written := flat.AppendCount(room[:0], len(fields))
	for i, f := range fields {
		h := &headers[i]
		written = flat.Aligned.AppendHeader(written, 0, h)
		start, end := len(written), len(written)+h.Payload
		if value := (*storage.Array)(f.Value); value != nil {
			if err := value.Acquire(); err != nil {
				return nil, fmt.Errorf("field %q: %w", f.Name, err)
			}
			written = flat.AppendPayload(written, value)
			value.Release()
			if len(written) != end {
				return nil, errChanged
			}
			continue
		}
		written = written[:end]
		clear(written[start:]) // It holds earlier messages.
		n := h.Payload / h.DType.Size()
		l := storage.Layout{DType: int32(h.DType), Shape: h.Shape, Len: n, Capacity: n, Buffer: loan}
		if n > 0 {
			l.Data = unsafe.Pointer(&written[start])
		}
		arrays[i].Init(l)
		blanks[i] = (*tensor.Tensor)(&arrays[i])
	}
	return blanks, nil
}
