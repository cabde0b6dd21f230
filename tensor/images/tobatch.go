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
	if err != nil {
		return nil, err
	}
	return batch, f.fill(batch, imgs)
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

func checkImage(img image.Image) (err error) {
	if v := reflect.ValueOf(img); img == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return errors.New("nil image")
	}
	bounds := img.Bounds()
	if err := checkSize(int64(bounds.Dy()), int64(bounds.Dx())); err != nil {
		return err
	}
	// Pixels that are too few for the bounds would panic later, on another goroutine.
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("its pixels do not fill its bounds, %v: %v", bounds, r)
		}
	}()
	img.At(bounds.Max.X-1, bounds.Max.Y-1)
	return nil
}

func (f *format) setRow(batch *tensor.Tensor, row int, img image.Image) error {
	// A view of the row alone, since a misaligned view is written back whole.
	part, err := batch.Slice(row, row+1)
	if err != nil {
		return err
	}
	defer part.Close()
	return f.fill(part, []image.Image{img})
}
