package images

import (
	"image"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/tensorbridge/tensorbridge/tensor"
)

// fill writes each image to its row of batch.
func (f *format) fill(batch *tensor.Tensor, imgs []image.Image) error {
	if f.dtype == tensor.Uint8 {
		return tensor.View(batch, func(dst []uint8) error { fillLines(f, dst, imgs, f.byteLines); return nil })
	}
	return tensor.View(batch, func(dst []float32) error { fillLines(f, dst, imgs, f.floatLines); return nil })
}

// fillLines numbers the lines through all the images, and has goroutines claim them
// in bands. One image takes about as long as waking a core can, so a helper that
// is late must find the work done, and not be waited for.
func fillLines[T any](f *format, dst []T, imgs []image.Image, linesOf func(image.Image) lineWriter[T]) {
	lines, n := len(imgs)*f.height, f.width*f.channels
	workers, band := f.plan(imgs)
	var claimed atomic.Int64
	var unwritten sync.WaitGroup
	unwritten.Add((lines + band - 1) / band)
	work := func() {
		var write lineWriter[T]
		for current := -1; ; unwritten.Done() {
			from := int(claimed.Add(int64(band))) - band
			if from >= lines {
				return
			}
			for line := from; line < min(from+band, lines); line++ {
				if i := line / f.height; i != current {
					current, write = i, linesOf(imgs[i])
				}
				write(line-current*f.height, dst[line*n:][:n])
			}
		}
	}
	// One more than is needed: other cores are slow to take the newest goroutine.
	for i := 0; workers > 1 && i < workers; i++ {
		go work()
	}
	work()
	unwritten.Wait()
}

// plan returns how many goroutines the images are worth, and the lines in a band.
func (f *format) plan(imgs []image.Image) (workers, band int) {
	const pixelsPerWorker, maxWorkers, bandsPerWorker = 1 << 14, 8, 8
	lines, pixels := len(imgs)*f.height, 0
	for _, img := range imgs {
		switch img.(type) {
		case *image.YCbCr, *image.NRGBA, *image.RGBA, *image.Gray, *image.Paletted,
			*image.NRGBA64, *image.RGBA64, *image.Gray16, *image.CMYK:
		default:
			return 1, lines // it may not be safe to read concurrently
		}
		pixels += f.height * f.width
		if f.method == Antialias {
			pixels += img.Bounds().Dx() * img.Bounds().Dy()
		}
	}
	workers = min(runtime.GOMAXPROCS(0), pixels/pixelsPerWorker, maxWorkers)
	if workers < 2 {
		return 1, max(lines, 1)
	}
	return workers, lines/(workers*bandsPerWorker) + 1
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
