package rpc

import (
	"context"
	"errors"
	"runtime"
	"weak"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/internal/serve/limits"
)

// answer is a response with the connection that it is for. grpc-go queues a response
// and forgets it, so a client that reads none could otherwise pile up any number.
type answer struct {
	proto.Message
	to *conn
}

// answerOf leaves a response as it is unless it goes through a Guard's listener.
func answerOf(ctx context.Context, response any) any {
	if m, ok := response.(proto.Message); ok {
		if to := connOf(ctx); to != nil {
			return answer{m, to}
		}
	}
	return response
}

// codec is protobuf's, and learns when an answer has been sent: its buffer is then freed.
type codec struct{ encoding.CodecV2 }

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	data, err := c.CodecV2.Marshal(v)
	a, isAnswer := v.(answer)
	if err != nil || !isAnswer || mem.IsBelowBufferPoolingThreshold(data.Len()) { // a smaller one is never freed
		return data, err
	}
	defer data.Free()
	whole := data.MaterializeToBuffer(mem.DefaultBufferPool())
	return mem.BufferSlice{mem.NewBuffer(new(whole.ReadOnlyData()), a.to.hold(whole))}, nil
}

// unsent is the pool of one answer's buffer.
type unsent struct {
	mem.NopBufferPool
	buffer mem.Buffer
	sent   context.CancelFunc
}

func (u *unsent) Put(*[]byte) {
	u.buffer.Free()
	u.sent()
}

// hold counts an answer until it has been sent. If that takes too long it closes
// the connection, since a server cannot end one stream whose handler has returned.
func (c *conn) hold(buffer mem.Buffer) *unsent {
	memory := limits.Share{Budget: c.guard.budget}
	memory.Count(int64(buffer.Len()))
	ctx, sent := context.WithTimeout(c.open, memory.Budget.Transfer)
	u := &unsent{buffer: buffer, sent: sent}
	queued := weak.Make(u)
	context.AfterFunc(ctx, func() {
		defer memory.Release()
		if !errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return
		}
		// grpc-go drops a buffer without freeing it if its stream has just been cancelled.
		if runtime.GC(); queued.Value() != nil {
			_ = c.Close()
		}
	})
	return u
}
