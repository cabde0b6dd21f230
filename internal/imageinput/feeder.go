package imageinput

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tensorbridge/tensorbridge/imagefiles"
	"github.com/tensorbridge/tensorbridge/internal/rawimage"
	"github.com/tensorbridge/tensorbridge/internal/restjson"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/images"
	"github.com/tensorbridge/tensorbridge/tf"
)

// Options that do not suit the input.
var (
	ErrSize   = errors.New("it cannot take the size that is asked for")
	ErrNoSize = errors.New("it fixes no size to crop or pad to")
)

// Feeder makes tensors for one input.
type Feeder struct {
	spec    tf.Spec
	dropped int
	resizes bool
	decoder *imagefiles.Decoder // nil if the model decodes the files itself
}

// TakesFloats reports whether the input can hold pixels that are normalized.
func TakesFloats(spec tf.Spec) bool {
	return slices.Contains([]tensor.DType{tensor.Float32, tensor.Float64, tensor.Float16, tensor.BFloat16}, spec.DType)
}

// New returns a feeder that prepares images as o says. The input decides their
// channels and dtype, and their size and layout if its shape fixes those.
// An input of strings gets the files as they are.
func New(spec tf.Spec, o images.Options, session ...tf.Option) (*Feeder, error) {
	if spec.DType == tensor.String {
		f := &Feeder{spec: spec, dropped: noAxis}
		if !spec.AnyRank && len(spec.Shape) == 0 {
			f.dropped = batchAxis
		}
		return f, nil
	}
	l, err := layoutOf(spec, o.ChannelsFirst)
	if err != nil {
		return nil, err
	}
	if err := l.apply(&o); err != nil {
		return nil, err
	}
	o.AllowJPEGXL, o.DType = true, tensor.Uint8
	if TakesFloats(spec) {
		o.DType = tensor.Float32
	}
	decoder, err := imagefiles.NewDecoder(o, session...)
	if err != nil {
		return nil, err
	}
	return &Feeder{spec, l.dropped, o.Height != 0, decoder}, nil
}

// Close frees the decoder. Tensors stay valid.
func (f *Feeder) Close() error {
	if f.decoder == nil {
		return nil
	}
	return f.decoder.Close()
}

// Batched reports whether the input has an axis with a place for each file.
func (f *Feeder) Batched() bool { return f.dropped != batchAxis }

// JoinsAny reports whether any number of files, of any sizes, make one tensor.
func (f *Feeder) JoinsAny() bool {
	return f.Batched() && (f.spec.AnyRank || f.spec.Shape[0] == -1) && (f.decoder == nil || f.resizes)
}

// Tensor returns the input's value. A bad file is an [*imagefiles.FileError].
func (f *Feeder) Tensor(ctx context.Context, files [][]byte) (*tensor.Tensor, error) {
	if !f.Batched() && len(files) > 1 {
		return nil, errors.New("it has room for only one image")
	}
	if f.decoder == nil {
		return f.fileBytes(files)
	}
	if i := slices.IndexFunc(files, hasWideSamples); i >= 0 && f.spec.DType == tensor.Uint16 {
		return nil, &imagefiles.FileError{Row: i, Err: errors.New("its 16-bit samples would be cut to 8 bits: save them as .npy")}
	}
	batch, err := f.decoder.ToBatch(ctx, files...)
	if err != nil {
		return nil, err
	}
	if f.dropped != noAxis {
		if batch, err = batch.Reshape(slices.Delete(batch.Shape(), f.dropped, f.dropped+1)); err != nil {
			return nil, err
		}
	}
	return restjson.Fit(batch, f.spec.DType)
}

func hasWideSamples(file []byte) bool {
	const bitDepth = 24
	return bytes.HasPrefix(file, []byte("\x89PNG")) && len(file) > bitDepth && file[bitDepth] == 16
}

func (f *Feeder) fileBytes(files [][]byte) (*tensor.Tensor, error) {
	if i := slices.IndexFunc(files, rawimage.IsOpaqueWebPAnimation); i >= 0 {
		return nil, &imagefiles.FileError{Row: i, Err: errCrashes}
	}
	var shape tensor.Shape
	if f.Batched() {
		shape = tensor.Shape{int64(len(files))}
	}
	for len(shape) < len(f.spec.Shape) {
		shape = append(shape, 1)
	}
	return tensor.FromByteStrings(files, shape)
}

var errCrashes = errors.New("it is an animated WebP with no alpha, which crashes TensorFlow's decoder: convert it to PNG")

// CheckStrings refuses a string that would crash a model that decodes it as an
// image. It is for strings that did not come through a [Feeder].
func CheckStrings(in tf.Tensors) error {
	for name, t := range in {
		if t.DType() != tensor.String {
			continue
		}
		err := tensor.View(t, func(values []string) error {
			if i := slices.IndexFunc(values, rawimage.IsOpaqueWebPAnimation); i >= 0 {
				return &tf.InputError{Name: name, Err: fmt.Errorf("input %q, element %d: %w", name, i, errCrashes)}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
