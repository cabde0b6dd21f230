package tensor

import (
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/storage"
)

// maxEmptyRows bounds the slices that spell out a tensor with no elements. The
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
	counts := make([]int, len(dims)) // the slices at each depth
	var total int64
	for depth := range dims {
		counts[depth], _ = dims[:depth].NumElements() // a prefix of a valid shape is valid
		total += int64(counts[depth])
	}
	if total > storage.MaxAlloc()/int64(unsafe.Sizeof(sliceHeader{})) {
		return reflect.Value{}, fmt.Errorf("shape %s needs %d slices, which is more than memory holds", dims, total)
	}
	flat, err := allocate(t.DType(), dims, storage.AllocDirty)
	if err != nil {
		return reflect.Value{}, err
	}
	flat.copyIn(0, t.layout().Data, t.NumElements())
	level := reflect.MakeSlice(reflect.SliceOf(t.DType().info().goType), 0, 0)
	if t.NumElements() > 0 {
		level = reflect.SliceAt(t.DType().info().goType, flat.layout().Data, t.NumElements())
	}
	for depth, count := range slices.Backward(counts) {
		level = splitRows(level, count, int(dims[depth]))
	}
	return level.Index(0), nil
}

// splitRows cuts a []T into a [][]T of count rows of the given length.
func splitRows(flat reflect.Value, count, length int) reflect.Value {
	rows := reflect.MakeSlice(reflect.SliceOf(flat.Type()), count, count)
	headers := unsafe.Slice((*sliceHeader)(rows.UnsafePointer()), count)
	data, rowBytes := flat.UnsafePointer(), length*int(flat.Type().Elem().Size())
	for i := range headers {
		headers[i] = sliceHeader{unsafe.Add(data, i*rowBytes), length, length}
	}
	return rows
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
