package shmqueue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/tensorbridge/tensorbridge/internal/flat"
	"github.com/tensorbridge/tensorbridge/tensormap"
)

var (
	codec = flat.AlignedMaps.(flat.Codec[*tensormap.Map])

	errChanged = errors.New("the strings changed while they were being sent")
)

// MessageSize returns the bytes that m takes as a message: its elements, its
// keys and shapes, and the padding that aligns each tensor. A queue accepts the
// message if that is at most its MaxBytes.
func MessageSize(m *tensormap.Map) (int, error) {
	size, err := codec.Size(m)
	if err != nil {
		return 0, fmt.Errorf("shmqueue: message size: %w", err)
	}
	return size, nil
}

// Send copies m into the queue, waiting for room if need be. The keys must be
// scalar strings, and the values fixed-width or strings. m is the caller's again
// when Send returns. After an error, nothing was sent.
func (q *Queue) Send(ctx context.Context, m *tensormap.Map) error {
	defer runtime.KeepAlive(q)
	return q.failed("send to", q.attachment().send(ctx, m))
}

func (p *peer) send(ctx context.Context, m *tensormap.Map) error {
	size, err := codec.Size(m)
	if err != nil {
		return err
	}
	l, err := p.startMessage(ctx, size)
	if err != nil {
		return err
	}
	written, err := codec.Append(p.bytes(l)[:0], m)
	if err != nil || len(written) != size {
		p.giveBack(l)
		return cmp.Or(err, errChanged)
	}
	return p.finishMessage(ctx, l)
}

// startMessage returns a lease, which ends in finishMessage or giveBack.
func (p *peer) startMessage(ctx context.Context, size int) (lease, error) {
	if err := p.begin(ctx); err != nil {
		return lease{}, err
	}
	if size > p.config.MaxBytes {
		p.drop()
		return lease{}, fmt.Errorf("%w: it takes %d bytes, and MaxBytes is %d", ErrTooLarge, size, p.config.MaxBytes)
	}
	l, err := p.acquire(ctx, uint64(size))
	if err != nil {
		p.drop()
	}
	return l, err
}

// finishMessage queues a written message, or else frees it.
func (p *peer) finishMessage(ctx context.Context, l lease) error {
	if err := p.lock(ctx, p.closed); err != nil {
		p.giveBack(l)
		return err
	}
	err := p.commit(p.id, l)
	p.unlock()
	if err != nil {
		p.giveBack(l)
		return err
	}
	p.drop()
	return nil
}
