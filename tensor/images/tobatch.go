package images

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"reflect"

	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// ToBatch copies images into a new tensor of shape [len(imgs), height, width,
// channels]. Unless o gives a size, they must all have the same one.
func ToBatch(imgs []image.Image, o Options) (*tensor.Tensor, error) {
	batch, err := toBatch(imgs, &o)
	if err != nil {
		return nil, fmt.Errorf("images: to batch: %w", err)
	}
	return batch, nil
}

func toBatch(imgs []image.Image, o *Options) (*tensor.Tensor, error) {
	size := image.Pt(o.Width, o.Height)
	ownSize := size == image.Point{}
	if ownSize && len(imgs) == 0 {
		return nil, errors.New("there are no images, and the options give no size")
	}
	for i, img := range imgs {
		if err := checkImage(img); err != nil {
			return nil, fmt.Errorf("image %d: %w", i, err)
		}
		if ownSize {
			if size = imgs[0].Bounds().Size(); img.Bounds().Size() != size {
				return nil, fmt.Errorf("image %d has size %v and image 0 has %v; set Height and Width to resize them", i, img.Bounds().Size(), size)
			}
		}
	}
	dt := cmp.Or(o.DType, tensor.Float32)
	shape := tensor.Shape{int64(len(imgs)), int64(size.Y), int64(size.X), int64(cmp.Or(o.Channels, 3))}
	f, err := o.formatOf(dt, shape)
	if err != nil {
		return nil, err
	}
	n, err := shape.NumElements()
	if err == nil {
		err = storage.CheckAlloc(n, dt.Size())
	}
	if err != nil {
		return nil, fmt.Errorf("batch of %s%s: %w", dt, shape, err)
	}
	batch, err := tensor.FromBuffer(dt, shape, storage.AllocDirty(n*dt.Size()), nil)
	for i := 0; i < len(imgs) && err == nil; i++ {
		err = f.setRow(batch, i, imgs[i])
	}
	return batch, err
}

// SetRow writes img into one row of batch, resized to fit. The batch decides the
// size, channels and dtype; where o sets them too, they must agree. Different
// rows can be set concurrently.
func SetRow(batch *tensor.Tensor, row int, img image.Image, o Options) error {
	f, err := formatOfBatch(batch, &o)
	if err == nil {
		err = checkImage(img)
	}
	if err == nil {
		err = f.setRow(batch, row, img)
	}
	if err != nil {
		return fmt.Errorf("images: set row %d: %w", row, err)
	}
	return nil
}

func formatOfBatch(batch *tensor.Tensor, o *Options) (*format, error) {
	if batch.DType() == 0 {
		return nil, storage.ErrNil
	}
	return o.formatOf(batch.DType(), batch.Shape())
}

func checkImage(img image.Image) error {
	if v := reflect.ValueOf(img); img == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return errors.New("nil image")
	}
	return checkSize(int64(img.Bounds().Dy()), int64(img.Bounds().Dx()))
}

func (f *format) setRow(batch *tensor.Tensor, row int, img image.Image) error {
	// A view of the row alone, since a misaligned view is written back whole.
	part, err := batch.Slice(row, row+1)
	if err != nil {
		return err
	}
	defer part.Close()
	if f.dtype == tensor.Uint8 {
		return tensor.View(part, func(dst []uint8) error {
			f.inBands(img, func(top, bottom int) { f.fillBytes(dst, img, top, bottom) })
			return nil
		})
	}
	return tensor.View(part, func(dst []float32) error {
		f.inBands(img, func(top, bottom int) { f.fillFloats(dst, img, top, bottom) })
		return nil
	})
}

// minBand is the fewest output pixels that are worth a goroutine.
const minBand = 1 << 14

// inBands calls fill on ranges of output lines, side by side if img is of a type
// whose pixels are known to be safe to read so.
func (f *format) inBands(img image.Image, fill func(top, bottom int)) {
	switch img.(type) {
	case *image.YCbCr, *image.NRGBA, *image.RGBA, *image.Gray:
		storage.Split(f.height, minBand/f.width+1, fill)
	default:
		fill(0, f.height)
	}
}

// picksPixels reports whether each output pixel is one of img's, unblended.
func (f *format) picksPixels(img image.Image) bool {
	return f.method == Nearest || img.Bounds().Size() == image.Pt(f.width, f.height)
}

func (f *format) fillBytes(dst []uint8, img image.Image, top, bottom int) {
	n := f.width * f.channels
	if f.picksPixels(img) {
		read := f.pickedLines(img)
		for y := top; y < bottom; y++ {
			read(y, dst[y*n:][:n])
		}
		return
	}
	read, line := f.blendedLines(img), make([]float32, n)
	for y := top; y < bottom; y++ {
		read(y, line)
		out := dst[y*n:][:len(line)]
		for i, v := range line {
			out[i] = uint8(v + 0.5)
		}
	}
}

func (f *format) fillFloats(dst []float32, img image.Image, top, bottom int) {
	n := f.width * f.channels
	if f.picksPixels(img) {
		var levels [4][256]float32
		for c := range f.channels {
			for v := range levels[c] {
				levels[c][v] = (float32(v) - f.mean[c]) / f.std[c]
			}
		}
		read, line := f.pickedLines(img), make([]uint8, n)
		for y := top; y < bottom; y++ {
			read(y, line)
			lookUp(dst[y*n:][:n], line, levels[:f.channels])
		}
		return
	}
	read := f.blendedLines(img)
	for y := top; y < bottom; y++ {
		line := dst[y*n:][:n]
		read(y, line)
		if f.normalized {
			f.normalize(line)
		}
	}
}

// lookUp replaces each sample by its channel's entry in levels.
func lookUp(dst []float32, line []uint8, levels [][256]float32) {
	dst = dst[:len(line)]
	if len(levels) == 3 {
		red, green, blue := &levels[0], &levels[1], &levels[2]
		for i := 0; i < len(line)-2; i += 3 {
			dst[i], dst[i+1], dst[i+2] = red[line[i]], green[line[i+1]], blue[line[i+2]]
		}
		return
	}
	for c := range levels {
		for i := c; i < len(line); i += len(levels) {
			dst[i] = levels[c][line[i]]
		}
	}
}

func (f *format) normalize(line []float32) {
	step := f.channels
	for c := range step {
		mean, std := f.mean[c], f.std[c]
		for i := c; i < len(line); i += step {
			line[i] = (line[i] - mean) / std
		}
	}
}
