package imagefiles_test

import (
	"bytes"
	"context"
	"image"
	"image/color"
	"image/png"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/imagefiles"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/images"
	"github.com/tensorbridge/tensorbridge/tensor/npy"
	"github.com/tensorbridge/tensorbridge/tf"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// read finds a file among this package's test data, or that of package images.
func read(name string) []byte {
	if data, err := os.ReadFile("testdata/" + name); err == nil {
		return data
	}
	return must(os.ReadFile("../tensor/images/testdata/" + name))
}

var expected = sync.OnceValue(func() map[string]*tensor.Tensor {
	data := read("expected.npz")
	return must(npy.ReadArchive(bytes.NewReader(data), int64(len(data))))
})

func open(t testing.TB, o images.Options) *imagefiles.Decoder {
	d, err := imagefiles.NewDecoder(o)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, d.Close()) })
	return d
}

// lacksDecoder reports whether the library is too old for the file's format.
func lacksDecoder(name string) bool {
	return must(tf.Library()).Version < "2.21" && (strings.HasSuffix(name, ".webp") || strings.HasSuffix(name, ".jxl"))
}

func TestPixelsAreThoseOfTensorFlowTurnedUpright(t *testing.T) {
	decoders := map[string]*imagefiles.Decoder{"accurate": open(t, images.Options{DType: tensor.Uint8, AccurateJPEG: true})}
	for _, channels := range []int{1, 3, 4} {
		decoders[strconv.Itoa(channels)] = open(t, images.Options{DType: tensor.Uint8, Channels: channels, AllowJPEGXL: true})
	}
	require.Greater(t, len(expected()), 100)
	for key, want := range expected() {
		name, variant, _ := strings.Cut(key, "/")
		got, err := decoders[variant].ToBatch(t.Context(), read(name))
		if lacksDecoder(name) {
			assert.ErrorContains(t, err, "TensorFlow cannot decode it: Unknown image file format", key)
		} else if assert.NoError(t, err, key) && assert.Equal(t, want.Shape(), got.Shape()[1:], key) {
			assert.True(t, tensor.Equal(want, must(got.Reshape(want.Shape()))), key)
		}
	}
}

func TestAPNGOfFewBitsHasItsOwnAlpha(t *testing.T) {
	d := open(t, images.Options{DType: tensor.Uint8, Channels: 4})
	for _, colors := range []int{2, 4, 16} {
		for _, alpha := range []uint8{255, 40} {
			palette := slices.Repeat(color.Palette{color.NRGBA{1, 2, 3, alpha}}, colors)
			var file bytes.Buffer
			require.NoError(t, png.Encode(&file, image.NewPaletted(image.Rect(0, 0, 1, 1), palette)))
			assert.Equal(t, []uint8{1, 2, 3, alpha}, must(tensor.Values[uint8](must(d.ToBatch(t.Context(), file.Bytes())))), "%d colours", colors)
		}
	}
}

func TestFormatsThatTensorFlowCannotMakeGrayAreMadeGray(t *testing.T) {
	d := open(t, images.Options{DType: tensor.Uint8, Channels: 1})
	for _, name := range []string{"cmyk.jpg", "still.gif", "rgba.bmp", "palette.bmp"} {
		rgb := must(tensor.Values[uint8](expected()[name+"/3"]))
		for i, gray := range must(tensor.Values[uint8](must(d.ToBatch(t.Context(), read(name))))) {
			require.InDelta(t, 0.299*float64(rgb[3*i])+0.587*float64(rgb[3*i+1])+0.114*float64(rgb[3*i+2]), gray, 1.01, name)
		}
	}
}

