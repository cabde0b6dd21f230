package wire

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
)

// MaxRank is the most dimensions that TensorFlow allows.
const MaxRank = 254

// The fields of TensorShapeProto and of its Dim.
const (
	tagDim         = 2<<3 | Bytes
	tagUnknownRank = 3<<3 | Varint
	tagDimSize     = 1<<3 | Varint
)

var errRank = fmt.Errorf("shape has more than %d dimensions", MaxRank)

// ShapeSize returns the length of what [AppendShape] writes.
func ShapeSize(dims []int64) int {
	size := 2 * len(dims)
	for _, dim := range dims {
		if dim != 0 {
			size += 1 + protowire.SizeVarint(uint64(dim))
		}
	}
	return size
}

// AppendShape appends a TensorShapeProto of known rank.
func AppendShape(b []byte, dims []int64) []byte {
	for _, dim := range dims {
		if dim == 0 {
			b = append(b, byte(tagDim), 0)
			continue
		}
		b = append(b, byte(tagDim), byte(1+protowire.SizeVarint(uint64(dim))), byte(tagDimSize))
		b = protowire.AppendVarint(b, uint64(dim))
	}
	return b
}

// AppendUnknownRank appends the TensorShapeProto that matches every shape.
func AppendUnknownRank(b []byte) []byte { return append(b, byte(tagUnknownRank), 1) }

// ParseShape appends a TensorShapeProto's dimensions to dims, up to MaxRank.
func ParseShape(dims []int64, message []byte) (_ []int64, unknownRank bool, err error) {
	shape := NewReader(message)
	for shape.Next() {
		switch shape.Tag {
		case tagUnknownRank:
			unknownRank = shape.Value != 0
		case tagDim:
			if len(dims) == MaxRank {
				return nil, false, errRank
			}
			size, dim := int64(0), NewReader(shape.Payload())
			for dim.Next() {
				if dim.Tag == tagDimSize {
					size = int64(dim.Value)
				}
			}
			if err := dim.Err(); err != nil {
				return nil, false, err
			}
			dims = append(dims, size)
		}
	}
	return dims, unknownRank, shape.Err()
}
