package restjson

import (
	"fmt"

	"github.com/tensorbridge/tensorbridge/tensor"
)

type kind int

const (
	signedKind kind = iota
	unsignedKind
	floatKind
	narrowFloatKind // goes through a cast, since Go has no such number
	boolKind
	stringKind
)

// encoding is how a dtype's elements appear in JSON.
type encoding struct {
	kind kind
	bits int
}

func (e encoding) isFloat() bool  { return e.kind == floatKind || e.kind == narrowFloatKind }
func (e encoding) isNumber() bool { return e.kind != boolKind && e.kind != stringKind }

func encodingOf(dt tensor.DType) (encoding, error) {
	bits := 8 * dt.Size()
	switch dt {
	case tensor.Float32, tensor.Float64:
		return encoding{floatKind, bits}, nil
	case tensor.Float16, tensor.BFloat16, tensor.Float8E5M2, tensor.Float8E4M3FN, tensor.Float8E4M3FNUZ,
		tensor.Float8E4M3B11FNUZ, tensor.Float8E5M2FNUZ:
		return encoding{narrowFloatKind, 64}, nil
	case tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64, tensor.QInt8, tensor.QInt16, tensor.QInt32:
		return encoding{signedKind, bits}, nil
	case tensor.Uint8, tensor.Uint16, tensor.Uint32, tensor.Uint64, tensor.QUint8, tensor.QUint16:
		return encoding{unsignedKind, bits}, nil
	case tensor.Bool:
		return encoding{boolKind, bits}, nil
	case tensor.String:
		return encoding{kind: stringKind}, nil
	}
	return encoding{}, fmt.Errorf("%w: %v", ErrDType, dt)
}
