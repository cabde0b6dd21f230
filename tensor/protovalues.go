package tensor

import (
	"encoding/binary"
	"errors"
	"fmt"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/internal/wire"
)

var errBoolByte = errors.New("a bool in tensor_content is neither 0 nor 1")

// fillFixed overwrites all of dst, which is aligned, with a fixed-width tensor's elements.
func fillFixed(dst []byte, h *protoHeader) (err error) {
	if len(h.content) > 0 {
		if h.dtype == Bool && !storage.AllBools(h.content) {
			return errBoolByte
		}
		copy(dst, h.content)
		return nil
	}
	if field := typedFields[h.dtype]; h.onlyFieldTag == field.packed() && !field.varints() && len(h.onlyField) == len(dst) {
		copy(dst, h.onlyField)
		return nil
	}
	var filled int
	switch width := h.dtype.Size(); {
	case !typedFields[h.dtype].varints():
		filled, err = fillRaw(dst, h)
	case width == 1:
		filled, err = fillVarints(dst, h)
	case width == 2:
		filled, err = fillVarints(asElements[uint16](dst), h)
	case width == 4:
		filled, err = fillVarints(asElements[uint32](dst), h)
	default:
		filled, err = fillVarints(asElements[uint64](dst), h)
	}
	if filled < len(dst) {
		// Rounding down drops a complex number that lacks its imaginary part.
		repeatLast(dst, filled-filled%h.dtype.Size(), h.dtype.Size())
	}
	return err
}

// fillRaw reads a typed field whose values are stored as they are in memory, and
// returns the bytes filled.
func fillRaw(dst []byte, h *protoHeader) (filled int, err error) {
	field, r := typedFields[h.dtype], wire.NewReader(h.typed)
	for r.Next() {
		if r.Tag != field.packed() && r.Tag != field.single() {
			continue
		}
		if len(r.Payload())&(field.unit()-1) != 0 {
			return 0, fmt.Errorf("%d bytes of packed values do not divide into %s elements", len(r.Payload()), h.dtype)
		}
		if r.Tag == tagFloat8Val {
			filled = 0 // not a repeated field, so the last one wins
		}
		filled += copy(dst[filled:], r.Payload())
	}
	return filled, nil
}

// fillVarints reads a typed field of varints, cut to the width of T, and returns
// the bytes filled.
func fillVarints[T uint8 | uint16 | uint32 | uint64](dst []T, h *protoHeader) (filled int, err error) {
	field, r, isBool := typedFields[h.dtype], wire.NewReader(h.typed), h.dtype == Bool
	for r.Next() {
		if r.Tag != field.packed() && r.Tag != field.single() {
			continue
		}
		for run := r.Payload(); len(run) > 0; {
			value, size := uint64(run[0]), 1
			if value >= 0x80 {
				if value, size = protowire.ConsumeVarint(run); size < 0 {
					return 0, wire.Malformed(size)
				}
			}
			if isBool {
				value = min(value, 1)
			}
			if filled < len(dst) {
				dst[filled] = T(value)
				filled++
			}
			run = run[size:]
		}
	}
	return filled * int(unsafe.Sizeof(dst[0])), nil
}

// repeatLast fills s from filled on with copies of the element before that, which
// is width entries wide, or with zeros if there is none.
func repeatLast[T any](s []T, filled, width int) {
	if filled == 0 {
		clear(s)
		return
	}
	for last := filled - width; filled < len(s); {
		filled += copy(s[filled:], s[last:filled])
	}
}

// maxVarints is the most elements that a nested tensor writes as varints.
// TensorFlow writes any number so, but reads tensor_content too, and that is a
// plain copy on both sides.
const maxVarints = 256

// varintsOf returns the values that TensorFlow writes for an acquired tensor's
// elements, from the given one on and as many as buf holds.
func varintsOf(t *Tensor, from int, buf *[maxVarints]uint64) []uint64 {
	values, size := buf[:min(t.NumElements()-from, maxVarints)], t.DType().Size()
	raw := t.bytes()[from*size:][:len(values)*size]
	switch dt := t.DType(); dt {
	case Int64, Uint64:
		copy(unsafe.Slice((*byte)(unsafe.Pointer(buf)), len(raw)), raw)
	case Int32, QInt32:
		widen[int32](values, raw)
	case Uint32:
		widen[uint32](values, raw)
	case Int16, QInt16:
		widen[int16](values, raw)
	case Uint16, QUint16, Float16, BFloat16:
		widen[uint16](values, raw)
	case Int8, QInt8:
		widen[int8](values, raw)
	case Uint8, QUint8:
		widen[uint8](values, raw)
	case Bool:
		for i, b := range raw {
			values[i] = uint64(min(b, 1))
		}
	default:
		for i, b := range raw {
			values[i] = uint64(narrowValue(dt, b))
		}
	}
	return values
}

// widen reads raw, which may be misaligned, as elements of type T.
func widen[T int8 | uint8 | int16 | uint16 | int32 | uint32](values []uint64, raw []byte) {
	for i := range values {
		switch unsafe.Sizeof(T(0)) {
		case 1:
			values[i] = uint64(T(raw[i]))
		case 2:
			values[i] = uint64(T(binary.LittleEndian.Uint16(raw[2*i:])))
		default:
			values[i] = uint64(T(binary.LittleEndian.Uint32(raw[4*i:])))
		}
	}
}
