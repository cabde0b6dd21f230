package vision_test

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/ops"
	"github.com/tensorbridge/tensorbridge/ops/vision"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/npy"
	"github.com/tensorbridge/tensorbridge/tf"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var fromPython = sync.OnceValue(func() map[string]*tensor.Tensor {
	data := must(os.ReadFile("testdata/expected.npz"))
	return must(npy.ReadArchive(bytes.NewReader(data), int64(len(data))))
})

const files = "../../imagefiles/testdata/"

type (
	builder = *tf.Builder
	output  = tf.Output
	// A step may give its Builder to one function only, since it has a name.
	step = func(b builder, x any) output
)

var (
	boxes  = [][]float64{{0.1, 0.2, 0.8, 0.9}, {0, 0, 0.5, 0.4}}
	filter = must(tensor.FromSlice([]float32{-.5, -.4, -.3, -.2, -.1, 0, .1, .2, .3, .4, .5, .6}, tensor.Shape{2, 2, 3, 1}))
	shaped = must(filter.Reshape(tensor.Shape{2, 2, 3}))
)

func unnamed(b builder) builder { return b.Scope("test") }

func firstChannel(b builder, x any) output { return ops.GatherV2(unnamed(b), x, []int32{0}, -1) }

func contentsOf(b builder, name string) output { return ops.ReadFile(unnamed(b), files+name) }

