package tensor

import (
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/storage"
)

// maxEmptyRows bounds the slices that Nested makes for a tensor with no elements. The
// shape [2^40,0] costs nothing as a tensor and terabytes as slices.
const maxEmptyRows = 1 << 24

// Nested copies the elements into nested slices, the reverse of [Of]: a float32
// scalar gives a float32, and a matrix gives a [][]float32. Variants are copied
// as plain data, and still share their metadata and tensors.
func (t *Tensor) Nested() (any, error) {
	v, err := t.nested()
	if err != nil {
		return nil, fmt.Errorf("tensor: nested: %w", err)
	}
	return v.Interface(), nil
}

func (t *Tensor) nested() (reflect.Value, error) {
	if err := t.array().Acquire(); err != nil {
		return reflect.Value{}, err
	}
	defer t.array().Release()
	dims := t.dims()
	if err := checkEmptyRows(dims); err != nil {
		return reflect.Value{}, err
	}
	var total int64 // the slices at every depth
	for depth, count := 0, int64(1); depth < len(dims) && total <= storage.MaxAlloc(); depth++ {
		total, count = total+count, count*dims[depth]
	}
	if total > storage.MaxAlloc()/int64(unsafe.Sizeof(sliceHeader{})) {
		return reflect.Value{}, fmt.Errorf("shape %s needs more slices than memory holds", dims)
	}
	// Slices of every type look alike to the collector, so one array holds them all,
	// depth after depth. It is allocated first, so that any collection that this starts
	// can finish while the elements are copied.
	headers := make([]sliceHeader, total)
	data, goType := t.copyOfElements(), t.DType().info().goType
	if len(dims) == 0 {
		return reflect.NewAt(goType, data).Elem(), nil
	}
	level, rest := headers[:1], headers[1:]
	for depth, dim := range dims {
		length, next := int(dim), rest[:0]
		if depth == len(dims)-1 {
			cutRows(level, data, length, t.DType().info().stride)
		} else if next = rest[:len(level)*length]; len(next) > 0 {
			cutRows(level, unsafe.Pointer(&next[0]), length, int(unsafe.Sizeof(sliceHeader{})))
		} else {
			cutRows(level, data, 0, 0)
		}
		level, rest, goType = next, rest[len(next):], reflect.SliceOf(goType)
	}
	return reflect.NewAt(goType, unsafe.Pointer(&headers[0])).Elem(), nil
}

// copyOfElements returns the address, never nil, of a copy of an acquired tensor's elements.
func (t *Tensor) copyOfElements() unsafe.Pointer {
	switch {
	case t.NumElements() == 0:
		return unsafe.Pointer(&[0]VariantData{})
	case t.DType() == String:
		return unsafe.Pointer(&slices.Clone(storage.Elements[string](t.array()))[0])
	case t.DType() == Variant:
		return unsafe.Pointer(&slices.Clone(storage.Elements[VariantData](t.array()))[0])
	default:
		return unsafe.Pointer(&storage.Clone(t.bytes())[0])
	}
}

// cutRows makes rows into consecutive slices of data, whose elements are stride bytes apart.
func cutRows(rows []sliceHeader, data unsafe.Pointer, length, stride int) {
	for i := range rows {
		rows[i] = sliceHeader{unsafe.Add(data, i*length*stride), length, length}
	}
}

// checkEmptyRows refuses a shape with no elements but absurdly many rows.
func checkEmptyRows(shape Shape) error {
	zero := slices.Index(shape, 0)
	total := 0
	for depth := range zero + 1 {
		rows, err := shape[:depth].NumElements()
		if err != nil {
			return err
		}
		if rows > maxEmptyRows-total {
			return fmt.Errorf("shape %s has more than %d empty rows", shape.String(), maxEmptyRows)
		}
		total += rows
	}
	return nil
}
