package flat

import (
	"fmt"

	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Form is a dialect of the layout.
type Form uint8

const (
	// Torch is graphlearn_torch's TensorMapSerializer: torch's dtype codes, no
	// padding and no strings.
	Torch Form = iota
	// Aligned has TensorFlow's dtype numbers, and zeros before each payload up to
	// a multiple of storage.Alignment. A payload of strings is the length of each,
	// then the bytes of each.
	Aligned
)

const (
	word = 8
	// CountSize is the size of the entry count that starts a block.
	CountSize = word
	// fixedHeader is an entry's key length, dtype, rank and payload length.
	fixedHeader = 3*word + 1
)

// Codec converts between blocks and maps of type M.
type Codec[M any] interface {
	Size(m M) (int, error)
	Append(dst []byte, m M) ([]byte, error)
	// Parse returns a map whose tensors share data. On success the map takes over
	// the caller's hold on owner.
	Parse(data []byte, owner *storage.Buffer) (M, error)
	// ForStream returns a Codec that parses faster while blocks repeat their keys.
	ForStream() Codec[M]
}

// AlignedMaps is the Codec[*tensormap.Map] of the Aligned form. tensormap sets
// it, so that shmqueue can reach a Map's insides without their being exported.
var AlignedMaps any

// padding returns the bytes between a header that ends at offset and its payload.
func (f Form) padding(offset int) int {
	if f == Aligned {
		return -offset & (storage.Alignment - 1)
	}
	return 0
}

// torchTypes is indexed by c10::ScalarType. Torch defines no storage for its
// sub-byte integers, so they are not taken for TensorFlow's.
var torchTypes = [...]struct {
	dtype tensor.DType
	name  string // only of those that TensorFlow lacks
}{
	0: {dtype: tensor.Uint8}, 1: {dtype: tensor.Int8}, 2: {dtype: tensor.Int16},
	3: {dtype: tensor.Int32}, 4: {dtype: tensor.Int64},
	5: {dtype: tensor.Float16}, 6: {dtype: tensor.Float32}, 7: {dtype: tensor.Float64},
	8: {name: "complex32"}, 9: {dtype: tensor.Complex64}, 10: {dtype: tensor.Complex128},
	11: {dtype: tensor.Bool},
	12: {dtype: tensor.QInt8}, 13: {dtype: tensor.QUint8}, 14: {dtype: tensor.QInt32},
	15: {dtype: tensor.BFloat16},
	16: {name: "quint4x2"}, 17: {name: "quint2x4"},
	18: {name: "bits1x8"}, 19: {name: "bits2x4"}, 20: {name: "bits4x2"}, 21: {name: "bits8"}, 22: {name: "bits16"},
	23: {dtype: tensor.Float8E5M2}, 24: {dtype: tensor.Float8E4M3FN},
	25: {dtype: tensor.Float8E5M2FNUZ}, 26: {dtype: tensor.Float8E4M3FNUZ},
	27: {dtype: tensor.Uint16}, 28: {dtype: tensor.Uint32}, 29: {dtype: tensor.Uint64},
	30: {name: "uint1"}, 31: {name: "uint2"}, 32: {name: "uint3"}, 33: {name: "uint4"},
	34: {name: "uint5"}, 35: {name: "uint6"}, 36: {name: "uint7"},
	37: {name: "int1"}, 38: {name: "int2"}, 39: {name: "int3"}, 40: {name: "int4"},
	41: {name: "int5"}, 42: {name: "int6"}, 43: {name: "int7"},
	44: {name: "float8_e8m0fnu"}, 45: {name: "float4_e2m1fn_x2"},
}

// dialect maps a Form's dtype bytes both ways.
type dialect struct {
	dtypes [256]tensor.DType // 0 where the byte names no dtype that the form carries
	codes  [256]byte
}

var dialects = func() (d [2]dialect) {
	for code, t := range torchTypes {
		d[Torch].dtypes[code], d[Torch].codes[t.dtype] = t.dtype, byte(code)
	}
	for dt := range tensor.DType(len(d[Aligned].dtypes)) {
		if dt.Size() > 0 || dt == tensor.String {
			d[Aligned].dtypes[dt], d[Aligned].codes[dt] = dt, byte(dt)
		}
	}
	return d
}()

// carries reports whether the form can hold a dtype.
func (f Form) carries(dt tensor.DType) bool {
	d := &dialects[f]
	return dt != 0 && d.dtypes[d.codes[byte(dt)]] == dt
}

// unsupportedDTypeError is the error for a dtype that the form cannot hold.
func (f Form) unsupportedDTypeError(dt tensor.DType) error {
	if f == Torch {
		return fmt.Errorf("torch has no dtype for %s", dt)
	}
	return fmt.Errorf("%s is neither a fixed-width dtype nor string", dt)
}

// unknownCode explains a dtype byte that cannot be read.
func (f Form) unknownCode(code byte) error {
	if f == Torch && int(code) < len(torchTypes) {
		return fmt.Errorf("torch's %s (code %d) has no TensorFlow dtype", torchTypes[code].name, code)
	}
	return fmt.Errorf("unknown dtype code %d", code)
}

// EntryError says which entry err is about. Damage can make a key of any length.
func EntryError(key string, offset int, err error) error {
	const longest = 100
	if len(key) > longest {
		key = key[:longest] + "..."
	}
	return fmt.Errorf("key %q at offset %d: %w", key, offset, err)
}