// cases are those of scripts/make_vision_testdata.py.
func cases() map[string]step {
	all := map[string]step{
		"Resize in proportion": func(b builder, x any) output { return vision.Resize(b, x, 4, 4, vision.PreserveAspectRatio) },
		"ResizeWithPad tall":   func(b builder, x any) output { return vision.ResizeWithPad(b, x, 8, 4) },
		"ResizeWithPad wide": func(b builder, x any) output {
			return vision.ResizeWithPad(b, x, 3, 9, vision.Antialias, vision.Bicubic)
		},
		"ResizeWithCropOrPad": func(b builder, x any) output { return vision.ResizeWithCropOrPad(b, x, 8, 4) },
		"CentralCrop":         func(b builder, x any) output { return vision.CentralCrop(b, x, 0.4) },
		"CropToBoundingBox":   func(b builder, x any) output { return vision.CropToBoundingBox(b, x, 1, 2, 3, 4) },
		"PadToBoundingBox":    func(b builder, x any) output { return vision.PadToBoundingBox(b, x, 1, 2, 7, 9) },
		"FlipLeftRight":       vision.FlipLeftRight,
		"FlipUpDown":          vision.FlipUpDown,
		"Transpose":           vision.Transpose,

		"RGBToGrayscale":          vision.RGBToGrayscale,
		"GrayscaleToRGB":          func(b builder, x any) output { return vision.GrayscaleToRGB(b, firstChannel(b, x)) },
		"RGBToHSV":                vision.RGBToHSV,
		"HSVToRGB":                vision.HSVToRGB,
		"RGBToYUV":                vision.RGBToYUV,
		"YUVToRGB":                vision.YUVToRGB,
		"AdjustBrightness":        func(b builder, x any) output { return vision.AdjustBrightness(b, x, 0.2) },
		"AdjustContrast":          func(b builder, x any) output { return vision.AdjustContrast(b, x, 1.7) },
		"AdjustGamma":             func(b builder, x any) output { return vision.AdjustGamma(b, x, 0.6, 1.1) },
		"AdjustHue":               func(b builder, x any) output { return vision.AdjustHue(b, x, -0.3) },
		"AdjustSaturation":        func(b builder, x any) output { return vision.AdjustSaturation(b, x, 0.4) },
		"PerImageStandardization": vision.PerImageStandardization,
		"Center":                  vision.Center,
		"Scale":                   func(b builder, x any) output { return vision.Scale(b, x, -1, 2) },

		"Correlate": func(b builder, x any) output { return vision.Correlate(b, x, filter, vision.Window{StrideY: 2}) },
		"Convolve": func(b builder, x any) output {
			return vision.Convolve(b, x, filter, vision.Window{RateX: 2, Valid: true})
		},
		"Dilation2D": func(b builder, x any) output { return vision.Dilation2D(b, x, shaped, vision.Window{StrideX: 2}) },
		"Erosion2D": func(b builder, x any) output {
			return vision.Erosion2D(b, x, shaped, vision.Window{RateY: 2, Valid: true})
		},
		"SobelEdges": vision.SobelEdges,
		"SobelX": func(b builder, x any) output {
			return vision.Convolve(b, firstChannel(b, x), vision.SobelX(unnamed(b)), vision.Window{Valid: true})
		},
		"SobelY": func(b builder, x any) output {
			return vision.Convolve(b, firstChannel(b, x), vision.SobelY(unnamed(b)), vision.Window{Valid: true})
		},

		"CropAndResize": func(b builder, x any) output { return vision.CropAndResize(b, x, boxes, []int{0, 0}, 2, 3) },
		"DrawBoundingBoxes": func(b builder, x any) output {
			return vision.DrawBoundingBoxes(b, x, [][][]float64{boxes, {boxes[1], boxes[0]}}, nil)
		},
		"DrawBoundingBoxes in colour": func(b builder, x any) output {
			return vision.DrawBoundingBoxes(b, x, [][][]float64{boxes, {boxes[1], boxes[0]}}, [][]float64{{1, 0.5, 0}})
		},
		"ExtractGlimpse": func(b builder, x any) output {
			return vision.ExtractGlimpse(b, x, 2, 3, [][]float64{{0, 0}, {0.2, -0.3}})
		},
		"ExtractGlimpse outside": func(b builder, x any) output {
			return vision.ExtractGlimpse(b, x, 3, 3, [][]int{{-1, 5}, {3, 0}},
				ops.ExtractGlimpseV2Centered(false), ops.ExtractGlimpseV2Normalized(false), ops.ExtractGlimpseV2Noise("zero"))
		},
		"NonMaxSuppression": func(b builder, _ any) output {
			return vision.NonMaxSuppression(b, [][]float64{boxes[0], boxes[1], {0.1, 0.2, 0.8, 0.8}}, []float64{0.5, -1, 0.7}, 3, 0.5)
		},

		"ReadImage":   func(b builder, _ any) output { return vision.ReadImage(b, files+"srgb.png", 1) },
		"DecodeImage": func(b builder, _ any) output { return vision.DecodeImage(b, contentsOf(b, "animated.gif"), 0) },
		"DecodeGIF":   func(b builder, _ any) output { return vision.DecodeGIF(b, contentsOf(b, "growing.gif")) },
		"DecodeJPEG": func(b builder, _ any) output {
			return vision.DecodeJPEG(b, contentsOf(b, "turned.jpg"), ops.DecodeJpegRatio(2))
		},
		"DecodePNG": func(b builder, _ any) output {
			return vision.DecodePNG(b, contentsOf(b, "turned1.png"), ops.DecodePngChannels(4), ops.DecodePngDtype(tensor.Uint16))
		},
		"EncodeJPEG": func(b builder, x any) output {
			return ops.DecodeRaw(b, vision.EncodeJPEG(unnamed(b), x, ops.EncodeJpegQuality(70)), tensor.Uint8)
		},
		"EncodePNG": func(b builder, x any) output { // by way of floats, which it must convert
			return vision.DecodePNG(b, vision.EncodePNG(unnamed(b), vision.ConvertImageDType(unnamed(b), x, tensor.Float32)))
		},
	}
	for _, method := range []vision.ResizeOption{
		vision.Bilinear, vision.Nearest, vision.Bicubic, vision.Area, vision.Lanczos3, vision.Lanczos5, vision.Gaussian, vision.MitchellCubic,
	} {
		all["Resize "+string(method)] = func(b builder, x any) output { return vision.Resize(b, x, 3, 9, method) }
		all["Resize "+string(method)+" antialias"] = func(b builder, x any) output { return vision.Resize(b, x, 3, 9, method, vision.Antialias) }
	}
	for k := -1; k <= 2; k++ {
		all[fmt.Sprint("Rot90 ", k)] = func(b builder, x any) output { return vision.Rot90(b, x, k) }
	}
	for dtype := tensor.Float32; dtype <= tensor.Uint64; dtype++ {
		all["ConvertImageDType "+dtype.String()] = func(b builder, x any) output { return vision.ConvertImageDType(b, x, dtype) }
		all["SaturateCast "+dtype.String()] = func(b builder, x any) output { return vision.SaturateCast(b, x, dtype) }
	}
	return all
}

func run(t *testing.T, b builder, feeds tf.Tensors, fetches ...string) (tf.Tensors, error) {
	graph, err := b.Build()
	require.NoError(t, err)
	session := must(tf.NewSession(graph))
	defer session.Close()
	return session.Run(t.Context(), feeds, fetches)
}

