package tensor

import (
	"fmt"
	"reflect"
)

// DType is a tensor's element type. Its values are TensorFlow's own numbers.
type DType int32

// The dtypes. [Element] lists the Go type of each.
const (
	Float32           DType = 1
	Float64           DType = 2
	Int32             DType = 3
	Uint8             DType = 4
	Int16             DType = 5
	Int8              DType = 6
	String            DType = 7
	Complex64         DType = 8
	Int64             DType = 9
	Bool              DType = 10
	QInt8             DType = 11
	QUint8            DType = 12
	QInt32            DType = 13
	BFloat16          DType = 14
	QInt16            DType = 15
	QUint16           DType = 16
	Uint16            DType = 17
	Complex128        DType = 18
	Float16           DType = 19
	Resource          DType = 20 // appears in graphs and signatures; no Tensor has it
	Variant           DType = 21
	Uint32            DType = 22
	Uint64            DType = 23
	Float8E5M2        DType = 24
	Float8E4M3FN      DType = 25
	Float8E4M3FNUZ    DType = 26
	Float8E4M3B11FNUZ DType = 27
	Float8E5M2FNUZ    DType = 28
	Int4              DType = 29
	Uint4             DType = 30
	Int2              DType = 31
	Uint2             DType = 32
	Float4E2M1FN      DType = 33
)

type dtypeInfo struct {
	name   string
	goType reflect.Type
	width  int // 0 unless fixed-width
	stride int // the size of goType
}

func describe[T Element](name string) dtypeInfo {
	t := reflect.TypeFor[T]()
	info := dtypeInfo{name: name, goType: t, stride: int(t.Size())}
	if t.Kind() != reflect.String && t.Kind() != reflect.Struct {
		info.width = info.stride
	}
	return info
}

var dtypes = [...]dtypeInfo{
	Float32:           describe[float32]("float32"),
	Float64:           describe[float64]("float64"),
	Int32:             describe[int32]("int32"),
	Uint8:             describe[uint8]("uint8"),
	Int16:             describe[int16]("int16"),
	Int8:              describe[int8]("int8"),
	String:            describe[string]("string"),
	Complex64:         describe[complex64]("complex64"),
	Int64:             describe[int64]("int64"),
	Bool:              describe[bool]("bool"),
	QInt8:             describe[QI8]("qint8"),
	QUint8:            describe[QU8]("quint8"),
	QInt32:            describe[QI32]("qint32"),
	BFloat16:          describe[BF16]("bfloat16"),
	QInt16:            describe[QI16]("qint16"),
	QUint16:           describe[QU16]("quint16"),
	Uint16:            describe[uint16]("uint16"),
	Complex128:        describe[complex128]("complex128"),
	Float16:           describe[F16]("float16"),
	Resource:          {name: "resource"},
	Variant:           describe[VariantData]("variant"),
	Uint32:            describe[uint32]("uint32"),
	Uint64:            describe[uint64]("uint64"),
	Float8E5M2:        describe[F8E5M2]("float8_e5m2"),
	Float8E4M3FN:      describe[F8E4M3FN]("float8_e4m3fn"),
	Float8E4M3FNUZ:    describe[F8E4M3FNUZ]("float8_e4m3fnuz"),
	Float8E4M3B11FNUZ: describe[F8E4M3B11FNUZ]("float8_e4m3b11fnuz"),
	Float8E5M2FNUZ:    describe[F8E5M2FNUZ]("float8_e5m2fnuz"),
	Int4:              describe[I4]("int4"),
	Uint4:             describe[U4]("uint4"),
	Int2:              describe[I2]("int2"),
	Uint2:             describe[U2]("uint2"),
	Float4E2M1FN:      describe[F4E2M1FN]("float4_e2m1fn"),
}

// info returns the zero dtypeInfo for a number that is no dtype.
func (d DType) info() *dtypeInfo {
	if d < 0 || int(d) >= len(dtypes) {
		d = 0
	}
	return &dtypes[d]
}

// String returns the name that Python TensorFlow uses, such as "float32".
func (d DType) String() string {
	if name := d.info().name; name != "" {
		return name
	}
	return fmt.Sprintf("dtype(%d)", int32(d))
}

// Size returns the bytes in one element, or 0 if d is not a fixed-width dtype.
func (d DType) Size() int { return d.info().width }

// valueMask selects the bits that count in an element of one byte.
func (d DType) valueMask() byte {
	switch d {
	case Int4, Uint4, Float4E2M1FN:
		return 0x0f
	case Int2, Uint2:
		return 0x03
	default:
		return 0xff
	}
}

// DTypeOf returns the dtype whose elements have the Go type T.
func DTypeOf[T Element]() DType {
	switch any((*T)(nil)).(type) {
	case *float32:
		return Float32
	case *float64:
		return Float64
	case *int32:
		return Int32
	case *uint8:
		return Uint8
	case *int16:
		return Int16
	case *int8:
		return Int8
	case *string:
		return String
	case *complex64:
		return Complex64
	case *int64:
		return Int64
	case *bool:
		return Bool
	case *QI8:
		return QInt8
	case *QU8:
		return QUint8
	case *QI32:
		return QInt32
	case *BF16:
		return BFloat16
	case *QI16:
		return QInt16
	case *QU16:
		return QUint16
	case *uint16:
		return Uint16
	case *complex128:
		return Complex128
	case *F16:
		return Float16
	case *uint32:
		return Uint32
	case *uint64:
		return Uint64
	case *F8E5M2:
		return Float8E5M2
	case *F8E4M3FN:
		return Float8E4M3FN
	case *F8E4M3FNUZ:
		return Float8E4M3FNUZ
	case *F8E4M3B11FNUZ:
		return Float8E4M3B11FNUZ
	case *F8E5M2FNUZ:
		return Float8E5M2FNUZ
	case *I4:
		return Int4
	case *U4:
		return Uint4
	case *I2:
		return Int2
	case *U2:
		return Uint2
	case *F4E2M1FN:
		return Float4E2M1FN
	default:
		return Variant
	}
}
