package tensor

// Element is the set of Go types that a tensor can hold, one for each dtype.
type Element interface {
	float32 | float64 | complex64 | complex128 | bool | string |
		int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 |
		F16 | BF16 | F8E5M2 | F8E4M3FN | F8E4M3FNUZ | F8E4M3B11FNUZ | F8E5M2FNUZ | F4E2M1FN |
		QI8 | QU8 | QI16 | QU16 | QI32 | I4 | U4 | I2 | U2 |
		VariantData
}

// VariantData is one element of a [Variant] tensor, as plain data. Package
// variant converts it to and from Go values.
type VariantData struct {
	TypeName string
	Metadata []byte
	Tensors  []*Tensor
}

// F16 is an element of [Float16], IEEE half precision. Like every
// [SmallFloat] it holds the number's bits, so F16(1) is not 1.0.
type F16 uint16

// BF16 is an element of [BFloat16], as bits.
type BF16 uint16

// F8E5M2 is an element of [Float8E5M2], as bits.
type F8E5M2 uint8

// F8E4M3FN is an element of [Float8E4M3FN], as bits.
type F8E4M3FN uint8

// F8E4M3FNUZ is an element of [Float8E4M3FNUZ], as bits.
type F8E4M3FNUZ uint8

// F8E4M3B11FNUZ is an element of [Float8E4M3B11FNUZ], as bits.
type F8E4M3B11FNUZ uint8

// F8E5M2FNUZ is an element of [Float8E5M2FNUZ], as bits.
type F8E5M2FNUZ uint8

// F4E2M1FN is an element of [Float4E2M1FN], in the low four bits.
type F4E2M1FN uint8

// QI8 is an element of [QInt8]. The range of quantized integers travels in
// other tensors.
type QI8 int8

// QU8 is an element of [QUint8].
type QU8 uint8

// QI16 is an element of [QInt16].
type QI16 int16

// QU16 is an element of [QUint16].
type QU16 uint16

// QI32 is an element of [QInt32].
type QI32 int32

// I4 is an element of [Int4]. Only its low four bits count.
type I4 int8

// U4 is an element of [Uint4]. Only its low four bits count.
type U4 uint8

// I2 is an element of [Int2]. Only its low two bits count.
type I2 int8

// U2 is an element of [Uint2]. Only its low two bits count.
type U2 uint8
