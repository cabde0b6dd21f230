package tensor

import (
	"fmt"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/storage"
)

// Cast returns a copy of t with its elements converted to dt, by tf.cast's rules:
//
//   - To a float, a number is rounded once, to the nearest, as by [Round].
//   - From a float to an integer, the fraction is dropped. Where TensorFlow's
//     result is undefined, a number out of range gives the nearest integer in
//     range, and NaN gives 0.
//   - Between integers, the low bits are kept, as in Go.
//   - To bool, all but zero is true. From bool, true is 1.
//   - From complex to any other kind, the imaginary part is dropped.
//
// Quantized dtypes are plain integers here. Strings and variants cannot be cast.
func Cast(t *Tensor, dt DType) (*Tensor, error) {
	if err := t.array().Acquire(); err != nil {
		return nil, fmt.Errorf("tensor: cast: %w", err)
	}
	defer t.array().Release()
	from := t.DType()
	if from == dt {
		return t.Clone()
	}
	if from.Size() == 0 || dt.Size() == 0 {
		return nil, fmt.Errorf("tensor: cast %s to %s: only numbers and bools can be cast", from, dt)
	}
	out, err := allocate(dt, t.dims(), storage.AllocDirty)
	if err != nil {
		return nil, fmt.Errorf("tensor: cast: %w", err)
	}
	src := t.bytes()
	if !storage.Aligned(t.layout().Data, uintptr(from.info().goType.Align())) {
		src = storage.Clone(src)
	}
	castInParallel(dt, from, out.bytes(), src)
	return out, nil
}

// minCastPart is the fewest elements that are worth a goroutine.
const minCastPart = 1 << 18

func castInParallel(to, from DType, dst, src []byte) {
	storage.Split(len(src)/from.Size(), minCastPart, func(start, end int) {
		castRun(to, from, dst[start*to.Size():end*to.Size()], src[start*from.Size():end*from.Size()])
	})
}

// castChunk is the number of elements that pass through scratch space at once.
const castChunk = 512

// castRun converts aligned elements. A dtype that is not one of Go's real numbers
// is first unpacked into one that holds its values exactly, so that no pair of
// dtypes needs code of its own.
func castRun(to, from DType, dst, src []byte) {
	if from == Complex64 && to == Complex128 || from == Complex128 && to == Complex64 {
		to, from = to.carrier(), from.carrier()
	}
	if to == from.carrier() && from.packed() {
		unpack(from, dst, src)
		return
	}
	var unpacked, converted [castChunk]uint64
	for len(src) > 0 {
		n := min(len(src)/from.Size(), castChunk)
		chunk := src[:n*from.Size()]
		if from.packed() {
			carried := scratchBytes(&unpacked)[:n*from.carrier().Size()]
			unpack(from, carried, chunk)
			chunk = carried
		}
		castCarried(to, from.carrier(), dst[:n*to.Size()], chunk, scratchBytes(&converted))
		dst, src = dst[n*to.Size():], src[n*from.Size():]
	}
}

func scratchBytes(words *[castChunk]uint64) []byte {
	return (*[8 * castChunk]byte)(unsafe.Pointer(words))[:]
}

// carrier returns the dtype among Go's real numbers that holds d's real values.
func (d DType) carrier() DType {
	switch d {
	case QInt8, Int4, Int2:
		return Int8
	case QUint8, Uint4, Uint2, Bool:
		return Uint8
	case QInt16:
		return Int16
	case QUint16:
		return Uint16
	case QInt32:
		return Int32
	case Complex64:
		return Float32
	case Complex128:
		return Float64
	}
	if floatFormats[d] != nil {
		return Float32
	}
	return d
}

// packed reports whether d's bytes differ from those of its carrier.
func (d DType) packed() bool {
	return d == Bool || d.valueMask() != 0xff || d.Size() != d.carrier().Size()
}

func castCarried(to, from DType, dst, src, scratch []byte) {
	switch from {
	case Float32:
		castFrom(to, dst, storage.As[float32](src), scratch)
	case Float64:
		castFrom(to, dst, storage.As[float64](src), scratch)
	case Int8:
		castFrom(to, dst, storage.As[int8](src), scratch)
	case Int16:
		castFrom(to, dst, storage.As[int16](src), scratch)
	case Int32:
		castFrom(to, dst, storage.As[int32](src), scratch)
	case Int64:
		castFrom(to, dst, storage.As[int64](src), scratch)
	case Uint8:
		castFrom(to, dst, src, scratch)
	case Uint16:
		castFrom(to, dst, storage.As[uint16](src), scratch)
	case Uint32:
		castFrom(to, dst, storage.As[uint32](src), scratch)
	default:
		castFrom(to, dst, storage.As[uint64](src), scratch)
	}
}
