package vision

import (
	"math"
	"math/bits"

	"github.com/tensorbridge/tensorbridge/ops"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// integers holds the range of each integer dtype.
var integers = map[tensor.DType]struct {
	least    int64
	greatest uint64
}{
	tensor.Int8:   {math.MinInt8, math.MaxInt8},
	tensor.Int16:  {math.MinInt16, math.MaxInt16},
	tensor.Int32:  {math.MinInt32, math.MaxInt32},
	tensor.Int64:  {math.MinInt64, math.MaxInt64},
	tensor.Uint8:  {0, math.MaxUint8},
	tensor.Uint16: {0, math.MaxUint16},
	tensor.Uint32: {0, math.MaxUint32},
	tensor.Uint64: {0, math.MaxUint64},
}

// floats holds the greatest value of each float dtype, and the bits of its precision.
var floats = map[tensor.DType]struct {
	greatest  float64
	precision int
}{
	tensor.Float16:  {65504, 11},
	tensor.BFloat16: {0x1.fep127, 8},
	tensor.Float32:  {math.MaxFloat32, 24},
	tensor.Float64:  {math.MaxFloat64, 53},
}

func isInteger(dtype tensor.DType) bool { return integers[dtype].greatest > 0 }
func isFloat(dtype tensor.DType) bool   { return floats[dtype].greatest > 0 }

// ConvertImageDType changes the dtype, and scales the samples to its range. A
// sample beyond that range is clamped, as with Python's saturate=True.
func ConvertImageDType(b *tf.Builder, image any, dtype tensor.DType) tf.Output {
	return compose(b, "ConvertImageDType", image, func(s steps, x tf.Output) tf.Output { return s.convert(x, dtype) })
}

// SaturateCast casts to an integer or float dtype without scaling, and clamps
// what does not fit. It is Python's tf.saturate_cast.
func SaturateCast(b *tf.Builder, x any, dtype tensor.DType) tf.Output {
	return compose(b, "SaturateCast", x, func(s steps, x tf.Output) tf.Output { return s.saturate(x, dtype) })
}

func (s steps) convert(x tf.Output, to tensor.DType) tf.Output {
	from := x.Spec().DType
	in, out := integers[from].greatest, integers[to].greatest
	switch {
	case from == to || failed(x):
		return x
	case isFloat(from) && isFloat(to):
		return ops.Cast(s.Builder, x, to)
	case isInteger(from) && isFloat(to):
		if float64(in) > floats[to].greatest { // so the samples would overflow before they were scaled
			return ops.Cast(s.Builder, s.convert(x, tensor.Float32), to)
		}
		return ops.Mul(s.Builder, ops.Cast(s.Builder, x, to), 1/float64(in))
	case isFloat(from) && isInteger(to):
		if float64(out) > floats[from].greatest {
			return s.convert(ops.Cast(s.Builder, x, tensor.Float32), to)
		}
		return s.saturate(ops.Mul(s.Builder, x, float64(out)+0.5), to)
	case !isInteger(from) || !isInteger(to):
		return s.failf("cannot convert %s to %s: each must be an integer or a float", from, to)
	case in > out:
		return s.saturate(ops.FloorDiv(s.Builder, x, uint64(1)<<(bits.Len64(in)-bits.Len64(out))), to)
	}
	return ops.Mul(s.Builder, s.saturate(x, to), uint64(1)<<(bits.Len64(out)-bits.Len64(in)))
}

func (s steps) saturate(x tf.Output, to tensor.DType) tf.Output {
	var least, greatest any
	switch from := x.Spec().DType; {
	case failed(x):
		return x
	case isInteger(from) && isInteger(to):
		least, greatest = max(integers[from].least, integers[to].least), min(integers[from].greatest, integers[to].greatest)
	case isFloat(from) && isInteger(to):
		// The greatest integer may be no float, and must not round up.
		limit := integers[to].greatest
		limit &^= 1<<max(bits.Len64(limit)-floats[from].precision, 0) - 1
		least, greatest = max(float64(integers[to].least), -floats[from].greatest), min(float64(limit), floats[from].greatest)
	case (isInteger(from) || isFloat(from)) && isFloat(to):
		x, least, greatest = ops.Cast(s.Builder, x, tensor.Float64), -floats[to].greatest, floats[to].greatest
	default:
		return s.failf("cannot cast %s to %s: each must be an integer or a float", from, to)
	}
	return ops.Cast(s.Builder, ops.Minimum(s.Builder, ops.Maximum(s.Builder, x, least), greatest), to)
}

// asFloats applies add to floats from 0 to 1, and converts its result back.
func (s steps) asFloats(x tf.Output, add func(tf.Output) tf.Output) tf.Output {
	return s.convert(add(s.convert(x, tensor.Float32)), x.Spec().DType)
}
