package vision_test

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/ops/vision"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/npy"
	"github.com/tensorbridge/tensorbridge/tf"
)

func TestABadArgumentIsOneErrorAtTheCallersLine(t *testing.T) {
	bytes := fromPython()["input/bytes"]
	for want, mistake := range map[string]func(b builder, x output){
		"vision.Resize: height 0":     func(b builder, x output) { vision.Resize(b, x, 0, 4, vision.Gaussian, vision.PreserveAspectRatio) },
		"does not fit int32":          func(b builder, x output) { vision.ResizeWithPad(b, x, 1<<40, 4) },
		`no method "cubic"`:           func(b builder, x output) { vision.ResizeWithPad(b, x, 4, 4, "cubic") },
		"want one":                    func(b builder, x output) { vision.Resize(b, x, 4, 4, vision.Area, vision.Nearest) },
		"width -1":                    func(b builder, x output) { vision.CropToBoundingBox(b, x, 0, 0, 1, -1) },
		"top -1":                      func(b builder, x output) { vision.CropToBoundingBox(b, x, -1, 0, 1, 1) },
		"does not fit in 5 by 7":      func(b builder, x output) { vision.PadToBoundingBox(b, x, 1, 0, 5, 7) },
		"not NaN":                     func(b builder, x output) { vision.CentralCrop(b, x, math.NaN()) },
		"got 3 channels, want 1":      func(b builder, x output) { vision.GrayscaleToRGB(b, x) },
		"gamma must be":               func(b builder, x output) { vision.AdjustGamma(b, x, -1, 1) },
		"negative stride":             func(b builder, x output) { vision.Erosion2D(b, x, shaped, vision.Window{RateX: -1}) },
		"convert float32 to string":   func(b builder, x output) { vision.ConvertImageDType(b, x, tensor.String) },
		"cast float32 to bool":        func(b builder, x output) { vision.SaturateCast(b, x, tensor.Bool) },
		"Convolve: got uint8":         func(b builder, _ output) { vision.Convolve(b, bytes, filter, vision.Window{}) },
		"RGBToYUV: got uint8":         func(b builder, _ output) { vision.RGBToYUV(b, bytes) },
		"convert string to float32":   func(b builder, _ output) { vision.RGBToGrayscale(b, [][][]string{{{"a"}}}) },
		"got int64[2], want [height,": func(b builder, _ output) { vision.Transpose(b, []int64{1, 2}) },
		"rank is unknown":             func(b builder, _ output) { vision.Center(b, b.Placeholder("any", tensor.Uint8, nil)) },
		"channels must be":            func(b builder, _ output) { vision.Scale(b, vision.ReadImage(b, "a.png", 2), 0, 1) },
		"has no pixels": func(b builder, _ output) {
			vision.EncodePNG(b, must(tensor.Zeros(tensor.Uint8, tensor.Shape{0, 4, 3})))
		},
		"zero value": func(b builder, _ output) { vision.Rot90(b, output{}, 1) },
	} {
		b := tf.NewBuilder()
		mistake(b, b.Placeholder("x", tensor.Float32, tensor.Shape{5, 7, 3}))
		_, err := b.Build()
		if assert.ErrorContains(t, err, want) {
			assert.Equal(t, 1, strings.Count(err.Error(), ".go:"), err)
			assert.ErrorContains(t, err, "mistakes_test.go:")
		}
	}
}

func TestNoFunctionPanicsOnAnUnusableImageOrBuilder(t *testing.T) {
	for name, add := range cases() {
		assert.Empty(t, add(nil, fromPython()["input/floats"]).Name(), name)
		for _, image := range []any{nil, "text", [][][]bool{{{true}}}, must(tensor.Zeros(tensor.Float32, tensor.Shape{0, 0, 0}))} {
			assert.NotPanics(t, func() { add(tf.NewBuilder(), image) }, name)
		}
	}
}

func TestWhatOnlyTheFedImageShowsIsAnErrorOfTheRun(t *testing.T) {
	for name, add := range map[string]step{
		"a crop outside": func(b builder, x any) output { return vision.CropToBoundingBox(b, x, 3, 0, 3, 1) },
		"a small pad":    func(b builder, x any) output { return vision.PadToBoundingBox(b, x, 0, 0, 4, 9) },
		"colour as gray": vision.GrayscaleToRGB,
	} {
		b := tf.NewBuilder()
		add(b.Named("y"), b.Placeholder("x", tensor.Uint8, tensor.Shape{-1, -1, -1}))
		_, err := run(t, b, tf.Tensors{"x": fromPython()["input/bytes"]}, "y")
		var status *tf.StatusError
		assert.ErrorAs(t, err, &status, name)
	}
}

