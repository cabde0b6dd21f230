package vision

import (
	"math"

	"github.com/tensorbridge/tensorbridge/ops"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// CropAndResize cuts boxes out of a batch, and resizes each to one size, as
// float32. boxes is [n, 4]: top, left, bottom and right, from 0 to 1. boxIndices
// is [n], and says which row each is in. One image counts as a batch of one, and
// the result is always a batch of n.
func CropAndResize(b *tf.Builder, images, boxes, boxIndices any, height, width int, optional ...ops.CropAndResizeAttr) tf.Output {
	return onImages(b, "CropAndResize", images, func(s steps, x tf.Output) tf.Output {
		return ops.CropAndResize(s.Builder, s.withRank(x, 4), boxes, boxIndices, s.size(height, width), optional...)
	})
}

// DrawBoundingBoxes outlines boxes, one pixel wide, and keeps the images' dtype.
// boxes is [n, 4] as in [CropAndResize], or [batch, n, 4] for a batch. They take
// the colours in turn, which are [m, channels], from 0 to 1, or nil for TensorFlow's own.
func DrawBoundingBoxes(b *tf.Builder, images, boxes, colors any) tf.Output {
	return onBatch(b, "DrawBoundingBoxes", images, func(s steps, x tf.Output) tf.Output {
		return s.asFloats(x, func(x tf.Output) tf.Output {
			boxes := s.withRank(s.float32s(boxes), 3)
			if colors == nil {
				return ops.DrawBoundingBoxes(s.Builder, x, boxes)
			}
			return ops.DrawBoundingBoxesV2(s.Builder, x, boxes, colors)
		})
	})
}

// ExtractGlimpse cuts a window of one size out of each float32 image. offsets is
// [2], down and across, or [batch, 2] for a batch. By default they place the
// window's centre, from -1 to 1, and noise fills what lies outside the image.
func ExtractGlimpse(b *tf.Builder, images any, height, width int, offsets any, optional ...ops.ExtractGlimpseV2Attr) tf.Output {
	return onBatch(b, "ExtractGlimpse", images, func(s steps, x tf.Output) tf.Output {
		// Its default would contradict any other noise that the caller asks for.
		optional := append([]ops.ExtractGlimpseV2Attr{ops.ExtractGlimpseV2UniformNoise(false)}, optional...)
		return ops.ExtractGlimpseV2(s.Builder, x, s.size(height, width), s.withRank(s.float32s(offsets), 2), optional...)
	})
}

// NonMaxSuppression returns the indices of up to most boxes, from the best score
// down. It skips a box whose intersection over union with a chosen one is above
// iouThreshold. boxes is [n, 4] and scores is [n].
func NonMaxSuppression(b *tf.Builder, boxes, scores any, most int, iouThreshold float64) tf.Output {
	return ops.NonMaxSuppressionV3(b, boxes, scores, most, iouThreshold, math.Inf(-1))
}

func (s steps) float32s(x any) tf.Output { return ops.Cast(s.Builder, x, tensor.Float32) }

// withRank adds a batch dimension to what is one short of a rank.
func (s steps) withRank(x tf.Output, rank int) tf.Output {
	if len(x.Spec().Shape) != rank-1 {
		return x
	}
	return ops.ExpandDims(s.Builder, x, 0)
}
