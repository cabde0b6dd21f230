package vision

import (
	"github.com/tensorbridge/tensorbridge/ops"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// RGBToGrayscale mixes three channels into one, of the same dtype.
func RGBToGrayscale(b *tf.Builder, images any) tf.Output {
	return onImages(b, "RGBToGrayscale", images, func(s steps, x tf.Output) tf.Output {
		return s.asFloats(x, func(x tf.Output) tf.Output { return s.mix(x, [][]float64{{0.2989, 0.587, 0.114}}) })
	})
}

// GrayscaleToRGB repeats one channel three times.
func GrayscaleToRGB(b *tf.Builder, images any) tf.Output {
	return onImages(b, "GrayscaleToRGB", images, func(s steps, x tf.Output) tf.Output {
		gray := s.needChannels(x, 1)
		return ops.ConcatV2(s.Builder, []tf.Output{gray, gray, gray}, -1)
	})
}

// RGBToHSV converts floats to hue, saturation and value, each from 0 to 1.
func RGBToHSV(b *tf.Builder, images any) tf.Output { return ops.RGBToHSV(b, images) }

// HSVToRGB undoes [RGBToHSV].
func HSVToRGB(b *tf.Builder, images any) tf.Output { return ops.HSVToRGB(b, images) }

// RGBToYUV converts floats to luma and PAL's two chromas.
func RGBToYUV(b *tf.Builder, images any) tf.Output {
	return mixing(b, "RGBToYUV", images, [][]float64{{0.299, 0.587, 0.114}, {-0.14714119, -0.28886916, 0.43601035}, {0.61497538, -0.51496512, -0.10001026}})
}

// YUVToRGB undoes [RGBToYUV].
func YUVToRGB(b *tf.Builder, images any) tf.Output {
	return mixing(b, "YUVToRGB", images, [][]float64{{1, 0, 1.13988303}, {1, -0.394642334, -0.58062185}, {1, 2.03206185, 0}})
}

func mixing(b *tf.Builder, function string, images any, weights [][]float64) tf.Output {
	return onImages(b, function, images, func(s steps, x tf.Output) tf.Output { return s.mix(x, weights) })
}

// mix makes a channel from each row of weights.
func (s steps) mix(x tf.Output, weights [][]float64) tf.Output {
	if failed(x) {
		return x
	}
	if dtype := x.Spec().DType; !isFloat(dtype) {
		return s.failf("got %s, want floats; see ConvertImageDType", dtype)
	}
	return ops.BatchMatMulV2(s.Builder, s.needChannels(x, 3), weights, ops.BatchMatMulV2AdjY(true))
}

// adjusting applies add to float32 from 0 to 1, and keeps the images' dtype.
func adjusting(b *tf.Builder, function string, images any, add composite) tf.Output {
	return onImages(b, function, images, func(s steps, x tf.Output) tf.Output {
		return s.asFloats(x, func(x tf.Output) tf.Output { return add(s, x) })
	})
}

// AdjustBrightness adds delta, on a scale of 0 to 1. Like the other adjustments,
// it keeps the dtype, clamps only integers, and takes its amount as a Go number or
// a float32 scalar.
func AdjustBrightness(b *tf.Builder, images, delta any) tf.Output {
	return adjusting(b, "AdjustBrightness", images, func(s steps, x tf.Output) tf.Output { return ops.AddV2(s.Builder, x, delta) })
}

// AdjustContrast multiplies each sample's distance from its channel's mean.
func AdjustContrast(b *tf.Builder, images, factor any) tf.Output {
	return adjusting(b, "AdjustContrast", images, func(s steps, x tf.Output) tf.Output { return ops.AdjustContrastv2(s.Builder, x, factor) })
}

// AdjustGamma returns gain times each sample to the power gamma.
func AdjustGamma(b *tf.Builder, images any, gamma, gain float64) tf.Output {
	return adjusting(b, "AdjustGamma", images, func(s steps, x tf.Output) tf.Output {
		if !(gamma >= 0) {
			return s.failf("gamma must be 0 or more, not %v", gamma)
		}
		return ops.Mul(s.Builder, ops.Pow(s.Builder, x, gamma), gain)
	})
}

// AdjustHue turns the hue of RGB images by a part of the circle, from -1 to 1.
func AdjustHue(b *tf.Builder, images, delta any) tf.Output {
	return adjusting(b, "AdjustHue", images, func(s steps, x tf.Output) tf.Output { return ops.AdjustHue(s.Builder, x, delta) })
}

// AdjustSaturation multiplies the saturation of RGB images.
func AdjustSaturation(b *tf.Builder, images, factor any) tf.Output {
	return adjusting(b, "AdjustSaturation", images, func(s steps, x tf.Output) tf.Output { return ops.AdjustSaturation(s.Builder, x, factor) })
}

// eachImage is the axes of one image.
var eachImage = []int32{-3, -2, -1}

// PerImageStandardization gives each image a mean of 0 and a variance of 1, as
// float32. A flat image becomes zeros.
func PerImageStandardization(b *tf.Builder, images any) tf.Output {
	return onBatch(b, "PerImageStandardization", images, func(s steps, x tf.Output) tf.Output {
		b, centered := s.Builder, Center(s.Builder, x)
		deviation := ops.Sqrt(b, ops.Mean(b, ops.Square(b, centered), eachImage, ops.MeanKeepDims(true)))
		samples := ops.Prod(b, ops.Cast(b, ops.Slice(b, ops.Shape(b, x), []int32{1}, []int32{3}), tensor.Float32), 0)
		return ops.RealDiv(b, centered, ops.Maximum(b, deviation, ops.Rsqrt(b, samples)))
	})
}

// Center subtracts each image's mean from it, as float32.
func Center(b *tf.Builder, images any) tf.Output {
	return onImages(b, "Center", images, func(s steps, x tf.Output) tf.Output {
		x = s.float32s(x)
		return ops.Sub(s.Builder, x, ops.Mean(s.Builder, x, eachImage, ops.MeanKeepDims(true)))
	})
}

// Scale maps each image's least sample to low and its greatest to high, as
// float32. A flat image becomes low.
func Scale(b *tf.Builder, images any, low, high float64) tf.Output {
	return onImages(b, "Scale", images, func(s steps, x tf.Output) tf.Output {
		b := s.Builder
		x = ops.Cast(b, x, tensor.Float32)
		x = ops.Sub(b, x, ops.Min(b, x, eachImage, ops.MinKeepDims(true)))
		x = ops.DivNoNan(b, x, ops.Max(b, x, eachImage, ops.MaxKeepDims(true)))
		return ops.AddV2(b, ops.Mul(b, x, high-low), low)
	})
}
