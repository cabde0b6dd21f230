package tensor

import (
	"math"
	"sync"
)

// floatFormat describes a binary float of at most 16 bits.
type floatFormat struct {
	sign     uint32 // the sign bit
	largest  uint32 // the largest finite value
	overflow uint32 // what a larger value becomes, apart from its sign
	nan      uint32 // equal to sign where NaN takes the place of -0
	fraction int    // bits after the point
	bias     int

	once  sync.Once
	table []float32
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
	float32Exponent = 0xff << float32Fraction // also the bits of infinity
	float32Fraction = 23
	float32Bias     = 127
)

// values returns the number that each bit pattern stands for.
func (f *floatFormat) values() []float32 {
	f.once.Do(func() {
		f.table = make([]float32, max(2*f.sign, 256))
		for bits := range f.table {
			f.table[bits] = f.decode(uint32(bits))
		}
	})
	return f.table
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

// encodeFloats rounds each number to the nearest value of f, with ties to even.
func encodeFloats[T ~uint8 | ~uint16](f *floatFormat, dst []T, src []float32) {
	dst = dst[:len(src)]
	if f.bias == float32Bias {
		encodeBFloat16(dst, src)
		return
	}
	dropped := uint32(float32Fraction-f.fraction) & 31
	minNormal := uint32(float32Bias+1-f.bias) << float32Fraction
	ceiling := f.overflow<<dropped + minNormal - 1<<float32Fraction // rounds to f.overflow
	scale, sign, nan := dropped<<float32Fraction, f.sign, f.nan
	for i, x := range src {
		bits := math.Float32bits(x)
		magnitude := min(bits&^float32Sign, ceiling)
		// Adding a power of two whose last place is the result's has the processor
		// do the rounding, subnormals included, and leaves the significand in the
		// low bits. Its leading 1 and any carry then add to the exponent.
		exponent := max(magnitude&float32Exponent, minNormal)
		sum := math.Float32frombits(magnitude) + math.Float32frombits(exponent+scale)
		code := math.Float32bits(sum) - (exponent + scale) + (exponent-minNormal)>>dropped
		if math.IsNaN(float64(x)) {
			code = nan
		}
		dst[i] = T(code | sign&uint32(int32(bits)>>31))
	}
	if nan == sign {
		// A negative number that rounded to zero now reads as NaN.
		for i, code := range dst {
			if code == T(nan) && src[i] > -1 && src[i] <= 0 {
				dst[i] = 0
			}
		}
	}
}

// encodeBFloat16 keeps the top half of each float32.
func encodeBFloat16[T ~uint8 | ~uint16](dst []T, src []float32) {
	dst = dst[:len(src)]
	for i, x := range src {
		bits := math.Float32bits(x)
		code := (bits + 0x7fff + bits>>16&1) >> 16
		if bits<<1 > float32Exponent<<1 {
			code = bits>>16&0x8000 | 0x7fc0
		}
		dst[i] = T(code)
	}
}

// shorten returns a float32 that every floatFormat rounds as it would round x.
// A plain conversion could move x onto a tie. This one keeps 13 fraction bits and
// sets the last of them if any later bit was set, which is "rounding to odd".
func shorten(x float64) float32 {
	const cut = 1<<(52-13) - 1
	bits := math.Float64bits(x)
	return float32(math.Float64frombits((bits | (bits&cut + cut)) &^ cut))
}

// shortenInteger is shorten for integers that a float64 may not hold.
func shortenInteger[T int64 | uint64](x T) float32 {
	const cut = 1<<11 - 1
	if math.Abs(float64(x)) >= 1<<53 {
		x = (x | (x&cut + cut)) &^ cut
	}
	return shorten(float64(x))
}
