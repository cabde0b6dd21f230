package vision

import (
	"fmt"

	"github.com/tensorbridge/tensorbridge/ops"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// steps adds the operations of one function.
type steps struct {
	*tf.Builder
	function string
}

func (s steps) failf(format string, args ...any) tf.Output {
	return s.Fail(fmt.Errorf("vision.%s: %w", s.function, fmt.Errorf(format, args...)))
}

// failed reports an Output whose mistake has been recorded already.
func failed(x tf.Output) bool { return x.Name() == "" }

type composite func(s steps, x tf.Output) tf.Output

// compose gives add its input as an Output, and keeps b's name for the result.
func compose(b *tf.Builder, function string, input any, add composite) tf.Output {
	s := steps{b.Scope(function), function}
	x := ops.Identity(s.Builder, input)
	if failed(x) {
		return x
	}
	return ops.Identity(b, add(s, x))
}

// onImages is compose for an image or a batch.
func onImages(b *tf.Builder, function string, images any, add composite) tf.Output {
	return compose(b, function, images, func(s steps, x tf.Output) tf.Output {
		switch spec := x.Spec(); {
		case spec.AnyRank:
			return s.failf("the image's rank is unknown; state it with ops.EnsureShape")
		case len(spec.Shape) != 3 && len(spec.Shape) != 4:
			return s.failf("got %s, want [height,width,channels] or [batch,height,width,channels]", spec)
		}
		return add(s, x)
	})
}

// onBatch is onImages for operations that take only a batch.
func onBatch(b *tf.Builder, function string, images any, add composite) tf.Output {
	return onImages(b, function, images, func(s steps, x tf.Output) tf.Output {
		if len(x.Spec().Shape) == 4 {
			return add(s, x)
		}
		return ops.Squeeze(s.Builder, add(s, ops.ExpandDims(s.Builder, x, 0)), ops.SqueezeAxis([]int64{0}))
	})
}

// sizeOf returns a batch's height and width, as a vector of the dtype.
func (s steps) sizeOf(batch tf.Output, dtype tensor.DType) tf.Output {
	if shape := batch.Spec().Shape; len(shape) == 4 && min(shape[1], shape[2]) >= 0 {
		return ops.Cast(s.Builder, []int64(shape[1:3]), dtype) // a constant lets TensorFlow infer the shapes that follow
	}
	return ops.Cast(s.Builder, ops.Slice(s.Builder, ops.Shape(s.Builder, batch), []int32{1}, []int32{2}), dtype)
}

// channelsOf returns the size of the last dimension, or -1 if it is unknown.
func channelsOf(x tf.Output) int64 {
	if shape := x.Spec().Shape; len(shape) > 0 {
		return shape[len(shape)-1]
	}
	return -1
}

// needChannels checks their number now if it is known, and otherwise when the graph runs.
func (s steps) needChannels(x tf.Output, want int64) tf.Output {
	if got := channelsOf(x); got >= 0 && got != want {
		return s.failf("got %d channels, want %d", got, want)
	}
	shape := x.Spec().Shape
	shape[len(shape)-1] = want
	return ops.EnsureShape(s.Builder, x, shape)
}
