// Package tfexample encodes Go values as tf.train.Example, which is what models
// that start with ParseExample take.
//
// # Feeding a model
//
// [Batch] returns a string tensor with one serialized example in each element.
//
// # One example's bytes
//
// [Marshal] returns them, to store or to send.
package tfexample

import (
	"fmt"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/tensor"
)

// Features is one example. The Go type of each value picks its list:
//
//   - bytes_list: string, []byte (one value) and [][]byte
//   - int64_list: integers, and bools as 0 and 1
//   - float_list: floats, rounded to float32
//
// A value is one of those, slices of them to any depth, or a [*tensor.Tensor],
// and is flattened in row-major order. For a missing feature, leave its name out.
type Features = map[string]any

// Marshal serializes one example. Features are written in order of name, so equal
// examples give equal bytes.
func Marshal(features Features) ([]byte, error) {
	var e encoder
	data, err := e.example(features)
	if err != nil {
		return nil, fmt.Errorf("tfexample: marshal: %w", err)
	}
	return data, nil
}

// Batch returns a string tensor of shape [len(examples)] that holds each example
// as [Marshal] serializes it.
func Batch(examples ...Features) (*tensor.Tensor, error) {
	var e encoder
	elements := make([]string, len(examples))
	for i, features := range examples {
		data, err := e.example(features)
		if err != nil {
			return nil, fmt.Errorf("tfexample: batch: example %d: %w", i, err)
		}
		elements[i] = unsafe.String(unsafe.SliceData(data), len(data))
	}
	return tensor.Vector(elements), nil
}
