package vision

import (
	"slices"

	"github.com/tensorbridge/tensorbridge/ops"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// ResizeOption is a method of resizing, or varies one.
type ResizeOption string

// The methods. Bilinear is the default.
const (
	Bilinear      ResizeOption = "bilinear"
	Nearest       ResizeOption = "nearest"
	Bicubic       ResizeOption = "bicubic"
	Area          ResizeOption = "area"
	Lanczos3      ResizeOption = "lanczos3"
	Lanczos5      ResizeOption = "lanczos5"
	Gaussian      ResizeOption = "gaussian"
	MitchellCubic ResizeOption = "mitchellcubic"
)

const (
	// Antialias widens a method's filter as the image shrinks. Nearest and Area ignore it.
	Antialias ResizeOption = "antialias"
	// PreserveAspectRatio makes the height and width of [Resize] a box that the image fits into.
	PreserveAspectRatio ResizeOption = "preserve_aspect_ratio"
)

// Resize stretches images to a size. The result is float32 at the samples' own
// scale, except that Nearest keeps the dtype.
func Resize(b *tf.Builder, images any, height, width int, options ...ResizeOption) tf.Output {
	return onBatch(b, "Resize", images, func(s steps, x tf.Output) tf.Output {
		size := s.size(height, width)
		if slices.Contains(options, PreserveAspectRatio) {
			own := s.sizeOf(x, tensor.Float32)
			scale := ops.Min(s.Builder, s.divide(s.float32s(size), own), 0)
			size = ops.Cast(s.Builder, ops.Round(s.Builder, ops.Mul(s.Builder, scale, own)), tensor.Int32)
		}
		return s.resize(x, size, options)
	})
}

// ResizeWithPad resizes images, in proportion, until they fit a size, and centres
// them in it on zeros. That is also called letterboxing.
func ResizeWithPad(b *tf.Builder, images any, height, width int, options ...ResizeOption) tf.Output {
	return onBatch(b, "ResizeWithPad", images, func(s steps, x tf.Output) tf.Output {
		b, size := s.Builder, s.size(height, width)
		own, box := s.sizeOf(x, tensor.Float32), s.float32s(size)
		exact := s.divide(own, ops.Max(b, s.divide(own, box), 0))
		offset := ops.Cast(b, ops.Mul(b, ops.Sub(b, box, exact), 0.5), tensor.Int32)
		resized := s.resize(x, ops.Maximum(b, ops.Cast(b, exact, tensor.Int32), 1), options)
		return s.withSize(s.pad(resized, offset, size), height, width)
	})
}

// divide avoids RealDiv, which TensorFlow's optimizer turns into a product with the
// reciprocal. That can fall just short of a whole number, and lose a row.
func (s steps) divide(x, y tf.Output) tf.Output { return ops.DivNoNan(s.Builder, x, y) }

func (s steps) size(height, width int) tf.Output {
	if height < 1 || width < 1 {
		return s.failf("height %d and width %d must be positive", height, width)
	}
	return ops.AddV2(s.Builder, []int{height, width}, tensor.Scalar[int32](0)) // which refuses what is no int32
}

// withSize tells TensorFlow a size that it could not infer.
func (s steps) withSize(batch tf.Output, height, width int) tf.Output {
	if failed(batch) {
		return batch
	}
	return ops.EnsureShape(s.Builder, batch, tensor.Shape{-1, int64(height), int64(width), -1})
}

func (s steps) resize(x, size tf.Output, options []ResizeOption) tf.Output {
	methods := slices.DeleteFunc(slices.Clone(options), func(o ResizeOption) bool { return o == Antialias || o == PreserveAspectRatio })
	if len(methods) > 1 {
		return s.failf("got the methods %q, want one", methods)
	}
	method, antialias := append(methods, Bilinear)[0], slices.Contains(options, Antialias)
	kernel := string(method)
	switch method {
	case Nearest:
		return ops.ResizeNearestNeighbor(s.Builder, x, size, ops.ResizeNearestNeighborHalfPixelCenters(true))
	case Area:
		return ops.ResizeArea(s.Builder, x, size)
	case Bilinear:
		if !antialias {
			return ops.ResizeBilinear(s.Builder, x, size, ops.ResizeBilinearHalfPixelCenters(true))
		}
		kernel = "triangle"
	case Bicubic:
		if !antialias {
			return ops.ResizeBicubic(s.Builder, x, size, ops.ResizeBicubicHalfPixelCenters(true))
		}
		kernel = "keyscubic"
	case Lanczos3, Lanczos5, Gaussian, MitchellCubic:
	default:
		return s.failf("there is no method %q", method)
	}
	scale := s.divide(s.float32s(size), s.sizeOf(x, tensor.Float32))
	return ops.ScaleAndTranslate(s.Builder, x, size, scale, []float32{0, 0}, ops.ScaleAndTranslateKernelType(kernel), ops.ScaleAndTranslateAntialias(antialias))
}
