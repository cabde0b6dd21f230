package classes

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tensorbridge/tensorbridge/tensor"
)

// wide returns the scores, and how many of them lie along the last axis.
func wide(scores *tensor.Tensor) (values []float64, classes int, err error) {
	shape := scores.Shape()
	if len(shape) == 0 || shape[len(shape)-1] < 2 {
		return nil, 0, fmt.Errorf("its shape is %v, and the last axis must hold two or more classes", shape)
	}
	cast, err := tensor.Cast(scores, tensor.Float64)
	if err != nil {
		return nil, 0, err
	}
	values, err = tensor.Values[float64](cast)
	return values, int(shape[len(shape)-1]), err
}

func narrow(values []float64, shape tensor.Shape, dt tensor.DType) (*tensor.Tensor, error) {
	t, err := tensor.FromSlice(values, shape)
	if err != nil {
		return nil, err
	}
	return tensor.Cast(t, dt)
}

// Softmax turns logits into probabilities along the last axis.
func Softmax(logits *tensor.Tensor) (*tensor.Tensor, error) {
	values, classes, err := wide(logits)
	if err != nil {
		return nil, err
	}
	for row := range slices.Chunk(values, classes) {
		most, sum := slices.Max(row), 0.0
		for i, v := range row {
			row[i] = math.Exp(v - most)
			sum += row[i]
		}
		for i := range row {
			row[i] /= sum
		}
	}
	return narrow(values, logits.Shape(), logits.DType())
}

// Best holds tensors of shape [rows, k], with the best class of each row first.
type Best struct {
	Classes, Scores *tensor.Tensor
	Labels          *tensor.Tensor // nil if there are none
}

// Top picks the k highest scores of each row, or all if there are fewer. Of equal
// ones the earlier comes first, as in tf.math.top_k. The shape is [classes] or
// [rows, classes], with any axes of size 1 between.
func Top(scores *tensor.Tensor, k int, labels []string) (best Best, err error) {
	values, classes, err := wide(scores)
	if err != nil {
		return best, err
	}
	rows := len(values) / classes
	if shape := scores.Shape(); len(shape) > 1 && shape[0] != int64(rows) {
		return best, fmt.Errorf("its shape is %v, and not [rows,classes]", shape)
	}
	if labels != nil && len(labels) != classes {
		return best, fmt.Errorf("it has %d classes, and there are %d labels", classes, len(labels))
	}
	k = min(k, classes)
	shape := tensor.Shape{int64(rows), int64(k)}
	picked, pickedScores := make([]int64, 0, rows*k), make([]float64, 0, rows*k)
	for row := range slices.Chunk(values, classes) {
		picked = appendTop(picked, row, k)
		for _, class := range picked[len(picked)-k:] {
			pickedScores = append(pickedScores, row[class])
		}
	}
	if best.Classes, err = tensor.FromSlice(picked, shape); err != nil {
		return best, err
	}
	if best.Scores, err = narrow(pickedScores, shape, scores.DType()); err != nil || labels == nil {
		return best, err
	}
	names := make([]string, len(picked))
	for i, class := range picked {
		names[i] = labels[class]
	}
	best.Labels, err = tensor.FromSlice(names, shape)
	return best, err
}

// appendTop keeps the best so far in order. NaN ranks last.
func appendTop(dst []int64, row []float64, k int) []int64 {
	start := len(dst)
	for class, score := range row {
		if len(dst) == start+k {
			if !cmp.Less(row[dst[len(dst)-1]], score) {
				continue
			}
			dst = dst[:len(dst)-1]
		}
		at := len(dst)
		for at > start && cmp.Less(row[dst[at-1]], score) {
			at--
		}
		dst = slices.Insert(dst, at, int64(class))
	}
	return dst
}
