package tensor

import (
	"math"
	"strconv"
)

// SmallFloat is the set of floats that Go lacks. [Round] makes one, and its
// Float32 method reads it.
type SmallFloat interface {
	F16 | BF16 | F8E5M2 | F8E4M3FN | F8E4M3FNUZ | F8E4M3B11FNUZ | F8E5M2FNUZ | F4E2M1FN
}

// Round returns the T nearest to x, with ties going to the even one. A number
// that is too large becomes an infinity where T has one, else NaN where T has
// that, else T's largest value. To convert many numbers, use [Cast].
func Round[T SmallFloat](x float64) T {
	var rounded [1]T
	encodeFloats(floatFormats[DTypeOf[T]()], rounded[:], []float32{roundToOdd(x)})
	return rounded[0]
}

// Float32 returns the number, exactly.
func (x F16) Float32() float32 { return floatFormats[Float16].values()[x] }

// String formats the number rather than its bits.
func (x F16) String() string { return formatFloat32(x.Float32()) }

// Float32 returns the number, exactly.
func (x BF16) Float32() float32 { return math.Float32frombits(uint32(x) << 16) }

// String formats the number rather than its bits.
func (x BF16) String() string { return formatFloat32(x.Float32()) }

// Float32 returns the number, exactly.
func (x F8E5M2) Float32() float32 { return floatFormats[Float8E5M2].values()[x] }

// String formats the number rather than its bits.
func (x F8E5M2) String() string { return formatFloat32(x.Float32()) }

// Float32 returns the number, exactly.
func (x F8E4M3FN) Float32() float32 { return floatFormats[Float8E4M3FN].values()[x] }

// String formats the number rather than its bits.
func (x F8E4M3FN) String() string { return formatFloat32(x.Float32()) }

// Float32 returns the number, exactly.
func (x F8E4M3FNUZ) Float32() float32 { return floatFormats[Float8E4M3FNUZ].values()[x] }

// String formats the number rather than its bits.
func (x F8E4M3FNUZ) String() string { return formatFloat32(x.Float32()) }

// Float32 returns the number, exactly.
func (x F8E4M3B11FNUZ) Float32() float32 { return floatFormats[Float8E4M3B11FNUZ].values()[x] }

// String formats the number rather than its bits.
func (x F8E4M3B11FNUZ) String() string { return formatFloat32(x.Float32()) }

// Float32 returns the number, exactly.
func (x F8E5M2FNUZ) Float32() float32 { return floatFormats[Float8E5M2FNUZ].values()[x] }

// String formats the number rather than its bits.
func (x F8E5M2FNUZ) String() string { return formatFloat32(x.Float32()) }

// Float32 returns the number, exactly.
func (x F4E2M1FN) Float32() float32 { return floatFormats[Float4E2M1FN].values()[x] }

// String formats the number rather than its bits.
func (x F4E2M1FN) String() string { return formatFloat32(x.Float32()) }

func formatFloat32(x float32) string { return strconv.FormatFloat(float64(x), 'g', -1, 32) }
