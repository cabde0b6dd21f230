package tensor

import "github.com/tensorbridge/tensorbridge/internal/wire"

// The fields of TensorProto and VariantTensorDataProto.
const (
	tagDType      = 1<<3 | wire.Varint
	tagShape      = 2<<3 | wire.Bytes
	tagContent    = 4<<3 | wire.Bytes
	tagStringVal  = 8<<3 | wire.Bytes
	tagVariantVal = 15<<3 | wire.Bytes
	tagFloat8Val  = 18<<3 | wire.Bytes

	tagTypeName = 1<<3 | wire.Bytes
	tagMetadata = 2<<3 | wire.Bytes
	tagTensors  = 3<<3 | wire.Bytes
)

// typedField is the TensorProto field that holds a dtype's values when
// tensor_content does not. Its tag is that of one unpacked value.
type typedField wire.Tag

var typedFields = func() (table [len(dtypes)]typedField) {
	for tag, holds := range map[wire.Tag][]DType{
		5<<3 | wire.Fixed32:  {Float32},
		6<<3 | wire.Fixed64:  {Float64},
		7<<3 | wire.Varint:   {Int32, Uint8, Int16, Int8, Uint16, QInt8, QUint8, QInt16, QUint16, QInt32, Int4, Uint4, Int2, Uint2},
		tagStringVal:         {String},
		9<<3 | wire.Fixed32:  {Complex64},
		10<<3 | wire.Varint:  {Int64},
		11<<3 | wire.Varint:  {Bool},
		12<<3 | wire.Fixed64: {Complex128},
		13<<3 | wire.Varint:  {Float16, BFloat16},
		tagVariantVal:        {Variant},
		16<<3 | wire.Varint:  {Uint32},
		17<<3 | wire.Varint:  {Uint64},
		tagFloat8Val:         {Float8E5M2, Float8E4M3FN, Float8E4M3FNUZ, Float8E4M3B11FNUZ, Float8E5M2FNUZ, Float4E2M1FN},
	} {
		for _, dt := range holds {
			table[dt] = typedField(tag)
		}
	}
	return table
}()

func (f typedField) single() wire.Tag { return wire.Tag(f) }
func (f typedField) packed() wire.Tag { return wire.Tag(f)&^7 | wire.Bytes }
func (f typedField) varints() bool    { return wire.Tag(f)&7 == wire.Varint }

// unit returns the size that a packed run's length is a multiple of.
func (f typedField) unit() int {
	switch wire.Tag(f) & 7 {
	case wire.Fixed32:
		return 4
	case wire.Fixed64:
		return 8
	default:
		return 1
	}
}