func TestAnImageWithNoPixelsDoesNotReachThePNGEncoder(t *testing.T) {
	for _, shape := range []tensor.Shape{{0, 4, 3}, {4, 0, 3}} {
		b := tf.NewBuilder()
		vision.EncodePNG(b.Named("y"), b.Placeholder("x", tensor.Uint8, nil))
		_, err := run(t, b, tf.Tensors{"x": must(tensor.Zeros(tensor.Uint8, shape))}, "y")
		assert.ErrorContains(t, err, "the image has no pixels")
	}
}

func TestAFlatImageGivesNoNaN(t *testing.T) {
	b, flat := tf.NewBuilder(), [][][]uint8{{{9}, {9}}}
	scaled, standard := vision.Scale(b, flat, 2, 3).Name(), vision.PerImageStandardization(b, flat).Name()
	out := must(run(t, b, nil, scaled, standard))
	assert.Equal(t, []float32{2, 2}, must(tensor.Values[float32](out[scaled])))
	assert.Equal(t, []float32{0, 0}, must(tensor.Values[float32](out[standard])))
}

func TestAnOpaqueAnimatedWebPDoesNotOverrunItsBuffer(t *testing.T) {
	b := tf.NewBuilder()
	vision.DecodeImage(b.Named("y"), b.Placeholder("file", tensor.String, nil), 0)
	vision.DecodeImage(b.Named("rgb"), string(must(os.ReadFile(files+"animated.webp"))), 3)
	session := must(tf.NewSession(must(b.Build())))
	defer session.Close()
	_, err := session.Run(t.Context(), nil, []string{"rgb"})
	require.Error(t, err)
	decode := func(file []byte) (tf.Tensors, error) {
		return session.Run(t.Context(), tf.Tensors{"file": tensor.Scalar(string(file))}, []string{"y"})
	}
	_, err = decode([]byte("short"))
	assert.ErrorContains(t, err, "Unknown image file format")

	out, err := decode(must(os.ReadFile(files + "animated.webp")))
	if must(tf.Library()).Version < "2.21" {
		assert.ErrorContains(t, err, "Unknown image file format")
		return
	}
	require.NoError(t, err)
	archive := must(os.ReadFile(files + "expected.npz"))
	fromPillow := must(npy.ReadArchive(bytes.NewReader(archive), int64(len(archive))))["animated.webp/4"]
	assert.True(t, tensor.Equal(fromPillow, out["y"]))
}

// A model has its decoder in a function, and may take the file out of another string.
func TestADecoderInAFunctionIsGuardedWhateverTheFilesFlags(t *testing.T) {
	b := tf.NewBuilder()
	decode := b.Function("decode", func(f *tf.Builder) (args, results []tf.Output) {
		text := f.Placeholder("text", tensor.String, tensor.Shape{})
		return []tf.Output{text}, []tf.Output{f.Op("DecodeImage", nil, f.Op("DecodeBase64", nil, text))}
	})
	attrs := tf.Attrs{"f": decode, "Tout": []tensor.DType{tensor.Uint8}}
	b.Named("y").Op("PartitionedCall", attrs, []tf.Output{b.Placeholder("text", tensor.String, tensor.Shape{})})
	session := must(tf.NewSession(must(b.Build())))
	defer session.Close()

	const sizeAt, flagsAt, animated, reserved = 4, 20, 0x02, 0xc1
	file := must(os.ReadFile(files + "animated.webp"))
	// Bytes that are not UTF-8 must not hide the header.
	for file[sizeAt] < 0xc0 {
		file = append(file, "JUNK\x00\x00\x00\x00"...)
		binary.LittleEndian.PutUint32(file[sizeAt:], uint32(len(file)-8))
	}
	for flags := range 256 {
		if file[flagsAt] = byte(flags); flags&animated == 0 {
			continue
		}
		out, err := session.Run(t.Context(), tf.Tensors{"text": tensor.Scalar(base64.URLEncoding.EncodeToString(file))}, []string{"y"})
		if flags&reserved != 0 || must(tf.Library()).Version < "2.21" {
			assert.Error(t, err, "flags %#x", flags)
		} else if assert.NoError(t, err, "flags %#x", flags) {
			assert.EqualValues(t, 4, out["y"].Shape()[3], "flags %#x", flags)
		}
	}
}
