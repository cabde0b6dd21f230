package images_test

import (
	"encoding/json"
	"fmt"
	"image"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/images"
)

var fits = map[string]images.Fit{"stretch": images.Stretch, "crop": images.CenterCrop, "letterbox": images.Letterbox}

func TestCropsLetterboxesAndBicubicMatchTensorFlowAndPillow(t *testing.T) {
	img, cases := decode("rgba.png"), archive("fitted.npz")
	require.Len(t, cases, 70)
	for key, want := range cases {
		var method, fit string
		var o images.Options
		must(fmt.Sscanf(strings.ReplaceAll(key, "/", " "), "%s %s %d %d %dx%d", &method, &fit, &o.ShorterSide, &o.Channels, &o.Height, &o.Width))
		o.Resize, o.Fit = methods[method], fits[fit]
		largest, _ := difference(t, want, convert(img, o))
		assert.Less(t, largest, 1e-3, key)
		o.DType = tensor.Uint8
		for i, v := range samples(convert(img, o)) {
			require.InDelta(t, min(max(samples(want)[i], 0), 255), v, 0.501, key)
		}
	}
}

func TestShorterSideAloneKeepsTheProportions(t *testing.T) {
	o := images.Options{ShorterSide: 14}
	assert.True(t, tensor.Equal(convert(decode("rgb.png"), images.Options{Height: 14, Width: 18}), convert(decode("rgb.png"), o)))
	assert.Equal(t, tensor.Shape{2, 21, 14, 3}, must(o.BatchShape(image.Pt(4, 6), image.Pt(40, 60))))
	_, err := o.BatchShape(image.Pt(4, 6), image.Pt(6, 4))
	assert.ErrorContains(t, err, "set Height and Width")
}

func TestTheBackgroundIsNormalizedLikeAnySample(t *testing.T) {
	img := &image.Gray{Pix: []uint8{10, 20}, Stride: 2, Rect: image.Rect(0, 0, 2, 1)}
	o := images.Options{Height: 3, Width: 2, Channels: 1, Fit: images.Letterbox, Background: 114, DType: tensor.Uint8}
	assert.Equal(t, []float32{114, 114, 10, 20, 114, 114}, samples(convert(img, o)))
	o = images.Options{Height: 1, Width: 4, Fit: images.Letterbox, Background: 114, Mean: []float32{4, 10, 14}, Std: []float32{2}}
	assert.Equal(t, []float32{55, 52, 50, 3, 0, -2, 8, 5, 3, 55, 52, 50}, samples(convert(img, o)))
}

func TestAnImageOfAnyProportionsFits(t *testing.T) {
	for _, size := range []image.Point{{1, 1}, {1, 5000}, {5000, 1}, {2, 3}} {
		img := &image.Gray{Pix: slices.Repeat([]uint8{77}, size.X*size.Y), Stride: size.X, Rect: image.Rectangle{Max: size}}
		for name, method := range methods {
			for _, o := range []images.Options{{Fit: images.CenterCrop}, {Fit: images.Letterbox}, {ShorterSide: 3}, {ShorterSide: 1 << 20}} {
				o.Height, o.Width, o.Resize, o.Background = 7, 5, method, 77
				for _, v := range samples(convert(img, o)) {
					require.InDelta(t, 77, v, 0.01, "%v %s %+v", size, name, o)
				}
			}
		}
	}
}

func TestChannelsFirstIsTheTranspose(t *testing.T) {
	const height, width = 150, 130 // enough for two cores
	imgs := []image.Image{decode("rgba.png"), decode("palette.png")}
	for _, o := range []images.Options{{Channels: 1}, {Channels: 3, Std: []float32{1, 2, 4}}, {Channels: 4, DType: tensor.Uint8}} {
		o.Height, o.Width, o.Fit = height, width, images.Letterbox
		last := must(images.ToBatch(imgs, o))
		back := must(images.FromBatch(last, o))
		o.ChannelsFirst = true
		first := must(images.ToBatch(imgs, o))
		require.Equal(t, tensor.Shape{2, int64(o.Channels), height, width}, first.Shape())
		want := make([]float32, last.NumElements())
		for i, v := range samples(last) {
			const plane = height * width
			want[(i/o.Channels/plane*o.Channels+i%o.Channels)*plane+i/o.Channels%plane] = v
		}
		assert.True(t, slices.Equal(want, samples(first)))
		assert.Equal(t, back, must(images.FromBatch(first, o)))

		require.NoError(t, images.SetRow(first, 0, imgs[1], o))
		assert.True(t, tensor.Equal(must(first.Slice(1, 2)), must(first.Slice(0, 1))))
	}
}

func TestPreprocessorConfigsGiveTransformersPixelValues(t *testing.T) {
	var configs map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(must(os.ReadFile("testdata/preprocessors.json")), &configs))
	require.Len(t, configs, 18)
	expected := archive("preprocessors.npz")
	for name, config := range configs {
		o, err := images.ParsePreprocessorConfig(config)
		require.NoError(t, err, name)
		assert.True(t, o.AccurateJPEG)
		batch := convert(decode("rgb.png"), o)
		require.Equal(t, tensor.Shape(must(tensor.Values[int64](expected[name+"/shape"]))), batch.Shape(), name)

		got, want := samples(batch), samples(expected[name+"/samples"])
		for i, v := range want {
			require.InDelta(t, v, got[i*(len(got)/500|1)], 1e-3/float64(slices.Min(o.Std)), name)
		}
	}
}

func TestAPreprocessorConfigThatCannotBeFollowedIsAnError(t *testing.T) {
	const clip = `{"image_processor_type": "CLIPImageProcessor", `
	for config, want := range map[string]string{
		``:   "unexpected end",
		`[]`: "cannot unmarshal array",
		`{}`: `image_processor_type is ""`,
		`{"feature_extractor_type": "WhisperFeatureExtractor"}`:                        "WhisperFeatureExtractor",
		`{"image_processor_type": "DeiTImageProcessor"}`:                               "crops without resizing by the shorter side",
		`{"size": 224, "do_center_crop": true}`:                                        "image_processor_type",
		`{"size": [3, 4]}`:                                                             "cannot unmarshal array",
		`{"size": -3}`:                                                                 "its size must be",
		`{"size": 4, "resample": 1}`:                                                   "resample is 1",
		`{"size": 4, "image_std": [1, 2]}`:                                             "Std has 2 numbers",
		`{"size": 4, "rescale_factor": 0}`:                                             "holds +Inf",
		clip + `"size": {"shortest_edge": 8, "longest_edge": 9}}`:                      "its size must be",
		clip + `"crop_size": {"shortest_edge": 8}}`:                                    "its crop_size must be",
		`{"image_processor_type": "ConvNextImageProcessor", "size": 8, "crop_pct": 0}`: "crop_pct is 0",
	} {
		_, err := images.ParsePreprocessorConfig([]byte(config))
		assert.ErrorContains(t, err, want, config)
	}
}
