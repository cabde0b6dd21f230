package wire

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
)

// Tag is a field's number and wire type, packed as on the wire. A field of an
// unexpected wire type thus matches no case and is skipped, as protobuf does.
type Tag uint64

// The wire types, to be joined with a field number: 2<<3 | Bytes.
const (
	Varint  = Tag(protowire.VarintType)
	Fixed64 = Tag(protowire.Fixed64Type)
	Bytes   = Tag(protowire.BytesType)
	Fixed32 = Tag(protowire.Fixed32Type)
)

// Reader walks the fields of a message without allocating.
type Reader struct {
	Tag   Tag
	Value uint64 // the current field, if it is a varint

	message   []byte
	from, end int // the current field's payload
	failure   int // a protowire error code
}

// NewReader returns a Reader that is before the first field of message.
func NewReader(message []byte) Reader { return Reader{message: message} }

// Payload returns the current field's bytes, without its tag or length.
func (r *Reader) Payload() []byte { return r.message[r.from:r.end:r.end] }

// Offset returns where the next field starts.
func (r *Reader) Offset() int { return r.end }

// Err returns the fault that stopped Next, if any.
func (r *Reader) Err() error {
	if r.failure == 0 {
		return nil
	}
	return Malformed(r.failure)
}

// Malformed describes a protowire error code.
func Malformed(code int) error {
	return fmt.Errorf("malformed or truncated protobuf: %w", protowire.ParseError(code))
}

// Next moves to the next field, and reports whether there is one.
func (r *Reader) Next() bool {
	b := r.message[r.end:]
	// Nearly every field of a small tensor starts with two one-byte varints.
	if len(b) >= 2 && b[0]|b[1] < 0x80 && b[0] >= 1<<3 {
		r.Tag = Tag(b[0])
		switch n := int(b[1]); {
		case r.Tag&7 == Varint:
			r.Value, r.from, r.end = uint64(n), r.end+1, r.end+2
			return true
		case r.Tag&7 == Bytes && n <= len(b)-2:
			r.from, r.end = r.end+2, r.end+2+n
			return true
		}
	}
	return len(b) > 0 && r.nextOfAnySize(b)
}

func (r *Reader) nextOfAnySize(b []byte) bool {
	number, kind, tagSize := protowire.ConsumeTag(b)
	if tagSize < 0 {
		r.failure = tagSize
		return false
	}
	var size, lengthSize int
	switch b = b[tagSize:]; kind {
	case protowire.VarintType:
		r.Value, size = protowire.ConsumeVarint(b)
	case protowire.BytesType:
		var payload []byte
		payload, size = protowire.ConsumeBytes(b)
		lengthSize = size - len(payload)
	default:
		size = protowire.ConsumeFieldValue(number, kind, b)
	}
	if size < 0 {
		r.failure = size
		return false
	}
	r.Tag = Tag(protowire.EncodeTag(number, kind))
	r.from, r.end = r.end+tagSize+lengthSize, r.end+tagSize+size
	return true
}
