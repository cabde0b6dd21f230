package vision

import (
	"slices"

	"github.com/tensorbridge/tensorbridge/ops"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// ReadImage reads a file when the graph runs, and decodes it as [DecodeImage]
// does, to float32 from 0 to 1.
func ReadImage(b *tf.Builder, path any, channels int) tf.Output {
	return compose(b, "ReadImage", path, func(s steps, path tf.Output) tf.Output {
		return s.convert(DecodeImage(s.Builder, ops.ReadFile(s.Builder, path), channels), tensor.Float32)
	})
}

// DecodeImage decodes a file's bytes, in any format that TensorFlow knows, to a
// uint8 image. Of an animation it takes the first frame. channels is 1, 3 or 4, or
// 0 for the file's own.
//
// Like the other decoders here, it allocates what the file asks for, and ignores
// EXIF orientation. Package imagefiles does neither.
func DecodeImage(b *tf.Builder, contents any, channels int) tf.Output {
	return compose(b, "DecodeImage", contents, func(s steps, contents tf.Output) tf.Output {
		if channels < 0 || channels == 2 || channels > 4 {
			return s.failf("channels must be 0, 1, 3 or 4, not %d", channels)
		}
		return ops.DecodeImage(s.Builder, contents, ops.DecodeImageChannels(int64(channels)), ops.DecodeImageExpandAnimations(false))
	})
}

// DecodeJPEG decodes a JPEG file's bytes to a uint8 image.
func DecodeJPEG(b *tf.Builder, contents any, optional ...ops.DecodeJpegAttr) tf.Output {
	return compose(b, "DecodeJPEG", contents, func(s steps, contents tf.Output) tf.Output {
		return ops.DecodeJpeg(s.Builder, contents, optional...)
	})
}

// DecodePNG decodes a PNG file's bytes to a uint8 or uint16 image.
func DecodePNG(b *tf.Builder, contents any, optional ...ops.DecodePngAttr) tf.Output {
	return compose(b, "DecodePNG", contents, func(s steps, contents tf.Output) tf.Output {
		return ops.DecodePng(s.Builder, contents, optional...)
	})
}

// DecodeGIF decodes a GIF file's bytes to a uint8 batch, with a row for each frame.
func DecodeGIF(b *tf.Builder, contents any) tf.Output {
	return compose(b, "DecodeGIF", contents, func(s steps, contents tf.Output) tf.Output {
		return ops.DecodeGif(s.Builder, contents)
	})
}

// EncodeJPEG returns the bytes of a JPEG file of one image, which is converted to
// uint8 as by [ConvertImageDType].
func EncodeJPEG(b *tf.Builder, image any, optional ...ops.EncodeJpegAttr) tf.Output {
	return compose(b, "EncodeJPEG", image, func(s steps, x tf.Output) tf.Output {
		return ops.EncodeJpeg(s.Builder, s.convert(x, tensor.Uint8), optional...)
	})
}

// EncodePNG returns the bytes of a PNG file for each image. One that is not uint16
// is converted to uint8 as by [ConvertImageDType].
func EncodePNG(b *tf.Builder, image any, optional ...ops.EncodePngAttr) tf.Output {
	return compose(b, "EncodePNG", image, func(s steps, x tf.Output) tf.Output {
		if x.Spec().DType != tensor.Uint16 {
			x = s.convert(x, tensor.Uint8)
		}
		return ops.EncodePng(s.Builder, s.needPixels(x), optional...)
	})
}

// needPixels refuses an image with no rows or no columns, on which the PNG encoder aborts.
func (s steps) needPixels(x tf.Output) tf.Output {
	const message = "the image has no pixels"
	if shape := x.Spec().Shape; len(shape) >= 3 && slices.Contains(shape[len(shape)-3:len(shape)-1], 0) {
		return s.failf("got %s: %s", x.Spec(), message)
	}
	b := s.Builder
	size := ops.StridedSlice(b, ops.Shape(b, x), []int32{-3}, []int32{-1}, []int32{1})
	hasPixels := ops.Assert(b, ops.All(b, ops.Greater(b, size, 0), 0), []any{message})
	return ops.Identity(b.After(hasPixels), x)
}
