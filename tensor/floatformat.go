package tensor

import "math"

// floatFormat describes a binary float of at most 16 bits.
type floatFormat struct {
	sign     uint16 // the sign bit
	largest  uint16 // the largest finite value
	overflow uint16 // what a larger value becomes, apart from its sign
	nan      uint16 // equal to sign where NaN takes the place of -0
	fraction int    // bits after the point
	bias     int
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

const (
	float64Fraction = 52
	float64Bias     = 1023
)

func (f *floatFormat) decode(bits uint16) float32 {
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

// encode rounds x once, to the nearest value with ties to even.
func (f *floatFormat) encode(x float64) uint16 {
	var sign uint16
	if math.Signbit(x) {
		sign = f.sign
	}
	if math.IsNaN(x) {
		return f.nan | sign
	}
	bits := math.Float64bits(math.Abs(x))
	exponent := int(bits>>float64Fraction) - float64Bias + f.bias
	significand := bits&(1<<float64Fraction-1) | 1<<float64Fraction
	// A subnormal result drops more bits. The leading 1 of a normal one, and any
	// carry from rounding, add to the exponent.
	dropped := min(float64Fraction-f.fraction+max(1-exponent, 0), 63)
	rounded := (significand + 1<<(dropped-1) - 1 + significand>>dropped&1) >> dropped
	magnitude := uint64(max(exponent-1, 0))<<f.fraction + rounded
	switch {
	case magnitude > uint64(f.largest):
		return f.overflow | sign
	case magnitude == 0 && f.nan == f.sign:
		return 0
	default:
		return uint16(magnitude) | sign
	}
}
