package images

import (
	"image"
	"runtime"

	"github.com/tensorbridge/tensorbridge/internal/rawimage"
	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// fill writes each image to its row of batch.
func (f *format) fill(batch *tensor.Tensor, imgs []image.Image) error {
	if f.dtype == tensor.Uint8 {
		background := [4]uint8{f.background, f.background, f.background, f.background}
		return tensor.View(batch, func(dst []uint8) error { fillLines(f, dst, imgs, background, f.byteLines); return nil })
	}
	var background [4]float32
	for c := range background {
		background[c] = f.levels[c][f.background]
	}
	return tensor.View(batch, func(dst []float32) error { fillLines(f, dst, imgs, background, f.floatLines); return nil })
}

// fillLines numbers the lines through all the images, and shares them among the cores.
func fillLines[T any](f *format, dst []T, imgs []image.Image, background [4]T, linesOf func(image.Image, placement) lineWriter[T]) {
	// Setting up for an image costs as much as several lines, so a core that takes
	// another share goes on with the writer that it had.
	type writer struct {
		image  int
		write  lineWriter[T]
		pixels []T // a line, before its channels are parted
	}
	idle, n := make(chan writer, runtime.GOMAXPROCS(0)), f.width*f.channels
	storage.Split(len(imgs)*f.height, f.linesPerCore(imgs), func(from, to int) {
		var w writer
		select {
		case w = <-idle:
		default:
			if f.channelsFirst {
				w.pixels = make([]T, n)
			}
		}
		for line := from; line < to; line++ {
			if i := line / f.height; w.write == nil || w.image != i {
				p := f.place(imgs[i].Bounds().Size())
				w.image, w.write = i, padded(linesOf(imgs[i], p), p, background[:f.channels])
			}
			if !f.channelsFirst {
				w.write(line%f.height, dst[line*n:][:n])
				continue
			}
			w.write(line%f.height, w.pixels)
			for c := range f.channels {
				pickEvery(dst[f.planeLine(line, c):][:f.width], w.pixels[c:], f.channels)
			}
		}
		select {
		case idle <- w:
		default:
		}
	})
}

// planeLine returns where one channel of a line starts, with channels first.
func (f *format) planeLine(line, channel int) int {
	return ((line/f.height*f.channels+channel)*f.height + line%f.height) * f.width
}

//go:noinline
func pickEvery[T any](dst, from []T, step int) {
	for i := range dst {
		dst[i] = from[i*step]
	}
}

// padded writes whole lines of the batch, with the background around the image.
func padded[T any](write lineWriter[T], p placement, background []T) lineWriter[T] {
	paint := func(dst []T) {
		for n := copy(dst, background); n < len(dst); {
			n += copy(dst[n:], dst[:n])
		}
	}
	left, right := p.across.padding*len(background), (p.across.padding+p.across.shown)*len(background)
	return func(y int, dst []T) {
		if y -= p.down.padding; y < 0 || y >= p.down.shown {
			paint(dst)
			return
		}
		paint(dst[:left])
		write(y, dst[left:right])
		paint(dst[right:])
	}
}

// linesPerCore returns how many lines are worth waking a core for.
func (f *format) linesPerCore(imgs []image.Image) int {
	lines, pixels, pixelsPerCore := len(imgs)*f.height, 0, 1<<14
	for _, img := range imgs {
		switch img.(type) {
		case *image.YCbCr, *image.NRGBA, *image.RGBA, *image.Gray, *image.Paletted,
			*image.NRGBA64, *image.RGBA64, *image.Gray16, *image.CMYK:
		case *rawimage.Image:
			pixelsPerCore = 1 << 17 // the other cores are decoding, or slept while this one did
		default:
			return lines + 1 // it may not be safe to read concurrently
		}
		pixels += f.height * f.width
		if filters[f.method].antialias {
			pixels += img.Bounds().Dx() * img.Bounds().Dy()
		}
	}
	return max(1, lines/max(1, pixels/pixelsPerCore))
}

// picksPixels reports whether each output pixel is one of the image's, unblended.
func (f *format) picksPixels(p placement) bool {
	return f.method == Nearest || p.down.in == p.down.resized && p.across.in == p.across.resized
}

func (f *format) floatLines(img image.Image, p placement) lineWriter[float32] {
	switch {
	case f.picksPixels(p):
		return pickedLines(f, img, p, f.pickFloats)
	case f.method == Bilinear:
		return f.bilinearLines(img, p)
	case f.method == PillowBilinear || f.method == PillowBicubic:
		return f.pillowLines(img, p)
	default:
		return f.filteredLines(img, p)
	}
}

func (f *format) byteLines(img image.Image, p placement) lineWriter[uint8] {
	if f.picksPixels(p) {
		return pickedLines(f, img, p, f.pickBytes)
	}
	write, line := f.floatLines(img, p), make([]float32, p.across.shown*f.channels)
	return func(y int, dst []uint8) {
		write(y, line)
		dst = dst[:len(line)]
		for i, v := range line {
			level := int32(v + 0.5)
			if uint32(level) > 255 { // a cubic overshoots
				level = min(max(level, 0), 255)
			}
			dst[i] = uint8(level)
		}
	}
}
