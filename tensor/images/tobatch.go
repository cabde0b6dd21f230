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

// ToBatch copies images into a new tensor with a row for each. Unless o gives a
// size, they must all have the same one.
func ToBatch(imgs []image.Image, o Options) (*tensor.Tensor, error) {
	batch, err := toBatch(imgs, &o)
	if err != nil {
		return nil, fmt.Errorf("images: to batch: %w", err)
	}
	return batch, nil
}

func toBatch(imgs []image.Image, o *Options) (*tensor.Tensor, error) {
	sizes := make([]image.Point, len(imgs))
	for i, img := range imgs {
		if err := checkImage(img); err != nil {
			return nil, fmt.Errorf("image %d: %w", i, err)
		}
		sizes[i] = img.Bounds().Size()
	}
	f, shape, err := o.formatFor(sizes)
	if err != nil {
		return nil, err
	}
	batch, err := tensor.FromBuffer(f.dtype, shape, storage.AllocDirty(f.rows*f.height*f.width*f.channels*f.dtype.Size()), nil)
	if err != nil {
		return nil, err
	}
	return batch, f.fill(batch, imgs)
}

// BatchShape checks the options, and returns the shape of the batch that they
// make of images of these sizes.
func (o Options) BatchShape(sizes ...image.Point) (tensor.Shape, error) {
	_, shape, err := o.formatFor(sizes)
	if err != nil {
		return nil, fmt.Errorf("images: batch shape: %w", err)
	}
	return shape, nil
}

func (o *Options) formatFor(sizes []image.Point) (*format, tensor.Shape, error) {
	size, err := o.sizeFor(sizes)
	if err != nil {
		return nil, nil, err
	}
	dt, channels := cmp.Or(o.DType, tensor.Float32), int64(cmp.Or(o.Channels, 3))
	shape := tensor.Shape{int64(len(sizes)), int64(size.Y), int64(size.X), channels}
	if o.ChannelsFirst {
		shape = tensor.Shape{shape[0], channels, shape[1], shape[2]}
	}
	f, err := o.formatOf(dt, shape)
	if err != nil {
		return nil, nil, err
	}
	n, err := shape.NumElements()
	if err == nil {
		err = storage.CheckAlloc(n, dt.Size())
	}
	if err != nil {
		return nil, nil, fmt.Errorf("batch of %s%s: %w", dt, shape, err)
	}
	return f, shape, nil
}

// sizeFor returns the size that the options give, or else the one that the images share.
func (o *Options) sizeFor(sizes []image.Point) (shared image.Point, err error) {
	if o.Width != 0 || o.Height != 0 {
		return image.Pt(o.Width, o.Height), nil
	}
	if len(sizes) == 0 {
		return shared, errors.New("there are no images, and the options give no size")
	}
	for i, size := range sizes {
		if err := checkSize(int64(size.Y), int64(size.X)); err != nil {
			return shared, fmt.Errorf("image %d: %w", i, err)
		}
		if o.ShorterSide > 0 {
			size = covering(size, image.Pt(o.ShorterSide, o.ShorterSide))
		}
		if i > 0 && size != shared {
			return shared, fmt.Errorf("image %d has size %v and image 0 has %v; set Height and Width to resize them", i, size, shared)
		}
		shared = size
	}
	return shared, nil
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
