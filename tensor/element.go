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

// Floats that Go lacks. Each holds the number's bits, so F16(1) is not 1.0.
type (
	F16           uint16 // an element of [Float16]: IEEE half precision
	BF16          uint16 // an element of [BFloat16]
	F8E5M2        uint8  // an element of [Float8E5M2]
	F8E4M3FN      uint8  // an element of [Float8E4M3FN]
	F8E4M3FNUZ    uint8  // an element of [Float8E4M3FNUZ]
	F8E4M3B11FNUZ uint8  // an element of [Float8E4M3B11FNUZ]
	F8E5M2FNUZ    uint8  // an element of [Float8E5M2FNUZ]
	F4E2M1FN      uint8  // an element of [Float4E2M1FN], in the low four bits
)

// Quantized integers. Their range travels in other tensors.
type (
	QI8  int8   // an element of [QInt8]
	QU8  uint8  // an element of [QUint8]
	QI16 int16  // an element of [QInt16]
	QU16 uint16 // an element of [QUint16]
	QI32 int32  // an element of [QInt32]
)

// Narrow integers. Each takes a whole byte, of which only the low bits count.
type (
	I4 int8  // an element of [Int4]
	U4 uint8 // an element of [Uint4]
	I2 int8  // an element of [Int2]
	U2 uint8 // an element of [Uint2]
)
