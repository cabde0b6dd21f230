package tensormap

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/tensor"
)

// Sort puts the entries in an order that depends only on their keys, since
// TensorFlow returns a map in the order of its hash table. Scalar strings come
// first, in byte order. Other keys follow by dtype, then shape, then elements,
// with numbers in ascending order. Maps nested in the values are left as they are.
func (m *Map) Sort() {
	if m.usable() == nil {
		entries := m.present()
		slices.SortFunc(entries, compareEntries)
		m.replace(entries)
	}
}

func compareEntries(a, b entry) int {
	switch {
	case a.named && b.named:
		return strings.Compare(a.key, b.key)
	case a.named:
		return -1
	case b.named:
		return 1
	}
	var aDims, bDims [4]int64
	dt, aShape, x := unpackKey(a.key, aDims[:0])
	bType, bShape, y := unpackKey(b.key, bDims[:0])
	order := cmp.Or(cmp.Compare(dt, bType), slices.Compare(aShape, bShape))
	for order == 0 && x != "" {
		if dt == tensor.String {
			var p, q string
			p, x = cutText(x)
			q, y = cutText(y)
			order = strings.Compare(p, q)
		} else {
			var p, q uint64
			p, x = cutNumber(dt, x)
			q, y = cutNumber(dt, y)
			order = cmp.Compare(p, q)
		}
	}
	return order
}

// cutNumber splits a number, or one part of a complex one, from the front of
// elements. It returns a rank that orders as the numbers do, and that differs
// whenever the bits do.
func cutNumber(dt tensor.DType, elements string) (rank uint64, rest string) {
	const sign = 1 << 63
	width := dt.Size()
	if dt == tensor.Complex64 || dt == tensor.Complex128 {
		width /= 2
	}
	for i := range width {
		rank = rank>>8 | uint64(elements[i])<<56
	}
	switch dt {
	case tensor.Bool, tensor.Uint2, tensor.Uint4, tensor.Uint8, tensor.Uint16, tensor.Uint32, tensor.Uint64,
		tensor.QUint8, tensor.QUint16:
	case tensor.Int2, tensor.Int4, tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64,
		tensor.QInt8, tensor.QInt16, tensor.QInt32:
		rank ^= sign
	case tensor.Float4E2M1FN:
		rank = bits.RotateLeft64(rank, 4) // its sign is in the low nibble
		fallthrough
	default: // a sign and a magnitude
		if rank&sign != 0 {
			rank = ^rank
		} else {
			rank |= sign
		}
	}
	return rank, elements[width:]
}
