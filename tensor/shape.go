package tensor

import (
	"fmt"
	"math"
	"math/bits"
	"strconv"

	"github.com/tensorbridge/tensorbridge/internal/wire"
)

// MaxRank is the most dimensions that TensorFlow allows.
const MaxRank = wire.MaxRank

// Shape lists a tensor's dimensions, outermost first. An empty Shape is a
// scalar. Where a Shape describes what a model accepts, -1 means any size.
type Shape []int64

// NumElements returns the product of the dimensions, or an error if no tensor
// can have this shape.
func (s Shape) NumElements() (int, error) {
	if len(s) > MaxRank {
		return 0, fmt.Errorf("shape has %d dimensions; the limit is %d", len(s), MaxRank)
	}
	n := uint64(1)
	// As in TensorFlow, an overflow is an error even if a later dimension is zero.
	for _, dim := range s {
		if dim < 0 {
			return 0, fmt.Errorf("shape %s has a negative dimension", s.String())
		}
		var high uint64
		if high, n = bits.Mul64(n, uint64(dim)); high != 0 || n > math.MaxInt {
			return 0, fmt.Errorf("shape %s overflows the element count", s.String())
		}
	}
	return int(n), nil
}

// String formats the shape as "[2,3]".
func (s Shape) String() string {
	b := []byte{'['}
	for i, dim := range s {
		if i > 0 {
			b = append(b, ',')
		}
		b = strconv.AppendInt(b, dim, 10)
	}
	return string(append(b, ']'))
}
