package images

import (
	"cmp"
	"fmt"
	"math"

	"github.com/tensorbridge/tensorbridge/tensor"
)

// Options describes a batch. The zero value means float32 RGB from 0 to 255, at
// the images' own size.
type Options struct {
	// Height and Width are the size that images are stretched to. Set both or
	// neither.
	Height, Width int
	// Channels is 1 for gray, 3 for RGB or 4 for RGBA. Zero means 3.
	Channels int
	// DType is Float32 or Uint8. Zero means Float32. Resized values are rounded to
	// the nearest uint8.
	DType tensor.DType
	// Resize is the way to compute resized pixels.
	Resize Method
	// Mean and Std turn a sample from 0 to 255 into (sample-Mean)/Std, for float32
	// only. Each is empty, one number, or one for each channel. Std {255} gives 0
	// to 1; Mean {127.5} with Std {127.5} gives -1 to 1.
	Mean, Std []float32
}

// Method is a way to resize, as tf.image.resize does it.
type Method int

// The methods.
const (
	Bilinear  Method = iota // TensorFlow's default
	Nearest                 // method="nearest"
	Antialias               // bilinear with antialias=True: smoother when shrinking
)

// maxSide bounds heights and widths. JPEG's own limit is 65,535.
const maxSide = 1 << 20

// format is Options checked against a batch, with nothing left unset.
type format struct {
	rows, height, width, channels int
	dtype                         tensor.DType
	method                        Method
	mean, std                     [4]float32
	levels                        *levels
}

// levels holds each channel's samples, normalized. Blending commutes with
// normalizing, and a look-up is faster than even a plain conversion.
type levels [4][256]float32

func newLevels(channels int, mean, std [4]float32) *levels {
	l := new(levels)
	for c := range channels {
		for v := range l[c] {
			l[c][v] = (float32(v) - mean[c]) / std[c]
		}
	}
	return l
}

var plainLevels = newLevels(4, [4]float32{}, [4]float32{1, 1, 1, 1})

// formatOf checks o against a batch of this dtype and shape.
func (o *Options) formatOf(dt tensor.DType, shape tensor.Shape) (*format, error) {
	switch {
	case dt != tensor.Float32 && dt != tensor.Uint8:
		return nil, fmt.Errorf("a batch holds float32 or uint8, not %s", dt)
	case len(shape) != 4:
		return nil, fmt.Errorf("a batch has shape [batch,height,width,channels], not %s", shape)
	case shape[3] != 1 && shape[3] != 3 && shape[3] != 4:
		return nil, fmt.Errorf("an image has 1, 3 or 4 channels, not %d", shape[3])
	case o.Resize < Bilinear || o.Resize > Antialias:
		return nil, fmt.Errorf("unknown resize method %d", o.Resize)
	}
	if err := checkSize(shape[1], shape[2]); err != nil {
		return nil, err
	}
	f := &format{
		rows: int(shape[0]), height: int(shape[1]), width: int(shape[2]), channels: int(shape[3]),
		dtype: dt, method: o.Resize, levels: plainLevels,
	}
	if cmp.Or(o.DType, dt) != dt || cmp.Or(o.Height, f.height) != f.height ||
		cmp.Or(o.Width, f.width) != f.width || cmp.Or(o.Channels, f.channels) != f.channels {
		return nil, fmt.Errorf("the options' DType, Height, Width or Channels differ from the batch, which is %s%s", dt, shape)
	}
	normalized := len(o.Mean)+len(o.Std) > 0
	if normalized && dt != tensor.Float32 {
		return nil, fmt.Errorf("a batch of %s cannot have a Mean or Std", dt)
	}
	for c := range f.channels {
		var err error
		if f.mean[c], err = f.forChannel("Mean", o.Mean, c, 0); err != nil {
			return nil, err
		}
		if f.std[c], err = f.forChannel("Std", o.Std, c, 1); err != nil {
			return nil, err
		}
		if f.std[c] == 0 {
			return nil, fmt.Errorf("the Std of channel %d is 0", c)
		}
	}
	if normalized {
		f.levels = newLevels(f.channels, f.mean, f.std)
	}
	return f, nil
}

func (f *format) forChannel(name string, values []float32, c int, unset float32) (float32, error) {
	if len(values) == 0 {
		return unset, nil
	}
	if len(values) != 1 && len(values) != f.channels {
		return 0, fmt.Errorf("%s has %d numbers for %d channels", name, len(values), f.channels)
	}
	v := values[c%len(values)]
	if math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) {
		return 0, fmt.Errorf("%s holds %v", name, v)
	}
	return v, nil
}

func checkSize(height, width int64) error {
	if min(height, width) < 1 || max(height, width) > maxSide {
		return fmt.Errorf("height %d and width %d must each be from 1 to %d", height, width, maxSide)
	}
	return nil
}
