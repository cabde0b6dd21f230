package images

import (
	"image"

	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// fill writes each image to its row of batch.
func (f *format) fill(batch *tensor.Tensor, imgs []image.Image) error {
	if f.dtype == tensor.Uint8 {
		return tensor.View(batch, func(dst []uint8) error { fillLines(f, dst, imgs, f.byteLines); return nil })
	}
	return tensor.View(batch, func(dst []float32) error { fillLines(f, dst, imgs, f.floatLines); return nil })
}

// fillLines numbers the lines through all the images, and shares them among the cores.
func fillLines[T any](f *format, dst []T, imgs []image.Image, linesOf func(image.Image) lineWriter[T]) {
	n := f.width * f.channels
	storage.Split(len(imgs)*f.height, f.linesPerCore(imgs), func(from, to int) {
		var write lineWriter[T]
		for line := from; line < to; line++ {
			if line == from || line%f.height == 0 {
				write = linesOf(imgs[line/f.height])
			}
			write(line%f.height, dst[line*n:][:n])
		}
	})
}

// linesPerCore returns how many lines are worth waking a core for.
func (f *format) linesPerCore(imgs []image.Image) int {
	const pixelsPerCore = 1 << 14
	lines, pixels := len(imgs)*f.height, 0
	for _, img := range imgs {
		switch img.(type) {
		case *image.YCbCr, *image.NRGBA, *image.RGBA, *image.Gray, *image.Paletted,
			*image.NRGBA64, *image.RGBA64, *image.Gray16, *image.CMYK:
		default:
			return lines + 1 // it may not be safe to read concurrently
		}
		pixels += f.height * f.width
		if f.method == Antialias {
			pixels += img.Bounds().Dx() * img.Bounds().Dy()
		}
	}
	return max(1, lines/max(1, pixels/pixelsPerCore))
}

// picksPixels reports whether each output pixel is one of img's, unblended.
func (f *format) picksPixels(img image.Image) bool {
	return f.method == Nearest || img.Bounds().Size() == image.Pt(f.width, f.height)
}

func (f *format) floatLines(img image.Image) lineWriter[float32] {
	switch {
	case f.picksPixels(img):
		return pickedLines(f, img, f.pickFloats)
	case f.method == Antialias:
		return f.antialiasedLines(img)
	default:
		return f.bilinearLines(img)
	}
}

func (f *format) byteLines(img image.Image) lineWriter[uint8] {
	if f.picksPixels(img) {
		return pickedLines(f, img, f.pickBytes)
	}
	write, line := f.floatLines(img), make([]float32, f.width*f.channels)
	return func(y int, dst []uint8) {
		write(y, line)
		dst = dst[:len(line)]
		for i, v := range line {
			dst[i] = uint8(v + 0.5)
		}
	}
}