func requireClose(t *testing.T, want, got *tensor.Tensor, name string) {
	require.Equal(t, fmt.Sprint(want.DType(), want.Shape()), fmt.Sprint(got.DType(), got.Shape()), name)
	if !strings.Contains(want.DType().String(), "float") {
		assert.True(t, tensor.Equal(want, got), "%s: want %v, got %v", name, want, got)
		return
	}
	wide := func(x *tensor.Tensor) []float64 {
		return must(tensor.Values[float64](must(tensor.Cast(x, tensor.Float64))))
	}
	close := func(a, b float64) bool { return math.Abs(a-b) <= 1e-5*max(1, math.Abs(a)) }
	assert.True(t, slices.EqualFunc(wide(want), wide(got), close), "%s: want %v, got %v", name, want, got)
}

func TestEachFunctionGivesPythonsResult(t *testing.T) {
	for _, sizesKnown := range []bool{true, false} {
		b, feeds, inputs := tf.NewBuilder(), tf.Tensors{}, map[string]output{}
		for key, x := range fromPython() {
			if name, ok := strings.CutPrefix(key, "input/"); ok {
				shape := x.Shape()
				if !sizesKnown {
					shape = slices.Repeat(tensor.Shape{-1}, len(shape))
				}
				feeds[name], inputs[name] = x, b.Placeholder(name, x.DType(), shape)
			}
		}
		steps, keys, fetches := cases(), map[string]string{}, []string{}
		for key, want := range fromPython() {
			name, input, _ := strings.Cut(key, "/")
			if name == "input" {
				continue
			}
			require.Contains(t, steps, name)
			fetch := fmt.Sprint("y", len(fetches))
			y := steps[name](b.Named(fetch), inputs[input])
			keys[fetch], fetches = key, append(fetches, fetch)
			if sizesKnown && input == "floats" {
				assert.Equal(t, want.Shape(), y.Spec().Shape, "the inferred shape of %s", key)
			}
		}
		require.Len(t, fetches, 249)
		out, err := run(t, b, feeds, fetches...)
		require.NoError(t, err)
		for fetch, key := range keys {
			requireClose(t, fromPython()[key], out[fetch], key)
		}
	}
}

func TestOneImageGivesTheFirstRowOfItsBatch(t *testing.T) {
	batch, steps := fromPython()["input/floats"], cases()
	steps["DrawBoundingBoxes"] = func(b builder, x any) output { return vision.DrawBoundingBoxes(b, x, boxes, nil) }
	steps["ExtractGlimpse"] = func(b builder, x any) output { return vision.ExtractGlimpse(b, x, 2, 3, []int{0, 0}) }
	firstRow := func(x *tensor.Tensor) *tensor.Tensor { return must(must(x.Slice(0, 1)).Reshape(x.Shape()[1:])) }
	for _, name := range []string{"RGBToYUV", "Convolve", "Erosion2D", "SobelEdges", "DrawBoundingBoxes", "ExtractGlimpse"} {
		b := tf.NewBuilder()
		steps[name](b.Named("y"), firstRow(batch))
		requireClose(t, firstRow(fromPython()[name+"/floats"]), must(run(t, b, nil, "y"))["y"], name)
	}
}

// Python gets these wrong, or has no kernel for them.
func TestTheWidestIntegersSaturate(t *testing.T) {
	for want, add := range map[string]func(b builder) output{
		"int64[3] [-9223372036854775808 3 9223371487098961920]": func(b builder) output { // 2^63 - 2^39, the last float32 that fits
			return vision.SaturateCast(b, []float32{-1e30, 3, 1e30}, tensor.Int64)
		},
		"uint64[2] [0 9223372036854775807]": func(b builder) output { return vision.SaturateCast(b, []int64{-1, math.MaxInt64}, tensor.Uint64) },
		"int8[2] [5 127]":                   func(b builder) output { return vision.SaturateCast(b, []uint32{5, math.MaxUint32}, tensor.Int8) },
		"uint8[2] [1 255]": func(b builder) output {
			return vision.ConvertImageDType(b, []uint64{1 << 56, math.MaxUint64}, tensor.Uint8)
		},
		"int64[1] [36028797018963968]": func(b builder) output { return vision.ConvertImageDType(b, []uint8{1}, tensor.Int64) }, // 2^55
	} {
		b := tf.NewBuilder()
		add(b.Named("y"))
		assert.Equal(t, want, must(run(t, b, nil, "y"))["y"].String())
	}
}
