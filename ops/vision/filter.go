package vision

import (
	"cmp"

	"github.com/tensorbridge/tensorbridge/ops"
	"github.com/tensorbridge/tensorbridge/tf"
)

// Window says how a filter moves over an image. The zero value visits every
// pixel, and keeps the size.
type Window struct {
	// StrideY and StrideX are the pixels from one position to the next. Zero means 1.
	StrideY, StrideX int
	// RateY and RateX are the pixels from one of the filter's taps to the next. Zero means 1.
	RateY, RateX int
	// Valid keeps the filter within the image: TensorFlow's padding "VALID", not "SAME".
	Valid bool
}

type filtering func(s steps, x, filter tf.Output, strides, rates []int64, padding string) tf.Output

// filtered gives add a batch, a filter of the same dtype and the window's attributes.
func filtered(b *tf.Builder, function string, images, filter any, w Window, add filtering) tf.Output {
	return onBatch(b, function, images, func(s steps, x tf.Output) tf.Output {
		dtype := x.Spec().DType
		switch {
		case min(w.StrideY, w.StrideX, w.RateY, w.RateX) < 0:
			return s.failf("the window %+v has a negative stride or rate", w)
		case !isFloat(dtype):
			return s.failf("got %s, want floats; see ConvertImageDType", dtype)
		}
		padding := "SAME"
		if w.Valid {
			padding = "VALID"
		}
		attr := func(y, x int) []int64 { return []int64{1, int64(cmp.Or(y, 1)), int64(cmp.Or(x, 1)), 1} }
		return add(s, x, ops.Cast(s.Builder, filter, dtype), attr(w.StrideY, w.StrideX), attr(w.RateY, w.RateX), padding)
	})
}

func (s steps) flipped(filter tf.Output) tf.Output {
	return ops.ReverseV2(s.Builder, filter, []int32{0, 1})
}

// Correlate slides a filter, of shape [height, width, channels in, channels out],
// over float images. It is Python's tf.nn.conv2d.
func Correlate(b *tf.Builder, images, filter any, w Window) tf.Output {
	return filtered(b, "Correlate", images, filter, w, func(s steps, x, filter tf.Output, strides, rates []int64, padding string) tf.Output {
		return ops.Conv2D(s.Builder, x, filter, strides, padding, ops.Conv2DDilations(rates))
	})
}

// Convolve is [Correlate] with the filter turned half a circle, as in mathematics.
func Convolve(b *tf.Builder, images, filter any, w Window) tf.Output {
	return filtered(b, "Convolve", images, filter, w, func(s steps, x, filter tf.Output, _, _ []int64, _ string) tf.Output {
		return Correlate(s.Builder, x, s.flipped(filter), w)
	})
}

// Dilation2D takes the greatest sum of a sample and its tap, under a filter of
// shape [height, width, channels]. It is Python's tf.nn.dilation2d, for floats.
func Dilation2D(b *tf.Builder, images, filter any, w Window) tf.Output {
	return filtered(b, "Dilation2D", images, filter, w, func(s steps, x, filter tf.Output, strides, rates []int64, padding string) tf.Output {
		return ops.Dilation2D(s.Builder, x, filter, strides, rates, padding)
	})
}

// Erosion2D is the dual of [Dilation2D], and Python's tf.nn.erosion2d.
func Erosion2D(b *tf.Builder, images, filter any, w Window) tf.Output {
	return filtered(b, "Erosion2D", images, filter, w, func(s steps, x, filter tf.Output, _, _ []int64, _ string) tf.Output {
		return ops.Neg(s.Builder, Dilation2D(s.Builder, ops.Neg(s.Builder, x), s.flipped(filter), w))
	})
}

// SobelX returns the filter with which [Convolve] finds how fast one channel grows to the right.
func SobelX(b *tf.Builder) tf.Output {
	return b.Const([3][3][1][1]float32{{{{1}}, {{0}}, {{-1}}}, {{{2}}, {{0}}, {{-2}}}, {{{1}}, {{0}}, {{-1}}}})
}

// SobelY is [SobelX] for the downward direction.
func SobelY(b *tf.Builder) tf.Output {
	return ops.Transpose(b, SobelX(b.Scope("SobelY")), []int32{1, 0, 2, 3})
}

// SobelEdges returns how fast each channel of float images grows, downward and
// then to the right, in a new last dimension of size 2. It reflects the images at their edges.
func SobelEdges(b *tf.Builder, images any) tf.Output {
	return onBatch(b, "SobelEdges", images, func(s steps, x tf.Output) tf.Output {
		b, dtype := s.Builder, x.Spec().DType
		if !isFloat(dtype) {
			return s.failf("got %s, want floats; see ConvertImageDType", dtype)
		}
		shape := ops.Shape(b, x)
		both := ops.Cast(b, s.flipped(ops.ConcatV2(b, []tf.Output{SobelY(b), SobelX(b)}, 3)), dtype)
		filter := ops.Tile(b, both, ops.ConcatV2(b, []any{[]int32{1, 1}, ops.Slice(b, shape, []int32{3}, []int32{1}), []int32{1}}, 0))
		padded := ops.MirrorPad(b, x, [][]int32{{0, 0}, {1, 1}, {1, 1}, {0, 0}}, "REFLECT")
		edges := ops.DepthwiseConv2dNative(b, padded, filter, []int64{1, 1, 1, 1}, "VALID")
		return ops.EnsureShape(b, ops.Reshape(b, edges, ops.ConcatV2(b, []any{shape, []int32{2}}, 0)), append(x.Spec().Shape, 2))
	})
}
