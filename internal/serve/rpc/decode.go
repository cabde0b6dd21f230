package rpc

import (
	"context"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/tensorbridge/tensorbridge/internal/serve/limits"
	"github.com/tensorbridge/tensorbridge/internal/serve/statuses"
	"github.com/tensorbridge/tensorbridge/internal/wire"
)

// perField is the most memory that a field decodes to, beyond its own bytes. Two
// bytes on the wire can be an empty message in a list.
const perField = 128

// checked stands in for a request, so that its memory is taken before it is decoded.
// It has the methods by which protobuf knows a message that decodes itself.
type checked struct {
	into   proto.Message
	memory *limits.Share
	size   int
	err    error // kept from grpc-go, which would report it as INTERNAL
}

func (*checked) Reset()         {}
func (*checked) String() string { return "request" }
func (*checked) ProtoMessage()  {}

func (c *checked) Unmarshal(data []byte) error {
	c.size, c.err = len(data), c.unmarshal(data)
	return nil
}

func (c *checked) unmarshal(data []byte) error {
	if limit := c.memory.Budget.RequestBytes; int64(len(data)) > limit {
		return statuses.Invalidf("the request is larger than the limit of %d bytes", limit)
	}
	if err := c.memory.Take(limits.Overhead + int64(len(data)) + perField*countFields(data, c.into.ProtoReflect().Descriptor())); err != nil {
		return err
	}
	if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(data, c.into); err != nil {
		return statuses.Invalidf("the request is malformed: %v", err)
	}
	return nil
}

// countFields stops at a fault, as decoding will. No request's type contains itself,
// so the depth is that of the types.
func countFields(data []byte, message protoreflect.MessageDescriptor) (n int64) {
	for r := wire.NewReader(data); r.Next(); n++ {
		field := message.Fields().ByNumber(protoreflect.FieldNumber(r.Tag >> 3))
		switch {
		case field == nil || r.Tag&7 != wire.Bytes:
		case field.Message() != nil:
			n += countFields(r.Payload(), field.Message())
		case field.IsPacked():
			n += int64(len(r.Payload())) / 8
		}
	}
	return n
}

func receive(ctx context.Context, decode func(any) error, into proto.Message, memory *limits.Share) error {
	c := &checked{into: into, memory: memory}
	err := decode(c)
	arrived(ctx, c.size)
	if err != nil {
		return err
	}
	return c.err
}
