package main

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	_ "image/jpeg" // registers the decoder
	_ "image/png"  // registers the decoder

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/images"
	"github.com/tensorbridge/tensorbridge/tf"
)

// maxPixels is above any camera's. A header of a few bytes can ask for far more.
const maxPixels = 1 << 28

type encodedImage struct {
	path string
	data []byte
}

// decode returns the picture as a viewer shows it, for an input of this dtype.
func (e encodedImage) decode(dt tensor.DType, channels int) (image.Image, error) {
	config, format, err := image.DecodeConfig(bytes.NewReader(e.data))
	if err != nil {
		return nil, err
	}
	if int64(config.Width)*int64(config.Height) > maxPixels {
		return nil, fmt.Errorf("%d by %d is more than %d pixels", config.Width, config.Height, maxPixels)
	}
	if model := config.ColorModel; dt == tensor.Uint16 && (model == color.Gray16Model || model == color.RGBA64Model || model == color.NRGBA64Model) {
		return nil, errors.New("its 16-bit samples would be cut to 8 bits: save them as .npy")
	}
	img, _, err := image.Decode(bytes.NewReader(e.data))
	if err != nil {
		return nil, err
	}
	return turnOf(e.data, format).apply(img, channels)
}

// imageTensor gives the images the layout that the input asks for.
func imageTensor(files []encodedImage, spec tf.Spec, mean, std []float32) (*tensor.Tensor, error) {
	if spec.DType == tensor.String {
		if len(mean)+len(std) > 0 {
			return nil, usageErrorf("the model decodes the file itself, so --mean and --std cannot apply")
		}
		return fileBytes(files, spec)
	}
	options, dropped, err := imageLayout(spec)
	if err != nil {
		return nil, err
	}
	if dropped == batchAxis && len(files) > 1 {
		return nil, errors.New("it has room for only one image")
	}
	options.Mean, options.Std = mean, std
	decoded := make([]image.Image, len(files))
	for i, file := range files {
		if decoded[i], err = file.decode(spec.DType, options.Channels); err != nil {
			return nil, fmt.Errorf("%s: %w", file.path, err)
		}
	}
	batch, err := images.ToBatch(decoded, options)
	if err != nil || dropped == noAxis {
		return batch, err
	}
	shape := batch.Shape()
	return batch.Reshape(append(shape[:dropped], shape[dropped+1:]...))
}

// fileBytes feeds a model that decodes images itself.
func fileBytes(files []encodedImage, spec tf.Spec) (*tensor.Tensor, error) {
	var contents [][]byte
	for _, file := range files {
		contents = append(contents, file.data)
	}
	shape := tensor.Shape{int64(len(files))}
	if !spec.AnyRank && len(spec.Shape) == 0 && len(files) == 1 {
		shape = nil
	}
	for len(shape) < len(spec.Shape) {
		shape = append(shape, 1)
	}
	return tensor.FromByteStrings(contents, shape)
}

// The axis of [batch, height, width, channels] that an input lacks.
const (
	noAxis      = -1
	batchAxis   = 0
	channelAxis = 3
)

func imageLayout(spec tf.Spec) (o images.Options, dropped int, err error) {
	isChannels := func(n int64) bool { return n == -1 || n == 1 || n == 3 || n == 4 }
	var height, width, channels int64
	switch s := spec.Shape; {
	case spec.AnyRank:
		dropped = noAxis
	case len(s) == 4 && isChannels(s[3]):
		height, width, channels, dropped = s[1], s[2], s[3], noAxis
	case len(s) == 3 && isChannels(s[2]):
		height, width, channels, dropped = s[0], s[1], s[2], batchAxis
	case len(s) == 3 && s[0] <= 1:
		height, width, channels, dropped = s[1], s[2], 1, channelAxis
	default:
		return o, 0, errors.New("an image fits [batch,height,width,channels], [height,width,channels] or [batch,height,width]")
	}
	if height > 0 && width > 0 {
		o.Height, o.Width = int(height), int(width)
	}
	o.Channels = int(max(channels, 0))
	switch spec.DType {
	case tensor.Float32, tensor.Float64, tensor.Float16, tensor.BFloat16:
		o.DType = tensor.Float32
	default:
		o.DType = tensor.Uint8
	}
	return o, dropped, nil
}
