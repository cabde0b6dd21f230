// Package matrices converts between tensors and gonum's matrices and vectors.
//
// # To a tensor
//
// [FromMatrix] and [FromVector] share gonum's memory when its elements have no
// gaps between them, and copy otherwise. The result is float64; most models need
// a [tensor.Cast] to float32.
//
// # From a tensor
//
// [ToDense] and [ToVecDense] share the memory of a float64 tensor on the Go heap.
// They copy foreign memory, and cast other real dtypes.
package matrices

import (
	"errors"
	"fmt"
	"reflect"

	"gonum.org/v1/gonum/mat"

	"github.com/tensorbridge/tensorbridge/tensor"
)

var errNil = errors.New("nil value")

func isNil(m mat.Matrix) bool {
	v := reflect.ValueOf(m)
	return m == nil || v.Kind() == reflect.Pointer && v.IsNil()
}

// FromMatrix returns a tensor of shape [rows, columns] that shares the memory of
// a [*mat.Dense] with no gap between its rows, and copies any other matrix.
func FromMatrix(m mat.Matrix) (*tensor.Tensor, error) {
	if isNil(m) {
		return nil, fmt.Errorf("matrices: from matrix: %w", errNil)
	}
	rows, columns := m.Dims()
	shape := tensor.Shape{int64(rows), int64(columns)}
	if dense, ok := m.(*mat.Dense); ok {
		if raw := dense.RawMatrix(); raw.Stride == columns || rows == 1 {
			return tensor.FromSlice(raw.Data[:rows*columns], shape)
		}
	}
	t, data, err := tensor.Make[float64](shape)
	if err != nil {
		return nil, fmt.Errorf("matrices: from matrix: %w", err)
	}
	if len(data) > 0 {
		mat.NewDense(rows, columns, data).Copy(m)
	}
	return t, nil
}

// FromVector returns a tensor of one dimension that shares the memory of a
// [*mat.VecDense] with no gap between its elements, and copies any other vector.
func FromVector(v mat.Vector) (*tensor.Tensor, error) {
	if isNil(v) {
		return nil, fmt.Errorf("matrices: from vector: %w", errNil)
	}
	n := v.Len()
	if dense, ok := v.(*mat.VecDense); ok {
		if raw := dense.RawVector(); raw.Inc == 1 {
			return tensor.Vector(raw.Data[:n]), nil
		}
	}
	t, data, err := tensor.Make[float64](tensor.Shape{int64(n)})
	if err != nil {
		return nil, fmt.Errorf("matrices: from vector: %w", err)
	}
	if n > 0 {
		mat.NewVecDense(n, data).CopyVec(v)
	}
	return t, nil
}

// ToDense returns a tensor of two dimensions as a matrix, which shares the memory
// of a float64 tensor on the Go heap and is otherwise a copy.
func ToDense(t *tensor.Tensor) (*mat.Dense, error) {
	data, err := realValues(t, 2)
	if err != nil {
		return nil, fmt.Errorf("matrices: to dense: %w", err)
	}
	rows := int(t.Shape()[0])
	return mat.NewDense(rows, len(data)/rows, data), nil
}

// ToVecDense is [ToDense] for a tensor of one dimension.
func ToVecDense(t *tensor.Tensor) (*mat.VecDense, error) {
	data, err := realValues(t, 1)
	if err != nil {
		return nil, fmt.Errorf("matrices: to vector: %w", err)
	}
	return mat.NewVecDense(len(data), data), nil
}

func realValues(t *tensor.Tensor, rank int) (_ []float64, err error) {
	switch dt := t.DType(); {
	case dt == 0:
		return nil, errNil
	case len(t.Shape()) != rank:
		return nil, fmt.Errorf("shape %s does not have rank %d", t.Shape(), rank)
	case t.NumElements() == 0:
		return nil, fmt.Errorf("gonum has no empty shape such as %s", t.Shape())
	case dt == tensor.Complex64 || dt == tensor.Complex128:
		return nil, fmt.Errorf("%s would lose its imaginary part", dt)
	case dt != tensor.Float64:
		if t, err = tensor.Cast(t, tensor.Float64); err != nil {
			return nil, err
		}
	}
	return tensor.Values[float64](t)
}
