package tensor

import (
	"math"
	"sync"
	"unsafe"
)

// floatFormat describes a binary float of at most 16 bits.
type floatFormat struct {
	sign     uint32 // the sign bit
	largest  uint32 // the largest finite value
	overflow uint32 // what a larger value becomes, apart from its sign
	nan      uint32 // equal to sign where NaN takes the place of -0
	fraction int    // bits after the point
	bias     int

	decodeOnce, encodeOnce sync.Once
	decoding               []float32
	encoding               *binades
}

var floatFormats = [len(dtypes)]*floatFormat{
	Float16:           {sign: 0x8000, largest: 0x7bff, overflow: 0x7c00, nan: 0x7e00, fraction: 10, bias: 15},
	BFloat16:          {sign: 0x8000, largest: 0x7f7f, overflow: 0x7f80, nan: 0x7fc0, fraction: 7, bias: 127},
	Float8E5M2:        {sign: 0x80, largest: 0x7b, overflow: 0x7c, nan: 0x7e, fraction: 2, bias: 15},
	Float8E4M3FN:      {sign: 0x80, largest: 0x7e, overflow: 0x7f, nan: 0x7f, fraction: 3, bias: 7},
	Float8E4M3FNUZ:    {sign: 0x80, largest: 0x7f, overflow: 0x80, nan: 0x80, fraction: 3, bias: 8},
	Float8E4M3B11FNUZ: {sign: 0x80, largest: 0x7f, overflow: 0x80, nan: 0x80, fraction: 3, bias: 11},
	Float8E5M2FNUZ:    {sign: 0x80, largest: 0x7f, overflow: 0x80, nan: 0x80, fraction: 2, bias: 16},
	Float4E2M1FN:      {sign: 0x8, largest: 0x7, overflow: 0x7, nan: 0, fraction: 1, bias: 1},
}

// The layout of a float32.
const (
	float32Sign     = 1 << 31
	float32Infinity = 0xff << float32Fraction
	float32Fraction = 23
	float32Bias     = 127
)

// values returns the number that each bit pattern stands for.
func (f *floatFormat) values() []float32 {
	f.decodeOnce.Do(func() {
		f.decoding = make([]float32, max(2*f.sign, 256))
		for bits := range f.decoding {
			f.decoding[bits] = f.decode(uint32(bits))
		}
	})
	return f.decoding
}

func (f *floatFormat) decode(bits uint32) float32 {
	magnitude := bits & (f.sign - 1)
	exponent := int(magnitude >> f.fraction)
	significand := magnitude & (1<<f.fraction - 1)
	var x float64
	switch {
	case bits == f.nan && f.nan == f.sign:
		x = math.NaN()
	case magnitude > f.largest && magnitude == f.overflow && f.overflow != f.nan:
		x = math.Inf(1)
	case magnitude > f.largest:
		x = math.NaN()
	case exponent == 0:
		x = math.Ldexp(float64(significand), 1-f.bias-f.fraction)
	default:
		x = math.Ldexp(float64(significand|1<<f.fraction), exponent-f.bias-f.fraction)
	}
	if bits&f.sign != 0 {
		x = -x
	}
	return float32(x)
}

// binades converts float32s, and is indexed by their sign and exponent. For their
// bits b, b*scale+offset is the result's bits in fixed point, 32 places after the
// point, plus just under a half.
type binades struct{ scale, offset [512]uint64 }

// nearLimit is set in the offsets of the binades that reach a format's largest value.
const nearLimit = 1 << 63

func (f *floatFormat) binades() *binades {
	f.encodeOnce.Do(func() {
		f.encoding = new(binades)
		for top := range f.encoding.scale {
			stored := top & 0xff
			exponent := max(stored, 1) - float32Bias + f.bias
			// A subnormal result drops more bits. The leading 1 of a normal one, and
			// any carry from rounding, add to the exponent.
			dropped := float32Fraction - f.fraction + max(1-exponent, 0)
			scale := uint64(1) << 32 >> dropped
			base := uint64(max(exponent-1, 0))<<f.fraction + uint64(top>>8)*uint64(f.sign)
			leading := uint64(min(stored, 1))
			offset := base<<32 + (leading-uint64(top))<<float32Fraction*scale + (1<<31 - 1)
			if exponent >= int(f.largest>>f.fraction) {
				offset += nearLimit
			}
			f.encoding.scale[top], f.encoding.offset[top] = scale, offset
		}
	})
	return f.encoding
}

// round returns the result's bits, with nearLimit's flag at the top of 32.
func (b *binades) round(bits uint32) uint64 {
	top := bits >> float32Fraction
	fixed := uint64(bits)*b.scale[top] + b.offset[top]
	return (fixed + fixed>>32&1) >> 32
}

// encodeFloats rounds each number to the nearest value of f, with ties to even.
func encodeFloats[T ~uint8 | ~uint16](f *floatFormat, dst []T, src []float32) {
	dst = dst[:len(src)]
	words := unsafe.Slice((*uint32)(unsafe.Pointer(unsafe.SliceData(src))), len(src))
	table := f.binades()
	largest := f.largest<<(float32Fraction-f.fraction) + uint32(float32Bias-f.bias)<<float32Fraction
	if !roundAll(table, dst, words) {
		for i, bits := range words {
			if bits<<1 > largest<<1 {
				dst[i] = T(f.encodeLarge(table, bits))
			}
		}
	}
	if f.nan == f.sign {
		// A negative number that rounded to zero now reads as NaN.
		for i, code := range dst {
			if code == T(f.nan) && words[i]<<1 <= largest<<1 {
				dst[i] = 0
			}
		}
	}
}

// roundAll is right for numbers in range, and reports whether it is sure that all were.
//
//go:noinline
func roundAll[T ~uint8 | ~uint16](table *binades, dst []T, words []uint32) bool {
	dst = dst[:len(words)]
	var flags uint64
	for i, bits := range words {
		rounded := table.round(bits)
		dst[i], flags = T(rounded), flags|rounded
	}
	return flags&(nearLimit>>32) == 0
}

// encodeLarge encodes NaN, or a number beyond f's largest.
func (f *floatFormat) encodeLarge(table *binades, bits uint32) uint32 {
	sign, magnitude := bits>>31*f.sign, bits&^float32Sign
	if magnitude > float32Infinity {
		return f.nan | sign
	}
	return min(uint32(table.round(magnitude)&^(nearLimit>>32)), f.overflow) | sign
}

// roundToOdd returns a float32 that every floatFormat rounds as it would round x.
// A plain conversion could move x onto a tie. This one keeps 13 fraction bits and
// sets the last of them if any later bit was set, which is "rounding to odd".
func roundToOdd(x float64) float32 {
	const cut = 1<<(52-13) - 1
	bits := math.Float64bits(x)
	return float32(math.Float64frombits((bits | (bits&cut + cut)) &^ cut))
}

// roundIntegerToOdd is roundToOdd for integers that a float64 may not hold.
func roundIntegerToOdd[T int64 | uint64](x T) float32 {
	const cut = 1<<11 - 1
	if math.Abs(float64(x)) >= 1<<53 {
		x = (x | (x&cut + cut)) &^ cut
	}
	return roundToOdd(float64(x))
}
