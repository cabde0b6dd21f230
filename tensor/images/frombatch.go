package images

import (
	"fmt"
	"image"

	"github.com/tensorbridge/tensorbridge/tensor"
)

// FromBatch copies each row of batch into an image: an [*image.Gray] for one
// channel, an [*image.RGBA] for three and an [*image.NRGBA] for four. Floats have
// o's Mean and Std undone, and are then rounded and clamped to 0 to 255, with
// NaN as 0. Nothing is resized.
func FromBatch(batch *tensor.Tensor, o Options) ([]image.Image, error) {
	imgs, err := fromBatch(batch, &o)
	if err != nil {
		return nil, fmt.Errorf("images: from batch: %w", err)
	}
	return imgs, nil
}

func fromBatch(batch *tensor.Tensor, o *Options) (imgs []image.Image, err error) {
	f, err := formatOfBatch(batch, o)
	if err != nil {
		return nil, err
	}
	if f.dtype == tensor.Uint8 {
		err = tensor.View(batch, func(samples []uint8) error {
			imgs = f.images(linesIn(f, samples))
			return nil
		})
		return imgs, err
	}
	err = tensor.View(batch, func(samples []float32) error {
		read, rounded := linesIn(f, samples), make([]uint8, f.width*f.channels)
		imgs = f.images(func(line int) []uint8 {
			f.denormalize(rounded, read(line))
			return rounded
		})
		return nil
	})
	return imgs, err
}

// linesIn reads a batch's lines as pixels, whichever way it stores them.
func linesIn[T any](f *format, samples []T) func(line int) []T {
	n := f.width * f.channels
	if !f.channelsFirst {
		return func(line int) []T { return samples[line*n:][:n] }
	}
	pixels := make([]T, n)
	return func(line int) []T {
		for c := range f.channels {
			for x, v := range samples[f.planeLine(line, c):][:f.width] {
				pixels[x*f.channels+c] = v
			}
		}
		return pixels
	}
}

// images builds the batch's images from its lines, numbered through all of them.
func (f *format) images(line func(int) []uint8) []image.Image {
	imgs := make([]image.Image, f.rows)
	bounds := image.Rect(0, 0, f.width, f.height)
	for i := range imgs {
		stride := 4 * f.width
		if f.channels == 1 {
			stride = f.width
		}
		pix := make([]uint8, stride*f.height)
		for y := range f.height {
			if samples := line(i*f.height + y); f.channels == 3 {
				addAlpha(pix[y*stride:], samples)
			} else {
				copy(pix[y*stride:], samples)
			}
		}
		switch f.channels {
		case 1:
			imgs[i] = &image.Gray{Pix: pix, Stride: stride, Rect: bounds}
		case 3:
			imgs[i] = &image.RGBA{Pix: pix, Stride: stride, Rect: bounds}
		default:
			imgs[i] = &image.NRGBA{Pix: pix, Stride: stride, Rect: bounds}
		}
	}
	return imgs
}

func (f *format) denormalize(dst []uint8, line []float32) {
	step := f.channels
	for c := range step {
		mean, std := f.mean[c], f.std[c]
		for i := c; i < len(line); i += step {
			switch v := line[i]*std + mean; {
			case v >= 255:
				dst[i] = 255
			case v > 0:
				dst[i] = uint8(v + 0.5)
			default:
				dst[i] = 0
			}
		}
	}
}

// addAlpha copies RGB pixels to opaque RGBA ones.
func addAlpha(dst, rgb []uint8) {
	for i := range len(rgb) / 3 {
		p := rgb[3*i : 3*i+3]
		setPixel(dst, i, pack(p[0], p[1], p[2], 0xff))
	}
}