// Package images is checked against Python, so it can stand in for that here.
func TestOptionsApplyAsTheyDoToAnUprightGoImage(t *testing.T) {
	names := []string{"turned1.png", "turned2.png", "turned3.png", "turned4.png", "turned5.png", "turned6.png", "turned7.png", "turned8.png", "still.gif", "rgba.bmp"}
	var files [][]byte
	var imgs []image.Image
	for _, name := range names {
		pixels := expected()[name+"/4"]
		files = append(files, read(name))
		imgs = append(imgs, must(images.FromBatch(must(pixels.Reshape(append(tensor.Shape{1}, pixels.Shape()...))), images.Options{}))...)
	}
	for method := images.Bilinear; method <= images.PillowBicubic; method++ {
		for _, o := range []images.Options{
			{Height: 5, Width: 4, Std: []float32{1, 2, 3}},
			{Height: 13, Width: 20, Fit: images.Letterbox, Channels: 4, DType: tensor.Uint8},
			{Height: 4, Width: 4, ShorterSide: 6, ChannelsFirst: true, Channels: 1},
		} {
			o.Resize = method
			assert.True(t, tensor.Equal(must(images.ToBatch(imgs, o)), must(open(t, o).ToBatch(t.Context(), files...))), "%+v", o)
		}
	}
}

func TestRowsCanBeSetConcurrentlyAndABadFileChangesNone(t *testing.T) {
	d, file := open(t, images.Options{Height: 8, Width: 11}), read("turned.jpg")
	batch := must(tensor.Zeros(tensor.Float32, tensor.Shape{8, 8, 11, 3}))
	var setters sync.WaitGroup
	for row := range 8 {
		setters.Go(func() { assert.NoError(t, d.SetRow(t.Context(), batch, row, file)) })
	}
	setters.Wait()
	var bad *imagefiles.FileError
	require.ErrorAs(t, d.SetRow(t.Context(), batch, 3, file[:len(file)-100]), &bad)
	assert.Equal(t, 3, bad.Row)
	for row := range 8 {
		assert.True(t, tensor.Equal(must(d.ToBatch(t.Context(), file)), must(batch.Slice(row, row+1))))
	}
	assert.ErrorContains(t, d.SetRow(t.Context(), batch, 8, file), "out of range")
	assert.ErrorContains(t, d.SetRow(t.Context(), nil, 0, file), "nil tensor")
}

func TestTheFirstBadFileOfABatchIsNamed(t *testing.T) {
	d, good := open(t, images.Options{Height: 4, Width: 4}), read("rgb.png")
	for _, broken := range [][]byte{good[:len(good)-40], []byte("id,name\n"), nil} {
		_, err := d.ToBatch(t.Context(), good, good, broken, good, broken)
		var bad *imagefiles.FileError
		require.ErrorAs(t, err, &bad)
		assert.Equal(t, 2, bad.Row)
	}
	_, err := d.ToBatch(t.Context(), []byte("id,name\n"))
	assert.ErrorIs(t, err, imagefiles.ErrFormat)
}

func TestMisuseIsAnError(t *testing.T) {
	for want, o := range map[string]images.Options{"not 2": {Channels: 2}, "width 0": {Height: 3}, "MaxPixels is -1": {MaxPixels: -1}} {
		_, err := imagefiles.NewDecoder(o)
		assert.ErrorContains(t, err, want)
	}
	before := tf.ReadStats()
	d := open(t, images.Options{})
	_, err := d.ToBatch(t.Context(), read("rgb.png"), read("turned.jpg"))
	assert.ErrorContains(t, err, "set Height and Width")
	_, err = d.ToBatch(t.Context())
	assert.ErrorContains(t, err, "no images")
	_, err = d.ToBatch(t.Context(), read("rgb.jxl"))
	assert.ErrorContains(t, err, "set AllowJPEGXL")

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = d.ToBatch(ended, read("rgb.png"), read("rgb.png"))
	assert.ErrorIs(t, err, context.Canceled)

	require.NoError(t, d.Close())
	_, err = d.ToBatch(t.Context(), read("rgb.png"))
	assert.ErrorIs(t, err, tf.ErrClosed)
	assert.Equal(t, before, tf.ReadStats())
	assert.Equal(t, tensor.Shape{0, 2, 2, 3}, must(open(t, images.Options{Height: 2, Width: 2}).ToBatch(t.Context())).Shape())
}

func TestDecoderThatWasNotMadeGivesErrors(t *testing.T) {
	for _, d := range []*imagefiles.Decoder{nil, {}} {
		_, err := d.ToBatch(t.Context())
		require.ErrorContains(t, err, "NewDecoder")
		require.ErrorContains(t, d.SetRow(t.Context(), nil, 0, nil), "NewDecoder")
		assert.NoError(t, d.Close())
	}
}
