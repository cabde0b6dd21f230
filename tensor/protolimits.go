package tensor

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/storage"
)

const (
	// maxProtoSize is protobuf's limit. TensorFlow crashes on writing more.
	maxProtoSize = math.MaxInt32
	// maxProtoDepth is the deepest nest of variants that TensorFlow always parses:
	// each level takes two of protobuf's 100, and the innermost shape three more.
	maxProtoDepth = 49

	defaultMaxBytes    = 1 << 30
	defaultMaxGrowth   = 16 // twice what an int64 grows by when its varint is one byte
	defaultMaxElements = math.MaxInt32
)

// ErrLimit reports a TensorProto that is too large or too deeply nested to be
// read or written.
var ErrLimit = errors.New("over the limit")

// Limits bounds what a TensorProto may decode to. A few bytes can describe a
// tensor of any size, because its last value is repeated to fill its shape. A
// zero field means the default.
type Limits struct {
	// MaxBytes bounds the memory of the result, with every tensor nested in it.
	// The default is 1 GiB or 16 times the input's length, whichever is more.
	MaxBytes int64
	// MaxElements bounds the elements of all those tensors together. The default
	// is 2^31-1.
	MaxElements int64
	// MaxDepth bounds the levels of variants: a map of numbers has 1, and a map of
	// such maps 2. The default is 49, as deep as TensorFlow reads. The most is 1000.
	MaxDepth int
}

// resolve fills in the defaults for an input of the given length.
func (l Limits) resolve(input int) (Limits, error) {
	switch {
	case l.MaxBytes < 0 || l.MaxElements < 0 || l.MaxDepth < 0 || l.MaxDepth > maxVariantDepth:
		return l, fmt.Errorf("invalid limits %+v: none can be negative, nor MaxDepth above %d", l, maxVariantDepth)
	case input > maxProtoSize:
		return l, errProtoSize
	}
	return Limits{
		MaxBytes:    min(cmp.Or(l.MaxBytes, max(defaultMaxBytes, defaultMaxGrowth*int64(input))), storage.MaxAlloc()),
		MaxElements: cmp.Or(l.MaxElements, defaultMaxElements),
		MaxDepth:    cmp.Or(l.MaxDepth, maxProtoDepth),
	}, nil
}

var errProtoSize = fmt.Errorf("%w: a TensorProto must be smaller than 2 GiB", ErrLimit)

// budget counts what a decoding has used of its limits.
type budget struct {
	Limits
	bytes, elements int64
}

// spend accounts for count things of size bytes each.
func (b *budget) spend(count, size int) error {
	overflow, bytes := bits.Mul64(uint64(count), uint64(size))
	if overflow != 0 || bytes > uint64(b.MaxBytes-b.bytes) {
		return tooManyBytes(b.MaxBytes)
	}
	b.bytes += int64(bytes)
	return nil
}

// tooManyBytes is an error type, not a call to fmt, so that spend is inlined.
type tooManyBytes int64

func (limit tooManyBytes) Error() string {
	return fmt.Sprintf("%v: it decodes to more than %d bytes (Limits.MaxBytes)", ErrLimit, int64(limit))
}

func (tooManyBytes) Unwrap() error { return ErrLimit }

// addTensor accounts for a tensor, apart from what its variants hold.
func (b *budget) addTensor(h *protoHeader, depth int) error {
	if h.dtype == Variant && depth >= b.MaxDepth {
		return fmt.Errorf("%w: variants nest more than %d deep (Limits.MaxDepth)", ErrLimit, b.MaxDepth)
	}
	if int64(h.n) > b.MaxElements-b.elements {
		return fmt.Errorf("%w: %s%s takes it past %d elements (Limits.MaxElements)", ErrLimit, h.dtype, h.shape.String(), b.MaxElements)
	}
	b.elements += int64(h.n)
	if err := b.spend(h.n, dtypes[h.dtype].stride); err != nil {
		return err
	}
	if h.dtype != String || h.n == 0 {
		return nil
	}
	if err := b.spend(1, h.textSize()); err != nil || h.n <= h.strings {
		return err
	}
	// Repeats of the last string share memory here, but not once they are fed.
	return b.spend(h.n-h.strings, h.lastString)
}

// nestedOverhead is the memory of a nested tensor, apart from its elements.
const nestedOverhead = int(unsafe.Sizeof(Tensor{}) + unsafe.Sizeof(&Tensor{}))

// addVariant accounts for what one variant holds, apart from its tensors' elements.
func (b *budget) addVariant(v *variantHeader) error {
	return cmp.Or(b.spend(1, len(v.typeName)+len(v.metadata)), b.spend(v.tensors, nestedOverhead))
}

// checkAll applies the limits to a whole TensorProto without building any of it.
func (b *budget) checkAll(message []byte, depth int) error {
	var h protoHeader
	if err := h.parse(message, nil); err != nil {
		return err
	}
	if err := b.addTensor(&h, depth); err != nil || h.dtype != Variant {
		return err
	}
	return h.eachPayload(func(_ int, payload []byte) error {
		var v variantHeader
		if err := v.parse(payload); err != nil {
			return err
		}
		if err := b.addVariant(&v); err != nil {
			return err
		}
		return v.eachTensor(func(_ int, nested []byte) error { return b.checkAll(nested, depth+1) })
	})
}
