package variant

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tensorbridge/tensorbridge/tensor"
)

// TensorFlow's kernels use the offsets inside ragged tensors and sparse matrices
// as they find them, so each one is checked here.

// checkRagged checks a RaggedTensorVariant: row splits, outermost first, then values.
func checkRagged(data *tensor.VariantData) error {
	if err := expectParts(data, 0, max(1, len(data.Tensors))); err != nil {
		return err
	}
	last := len(data.Tensors) - 1
	if len(dimsOf(data.Tensors[last])) == 0 {
		return errors.New("its values are a scalar")
	}
	rows := dimsOf(data.Tensors[last])[0]
	for i, splits := range slices.Backward(data.Tensors[:last]) {
		var err error
		if data.Tensors[0].DType() == tensor.Int32 {
			err = checkSplits[int32](splits, rows)
		} else {
			err = checkSplits[int64](splits, rows)
		}
		if err != nil {
			return fmt.Errorf("row splits %d: %w", i, err)
		}
		rows = int64(splits.NumElements() - 1)
	}
	return nil
}

func checkSplits[T int32 | int64](t *tensor.Tensor, total int64) error {
	splits, err := vectorOf[T](t)
	if err != nil {
		return err
	}
	return checkOffsets(splits, total)
}

func checkOffsets[T int32 | int64](offsets []T, total int64) error {
	if len(offsets) == 0 || offsets[0] != 0 || int64(offsets[len(offsets)-1]) != total || !slices.IsSorted(offsets) {
		return fmt.Errorf("they must rise from 0 to %d", total)
	}
	return nil
}

func vectorOf[T int32 | int64](t *tensor.Tensor) ([]T, error) {
	if want := tensor.DTypeOf[T](); t.DType() != want || len(dimsOf(t)) != 1 {
		return nil, fmt.Errorf("want a vector of %s, got %s%s", want, t.DType(), t.Shape())
	}
	return tensor.Values[T](t)
}

// checkSparseMatrix checks a CSRSparseMatrix: its dense shape, batch pointers, row
// pointers, column indices and values.
func checkSparseMatrix(data *tensor.VariantData) error {
	if err := expectParts(data, 8, 5); err != nil {
		return err
	}
	// The metadata is a C struct: a bool that says "valid", padding, and a dtype.
	values, dtype := data.Tensors[4], tensor.DType(binary.LittleEndian.Uint32(data.Metadata[4:]))
	supported := []tensor.DType{tensor.Float32, tensor.Float64, tensor.Complex64, tensor.Complex128}
	if data.Metadata[0] != 1 || values.DType() != dtype || !slices.Contains(supported, dtype) || len(dimsOf(values)) != 1 {
		return fmt.Errorf("its metadata does not describe a valid matrix of its %s%s values", values.DType(), values.Shape())
	}
	shape, shapeErr := vectorOf[int64](data.Tensors[0])
	batches, batchErr := vectorOf[int32](data.Tensors[1])
	rows, rowErr := vectorOf[int32](data.Tensors[2])
	columns, columnErr := vectorOf[int32](data.Tensors[3])
	if err := cmp.Or(shapeErr, batchErr, rowErr, columnErr); err != nil {
		return err
	}
	if len(shape) == 2 {
		shape = []int64{1, shape[0], shape[1]}
	}
	if _, err := tensor.Shape(shape).NumElements(); err != nil || len(shape) != 3 || slices.Max(shape) > math.MaxInt32 {
		return errors.New("its dense shape is not that of a matrix, or a batch of them, that int32 can index")
	}
	stride := int(shape[1]) + 1
	if int64(len(batches)-1) != shape[0] || int64(len(rows)) != shape[0]*int64(stride) || len(columns) != values.NumElements() {
		return errors.New("the lengths of its parts disagree")
	}
	if err := checkOffsets(batches, int64(len(columns))); err != nil {
		return fmt.Errorf("batch pointers: %w", err)
	}
	for b := range len(batches) - 1 {
		if err := checkOffsets(rows[b*stride:][:stride], int64(batches[b+1]-batches[b])); err != nil {
			return fmt.Errorf("row pointers of matrix %d: %w", b, err)
		}
	}
	if i := slices.IndexFunc(columns, func(c int32) bool { return c < 0 || int64(c) >= shape[2] }); i >= 0 {
		return fmt.Errorf("column index %d is outside its %d columns", columns[i], shape[2])
	}
	return nil
}
