package vision

import (
	"github.com/tensorbridge/tensorbridge/ops"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// CropToBoundingBox cuts out a rectangle, which must lie within the images.
func CropToBoundingBox(b *tf.Builder, images any, top, left, height, width int) tf.Output {
	return onBatch(b, "CropToBoundingBox", images, func(s steps, x tf.Output) tf.Output {
		if top < 0 || left < 0 {
			return s.failf("top %d and left %d must not be negative", top, left)
		}
		return s.withSize(s.crop(x, []int{top, left}, s.size(height, width)), height, width)
	})
}

// PadToBoundingBox puts images at an offset in a larger rectangle of zeros.
func PadToBoundingBox(b *tf.Builder, images any, top, left, height, width int) tf.Output {
	return onBatch(b, "PadToBoundingBox", images, func(s steps, x tf.Output) tf.Output {
		switch shape := x.Spec().Shape; {
		case top < 0 || left < 0:
			return s.failf("top %d and left %d must not be negative", top, left)
		case int64(top)+shape[1] > int64(height) || int64(left)+shape[2] > int64(width):
			return s.failf("from %d, %d the image does not fit in %d by %d", top, left, height, width)
		}
		return s.withSize(s.pad(x, []int{top, left}, s.size(height, width)), height, width)
	})
}

// ResizeWithCropOrPad gives images a size by cutting or padding both ends of each
// side. It scales nothing.
func ResizeWithCropOrPad(b *tf.Builder, images any, height, width int) tf.Output {
	return onBatch(b, "ResizeWithCropOrPad", images, func(s steps, x tf.Output) tf.Output {
		b, size, own := s.Builder, s.size(height, width), s.sizeOf(x, tensor.Int32)
		kept := ops.Minimum(b, size, own)
		margin := func(of tf.Output) tf.Output { return ops.FloorDiv(b, ops.Sub(b, of, kept), 2) }
		return s.withSize(s.pad(s.crop(x, margin(own), kept), margin(size), size), height, width)
	})
}

// CentralCrop keeps this fraction of the height and of the width, around the centre.
func CentralCrop(b *tf.Builder, images any, fraction float64) tf.Output {
	return onBatch(b, "CentralCrop", images, func(s steps, x tf.Output) tf.Output {
		if !(fraction > 0 && fraction <= 1) {
			return s.failf("the fraction must be above 0 and at most 1, not %v", fraction)
		}
		b, own := s.Builder, s.sizeOf(x, tensor.Float64)
		margin := ops.Cast(b, ops.Mul(b, ops.Sub(b, own, ops.Mul(b, own, fraction)), 0.5), tensor.Int32)
		return s.crop(x, margin, ops.Sub(b, s.sizeOf(x, tensor.Int32), ops.Mul(b, margin, 2)))
	})
}

// crop and pad take vectors of two int32s: down, then across.
func (s steps) crop(batch tf.Output, offset any, size tf.Output) tf.Output {
	b := s.Builder
	cropped := ops.Slice(b, batch, s.between(0, offset), s.between(-1, size))
	return s.keepingOuterSizes(cropped, batch)
}

func (s steps) pad(batch tf.Output, offset any, size tf.Output) tf.Output {
	b := s.Builder
	after := ops.Sub(b, ops.Sub(b, size, offset), s.sizeOf(batch, tensor.Int32))
	padded := ops.Pad(b, batch, ops.Pack(b, []any{s.between(0, offset), s.between(0, after)}, ops.PackAxis(1)))
	return s.keepingOuterSizes(padded, batch)
}

// between extends a height and width to a batch's four dimensions.
func (s steps) between(outer int32, pair any) tf.Output {
	return ops.ConcatV2(s.Builder, []any{[]int32{outer}, pair, []int32{outer}}, 0)
}

// keepingOuterSizes tells TensorFlow that the rows and channels are those of before.
func (s steps) keepingOuterSizes(batch, before tf.Output) tf.Output {
	if failed(batch) {
		return batch
	}
	shape := before.Spec().Shape
	return ops.EnsureShape(s.Builder, batch, tensor.Shape{shape[0], -1, -1, shape[3]})
}

// FlipLeftRight mirrors images.
func FlipLeftRight(b *tf.Builder, images any) tf.Output {
	return onImages(b, "FlipLeftRight", images, func(s steps, x tf.Output) tf.Output { return ops.ReverseV2(s.Builder, x, []int32{-2}) })
}

// FlipUpDown puts the top row at the bottom.
func FlipUpDown(b *tf.Builder, images any) tf.Output {
	return onImages(b, "FlipUpDown", images, func(s steps, x tf.Output) tf.Output { return ops.ReverseV2(s.Builder, x, []int32{-3}) })
}

// Transpose swaps the height and the width.
func Transpose(b *tf.Builder, images any) tf.Output {
	return onBatch(b, "Transpose", images, func(s steps, x tf.Output) tf.Output { return ops.Transpose(s.Builder, x, []int32{0, 2, 1, 3}) })
}

// Rot90 turns images counterclockwise by k right angles.
func Rot90(b *tf.Builder, images any, k int) tf.Output {
	return onImages(b, "Rot90", images, func(s steps, x tf.Output) tf.Output {
		switch k & 3 {
		case 1:
			return Transpose(s.Builder, FlipLeftRight(s.Builder, x))
		case 2:
			return ops.ReverseV2(s.Builder, x, []int32{-3, -2})
		case 3:
			return FlipLeftRight(s.Builder, Transpose(s.Builder, x))
		}
		return x
	})
}
