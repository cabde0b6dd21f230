package images

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/tensorbridge/tensorbridge/tensor"
)

// Options describes a batch. The zero value means float32 RGB from 0 to 255, at
// the images' own size.
type Options struct {
	// Height and Width are the size of each image in the batch. Set both or neither.
	Height, Width int
	// Fit says what happens to an image of other proportions.
	Fit Fit
	// ShorterSide resizes an image, in proportion, until its shorter side has this
	// many pixels. Height and Width, if set, are then cut from its centre, so it
	// implies CenterCrop.
	ShorterSide int
	// Background is the level, from 0 to 255, of each sample that no image covers.
	Background uint8
	// Channels is 1 for gray, 3 for RGB or 4 for RGBA. Zero means 3.
	Channels int
	// ChannelsFirst makes the shape [batch, channels, height, width].
	ChannelsFirst bool
	// DType is Float32 or Uint8. Zero means Float32. Resized values are rounded to
	// the nearest uint8.
	DType tensor.DType
	// Resize is the way to compute resized pixels.
	Resize Method
	// Mean and Std turn a sample from 0 to 255 into (sample-Mean)/Std, for float32
	// only. Each is empty, one number, or one for each channel. Std {255} gives 0
	// to 1; Mean {127.5} with Std {127.5} gives -1 to 1.
	Mean, Std []float32

	// The rest are for package imagefiles. A Go image has been decoded already.

	// AccurateJPEG decodes with the accurate DCT, as Pillow does, and not with
	// TensorFlow's default, the fast one.
	AccurateJPEG bool
	// MaxPixels refuses a file whose header claims more pixels. Zero means 2^28.
	MaxPixels int
	// AllowJPEGXL reads that format too. Its frames can be larger than its header
	// says, so MaxPixels does not hold for a hostile file.
	AllowJPEGXL bool
}

// Fit is a way to give an image the batch's proportions.
type Fit int

// The ways to fit.
const (
	Stretch    Fit = iota // resize each side by itself
	CenterCrop            // resize until the image covers the size, and cut off its edges
	Letterbox             // resize until it fits, and pad, as tf.image.resize_with_pad does
)

// Method is a way to resize, as tf.image.resize or Pillow does it.
type Method int

// The methods.
const (
	Bilinear         Method = iota // TensorFlow's default
	Nearest                        // method="nearest"
	Antialias                      // bilinear with antialias=True: smoother when shrinking
	Bicubic                        // method="bicubic"
	BicubicAntialias               // the same with antialias=True
	PillowBilinear                 // Pillow's BILINEAR: like Antialias, but in whole levels
	PillowBicubic                  // Pillow's BICUBIC: like BicubicAntialias, but in whole levels
)

// maxSide bounds heights and widths. JPEG's own limit is 65,535.
const maxSide = 1 << 20

// format is Options checked against a batch, with nothing left unset.
type format struct {
	rows, height, width, channels int
	dtype                         tensor.DType
	channelsFirst                 bool
	method                        Method
	fit                           Fit
	shorterSide                   int
	background                    uint8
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
	layout, height, width, channels := "[batch,height,width,channels]", 1, 2, 3
	if o.ChannelsFirst {
		layout, channels, height, width = "[batch,channels,height,width]", 1, 2, 3
	}
	switch {
	case dt != tensor.Float32 && dt != tensor.Uint8:
		return nil, fmt.Errorf("a batch holds float32 or uint8, not %s", dt)
	case len(shape) != 4:
		return nil, fmt.Errorf("a batch has shape %s, not %s", layout, shape)
	case shape[channels] != 1 && shape[channels] != 3 && shape[channels] != 4:
		return nil, fmt.Errorf("an image has 1, 3 or 4 channels, not %d", shape[channels])
	case o.Resize < Bilinear || o.Resize > PillowBicubic:
		return nil, fmt.Errorf("unknown resize method %d", o.Resize)
	case o.Fit < Stretch || o.Fit > Letterbox:
		return nil, fmt.Errorf("unknown fit %d", o.Fit)
	case o.ShorterSide < 0 || o.ShorterSide > maxSide:
		return nil, fmt.Errorf("ShorterSide %d must be from 0 to %d", o.ShorterSide, maxSide)
	case o.ShorterSide > 0 && o.Fit == Letterbox:
		return nil, errors.New("ShorterSide crops an image, so it cannot go with Letterbox")
	}
	if err := checkSize(shape[height], shape[width]); err != nil {
		return nil, err
	}
	f := &format{
		rows: int(shape[0]), height: int(shape[height]), width: int(shape[width]), channels: int(shape[channels]),
		dtype: dt, method: o.Resize, levels: plainLevels, channelsFirst: o.ChannelsFirst,
		fit: o.Fit, shorterSide: o.ShorterSide, background: o.Background,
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
