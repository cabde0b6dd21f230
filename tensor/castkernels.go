package tensor

import (
	"encoding/binary"
	"math"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/storage"
)

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

type realNumber interface{ integer | float32 | float64 }

// unpack converts elements of a packed dtype to its carrier.
func unpack(from DType, dst, src []byte) {
	switch from {
	case Bool:
		convertToBool(storage.As[bool](dst), src)
	case Int4, Int2, Uint4, Uint2:
		for i, b := range src {
			dst[i] = byte(narrowValue(from, b))
		}
	case Complex64:
		realParts(storage.As[float32](dst), storage.As[[2]float32](src))
	case Complex128:
		realParts(storage.As[float64](dst), storage.As[[2]float64](src))
	case BFloat16:
		decodeBFloat16(storage.As[uint32](dst), storage.As[uint16](src))
	case Float16:
		decodeFloats(storage.As[float32](dst), storage.As[uint16](src), floatFormats[from].values())
	default:
		decodeFloats(storage.As[float32](dst), src, floatFormats[from].values())
	}
}

func realParts[T float32 | float64](dst []T, src [][2]T) {
	for i := range dst {
		dst[i] = src[i][0]
	}
}

func decodeBFloat16(dst []uint32, src []uint16) {
	dst = dst[:len(src)]
	i := 0
	for ; i < len(src)-3; i += 4 {
		d, s := (*[4]uint32)(dst[i:i+4]), (*[4]uint16)(src[i:i+4])
		d[0], d[1], d[2], d[3] = uint32(s[0])<<16, uint32(s[1])<<16, uint32(s[2])<<16, uint32(s[3])<<16
	}
	for ; i < len(src); i++ {
		dst[i] = uint32(src[i]) << 16
	}
}

// encodeBFloat16 is a faster encodeFloats for the top half of a float32. It rounds
// two at once, which goes wrong only beside a NaN.
func encodeBFloat16(dst []uint16, src []float32) {
	const both = 1<<32 + 1
	pairs := unsafe.Slice((*[8]byte)(unsafe.Pointer(unsafe.SliceData(src))), len(src)/2)
	out := unsafe.Slice((*[4]byte)(unsafe.Pointer(unsafe.SliceData(dst))), len(pairs))
	var carries uint64 // into a sign bit, from a magnitude above infinity's
	for i := range pairs {
		pair := binary.LittleEndian.Uint64(pairs[i][:])
		carries |= pair&^(float32Sign*both) + (float32Sign-1-float32Infinity)*both
		pair += 0x7fff*both + pair>>16&both
		binary.LittleEndian.PutUint32(out[i][:], uint32(pair)>>16|uint32(pair>>48)<<16)
	}
	done := 2 * len(pairs)
	if carries&(float32Sign*both) != 0 {
		done = 0
	}
	encodeFloats(floatFormats[BFloat16], dst[done:], src[done:])
}

func decodeFloats[T uint8 | uint16](dst []float32, src []T, values []float32) {
	dst = dst[:len(src)]
	for i, bits := range src {
		dst[i] = values[bits]
	}
}

// castFrom converts src to any fixed-width dtype. scratch has room for as many
// float32s.
func castFrom[S realNumber](to DType, dst []byte, src []S, scratch []byte) {
	switch to {
	case Float32:
		convert(storage.As[float32](dst), src)
	case Float64:
		convert(storage.As[float64](dst), src)
	case Complex64:
		convertToComplex(storage.As[[2]float32](dst), src)
	case Complex128:
		convertToComplex(storage.As[[2]float64](dst), src)
	case Bool:
		convertToBool(storage.As[bool](dst), src)
	case Int8, QInt8:
		convertToInteger(storage.As[int8](dst), src, math.MinInt8, math.MaxInt8)
	case Int16, QInt16:
		convertToInteger(storage.As[int16](dst), src, math.MinInt16, math.MaxInt16)
	case Int32, QInt32:
		convertToInteger(storage.As[int32](dst), src, math.MinInt32, math.MaxInt32)
	case Int64:
		convertToInteger(storage.As[int64](dst), src, math.MinInt64, math.MaxInt64)
	case Uint8, QUint8:
		convertToInteger(dst, src, 0, math.MaxUint8)
	case Uint16, QUint16:
		convertToInteger(storage.As[uint16](dst), src, 0, math.MaxUint16)
	case Uint32:
		convertToInteger(storage.As[uint32](dst), src, 0, math.MaxUint32)
	case Uint64:
		convertToInteger(storage.As[uint64](dst), src, 0, math.MaxUint64)
	case Int4, Int2, Uint4, Uint2:
		mask := to.valueMask()
		low, high := int8(0), int8(mask)
		if to == Int4 || to == Int2 {
			low, high = -high/2-1, high/2
		}
		convertToInteger(storage.As[int8](dst), src, low, high)
		for i, b := range dst {
			dst[i] = byte(narrowValue(to, b))
		}
	case BFloat16:
		encodeBFloat16(storage.As[uint16](dst), roundAllToOdd(src, scratch))
	case Float16:
		encodeFloats(floatFormats[to], storage.As[uint16](dst), roundAllToOdd(src, scratch))
	default:
		encodeFloats(floatFormats[to], dst, roundAllToOdd(src, scratch))
	}
}

func convert[D, S realNumber](dst []D, src []S) {
	dst = dst[:len(src)]
	i := 0
	for ; i < len(src)-7; i += 8 {
		d, s := (*[8]D)(dst[i:i+8]), (*[8]S)(src[i:i+8])
		d[0], d[1], d[2], d[3] = D(s[0]), D(s[1]), D(s[2]), D(s[3])
		d[4], d[5], d[6], d[7] = D(s[4]), D(s[5]), D(s[6]), D(s[7])
	}
	for ; i < len(src); i++ {
		dst[i] = D(src[i])
	}
}

func convertToComplex[D float32 | float64, S realNumber](dst [][2]D, src []S) {
	dst = dst[:len(src)]
	for i, x := range src {
		dst[i] = [2]D{D(x)}
	}
}

func convertToBool[S realNumber](dst []bool, src []S) {
	dst = dst[:len(src)]
	for i, x := range src {
		dst[i] = x != 0
	}
}

// convertToInteger clamps floats to the range from low to high, since Go leaves
// the result outside it to the processor.
func convertToInteger[D integer, S realNumber](dst []D, src []S, low, high D) {
	if isInteger := S(1)/2 == 0; isInteger {
		convert(dst, src)
		return
	}
	dst = dst[:len(src)]
	below, above := S(low)-1, S(high)+1
	for i, x := range src {
		switch {
		case x > below && x < above:
			dst[i] = D(x)
		case x > 0:
			dst[i] = high
		case x < 0:
			dst[i] = low
		default:
			dst[i] = 0
		}
	}
}

// roundAllToOdd returns src as float32s that are ready for encodeFloats.
func roundAllToOdd[S realNumber](src []S, scratch []byte) []float32 {
	short := storage.As[float32](scratch)[:len(src)]
	switch src := any(src).(type) {
	case []float32:
		return src
	case []int64:
		for i, x := range src {
			short[i] = roundIntegerToOdd(x)
		}
		return short
	case []uint64:
		for i, x := range src {
			short[i] = roundIntegerToOdd(x)
		}
		return short
	}
	for i, x := range src {
		short[i] = roundToOdd(float64(x))
	}
	return short
}
