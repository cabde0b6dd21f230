package images_test

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	_ "image/jpeg"
	_ "image/png"
	"math"
	"math/rand/v2"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/images"
	"github.com/tensorbridge/tensorbridge/tensor/npy"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func archive(name string) map[string]*tensor.Tensor {
	data := must(os.ReadFile("testdata/" + name))
	return must(npy.ReadArchive(bytes.NewReader(data), int64(len(data))))
}

var fromTensorFlow = sync.OnceValue(func() map[string]*tensor.Tensor { return archive("expected.npz") })

var methods = map[string]images.Method{
	"bilinear": images.Bilinear, "nearest": images.Nearest, "antialias": images.Antialias,
	"bicubic": images.Bicubic, "bicubic_antialias": images.BicubicAntialias,
	"pillow_bilinear": images.PillowBilinear, "pillow_bicubic": images.PillowBicubic,
}

func decode(name string) image.Image {
	img, _, err := image.Decode(bytes.NewReader(must(os.ReadFile("testdata/" + name))))
	return must(img, err)
}

func convert(img image.Image, o images.Options) *tensor.Tensor {
	return must(images.ToBatch([]image.Image{img}, o))
}

func samples(t *tensor.Tensor) []float32 {
	if t.DType() == tensor.Float32 {
		return must(tensor.Values[float32](t))
	}
	var floats []float32
	for _, v := range must(tensor.Values[uint8](t)) {
		floats = append(floats, float32(v))
	}
	return floats
}

func difference(t *testing.T, want, got *tensor.Tensor) (largest, mean float64) {
	require.Equal(t, want.Shape(), got.Shape()[1:])
	a, b := samples(want), samples(got)
	for i := range a {
		d := math.Abs(float64(a[i] - b[i]))
		largest, mean = max(largest, d), mean+d/float64(len(a))
	}
	return largest, mean
}

func TestPixelsAreThoseThatTensorFlowDecodes(t *testing.T) {
	require.NotEmpty(t, fromTensorFlow())
	for key, want := range fromTensorFlow() {
		name, channels, _ := strings.Cut(key, "/")
		if name == "resize" {
			continue
		}
		var allowed, allowedMean float64
		switch {
		case strings.HasSuffix(name, ".jpg"): // the decoders' inverse DCTs differ
			allowed, allowedMean = 5, 1.2
		case strings.Contains(name, "16") && channels == "1": // libpng mixes gray at 16 bits
			allowed, allowedMean = 1, 1
		}
		for _, dt := range []tensor.DType{tensor.Uint8, tensor.Float32} {
			largest, mean := difference(t, want, convert(decode(name), images.Options{Channels: must(strconv.Atoi(channels)), DType: dt}))
			assert.LessOrEqual(t, largest, allowed, key)
			assert.LessOrEqual(t, mean, allowedMean, key)
		}
	}
}

func TestResizingMatchesTensorFlow(t *testing.T) {
	img, cases := decode("rgba.png"), 0
	for key, want := range fromTensorFlow() {
		parts := strings.Split(key, "/")
		if parts[0] != "resize" {
			continue
		}
		cases++
		shape := want.Shape()
		o := images.Options{Height: int(shape[0]), Width: int(shape[1]), Channels: int(shape[2]), Resize: methods[parts[1]]}
		largest, _ := difference(t, want, convert(img, o))
		assert.Less(t, largest, 1e-3, key)
		o.DType = tensor.Uint8
		largest, _ = difference(t, want, convert(img, o))
		assert.Less(t, largest, 0.501, key)
	}
	assert.Equal(t, 21, cases)
}

func TestMeanAndStdApplyToEachChannel(t *testing.T) {
	mean, std := []float32{10, 20, 30, 40}, []float32{2, 4, 8, 16}
	for _, key := range []string{"rgba.png/1", "rgba.png/3", "rgba.png/4", "resize/bilinear/3/8x11", "resize/bilinear/4/8x11", "resize/antialias/3/8x11"} {
		plain := fromTensorFlow()[key]
		shape := plain.Shape()
		n := int(shape[2])
		o := images.Options{Height: int(shape[0]), Width: int(shape[1]), Channels: n, Mean: mean[:n], Std: std[:n]}
		o.Resize = methods[strings.Split(key, "/")[1]]
		got := samples(convert(decode("rgba.png"), o))
		for i, v := range samples(plain) {
			require.InDelta(t, (v-mean[i%n])/std[i%n], got[i], 1e-4, key)
		}
	}
}

// anonymous hides an image's type, so that only At can read it.
type anonymous struct{ image.Image }

type cropper interface {
	SubImage(image.Rectangle) image.Image
}

func TestFastPathsAgreeWithAtOnCroppedImages(t *testing.T) {
	for _, name := range []string{"rgba.png", "rgb.png", "gray.png", "palette.png", "gray16.png", "rgb16.png", "rgba16.png", "cmyk.jpg"} {
		crop := decode(name).(cropper).SubImage(image.Rect(3, 5, 20, 18))
		for _, channels := range []int{1, 3, 4} {
			for _, o := range []images.Options{{Channels: channels}, {Channels: channels, Height: 4, Width: 30}} {
				assert.True(t, tensor.Equal(convert(anonymous{crop}, o), convert(crop, o)), "%s %+v", name, o)
			}
		}
	}
}

func TestResizingAJPEGEqualsResizingItsPixels(t *testing.T) {
	for ratio := image.YCbCrSubsampleRatio444; ratio <= image.YCbCrSubsampleRatio410; ratio++ {
		whole := image.NewYCbCr(image.Rect(0, 0, 64, 40), ratio)
		for _, plane := range [][]uint8{whole.Y, whole.Cb, whole.Cr} {
			for i := range plane {
				plane[i] = uint8(i * i * 31)
			}
		}
		for _, crop := range []image.Rectangle{whole.Rect, image.Rect(3, 5, 62, 38), image.Rect(63, 39, 64, 40)} {
			img := whole.SubImage(crop)
			pixels := must(images.FromBatch(convert(img, images.Options{Channels: 4}), images.Options{}))[0]
			for _, o := range []images.Options{{}, {Resize: images.Nearest}, {Resize: images.Antialias}} {
				for width := 1; width < 140; width += 3 {
					o.Height, o.Width, o.Fit = 1+width/2, width, images.Stretch
					if width%4 == 0 {
						o.Width, o.Fit = width/2, images.CenterCrop
					}
					require.True(t, tensor.Equal(convert(pixels, o), convert(img, o)), "%v %v %+v", ratio, crop, o)
				}
			}
		}
	}
}

func TestAFlatColourStaysFlatOnBothSidesOfTheOrigin(t *testing.T) {
	img := image.NewYCbCr(image.Rect(0, 0, 42, 2), image.YCbCrSubsampleRatio420)
	for _, plane := range [][]uint8{img.Y, img.Cb, img.Cr} {
		copy(plane, bytes.Repeat([]byte{128}, len(plane)))
	}
	img.Rect = image.Rect(-30, 0, 10, 2)
	for width := 1; width < 40; width++ {
		for _, v := range samples(convert(img, images.Options{Height: 1, Width: width})) {
			require.EqualValues(t, 128, v, "width %d", width)
		}
	}
}

func TestJPEGColoursFollowJFIFOverTheWholeRange(t *testing.T) {
	img := image.NewYCbCr(image.Rect(0, 0, 256, 256), image.YCbCrSubsampleRatio444)
	for _, y := range []float64{0, 1, 100, 254, 255} {
		for i := range img.Y {
			img.Y[i], img.Cb[i], img.Cr[i] = uint8(y), uint8(i), uint8(i>>8)
		}
		got, largest := samples(convert(img, images.Options{})), 0.0
		for i := range img.Y {
			cb, cr := float64(img.Cb[i])-128, float64(img.Cr[i])-128
			for c, want := range []float64{y + 1.402*cr, y - 0.344136*cb - 0.714136*cr, y + 1.772*cb} {
				largest = max(largest, math.Abs(min(max(want, 0), 255)-float64(got[3*i+c])))
			}
		}
		assert.Less(t, largest, 0.502, y)
	}
}

func TestABatchSharedBetweenCoresEqualsItsImagesDoneAlone(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	translucent := image.NewRGBA(image.Rect(0, 0, 70, 333))
	must(rand.NewChaCha8([32]byte{}).Read(translucent.Pix))
	imgs := []image.Image{decode("rgba.png"), translucent, decode("palette.png"), decode("gray.png")}
	for _, method := range methods {
		for _, channels := range []int{1, 3, 4} {
			o := images.Options{Height: 131, Width: 97, Channels: channels, Resize: method}
			batch := must(images.ToBatch(imgs, o))
			for i, img := range imgs {
				assert.True(t, tensor.Equal(convert(anonymous{img}, o), must(batch.Slice(i, i+1))), "image %d, %+v", i, o)
			}
		}
	}
}

func TestACroppedJPEGHasTheWholeOnesPixelsInside(t *testing.T) {
	whole := decode("ycbcr420.jpg")
	want := must(images.FromBatch(convert(whole, images.Options{}), images.Options{}))[0]
	got := must(images.FromBatch(convert(whole.(cropper).SubImage(image.Rect(3, 5, 20, 18)), images.Options{}), images.Options{}))[0]
	for y := 6; y < 17; y++ {
		for x := 4; x < 19; x++ {
			require.Equal(t, want.At(x, y), got.At(x-3, y-5))
		}
	}
}

func TestPremultipliedPixelsGetTheirColourBack(t *testing.T) {
	img := image.NewRGBA(image.Rect(-1, -1, 1, 0))
	img.SetRGBA(-1, -1, color.RGBA{R: 51, G: 17, A: 51})
	assert.Equal(t, []float32{255, 85, 0, 51, 0, 0, 0, 0}, samples(convert(img, images.Options{Channels: 4})))
}

func TestOneTranslucentPixelIsFoundAnywhereInARow(t *testing.T) {
	for x := range 40 {
		img := image.NewRGBA(image.Rect(0, 0, 40, 1))
		copy(img.Pix, bytes.Repeat([]byte{0xff}, 160))
		img.SetRGBA(x, 0, color.RGBA{R: 51, A: 51})
		for _, width := range []int{3, 40, 400} {
			o := images.Options{Height: 1, Width: width, Resize: images.Nearest}
			require.True(t, tensor.Equal(convert(anonymous{img}, o), convert(img, o)), x)
		}
	}
}

func TestRowsOfABatchCanBeSetConcurrently(t *testing.T) {
	img, want := decode("rgba.png"), fromTensorFlow()["resize/bilinear/3/8x11"]
	misaligned := make([]byte, 1+4*want.NumBytes())[1:]
	batch := must(tensor.FromBuffer(tensor.Float32, tensor.Shape{4, 8, 11, 3}, misaligned, nil))
	var wg sync.WaitGroup
	for row := 1; row < 4; row++ {
		wg.Go(func() { assert.NoError(t, images.SetRow(batch, row, img, images.Options{})) })
	}
	wg.Wait()
	assert.Equal(t, make([]float32, want.NumElements()), samples(must(batch.Slice(0, 1))))
	for row := 1; row < 4; row++ {
		largest, _ := difference(t, want, must(batch.Slice(row, row+1)))
		assert.Less(t, largest, 1e-3)
	}
}

func TestFromBatchUndoesToBatch(t *testing.T) {
	for name, channels := range map[string]int{"gray.png": 1, "rgb.png": 3, "rgba.png": 4} {
		img := decode(name)
		for _, o := range []images.Options{{Channels: channels, DType: tensor.Uint8}, {Channels: channels, Mean: []float32{127.5}, Std: []float32{127.5}}} {
			imgs := []image.Image{img, img}
			assert.Equal(t, imgs, must(images.FromBatch(must(images.ToBatch(imgs, o)), o)), name)
		}
	}
}

func TestFromBatchClampsAndRounds(t *testing.T) {
	values := []float32{-5, 0.4, 0.6, 254.6, 1e30, float32(math.NaN()), float32(math.Inf(-1))}
	imgs := must(images.FromBatch(must(tensor.FromSlice(values, tensor.Shape{1, 1, 7, 1})), images.Options{}))
	assert.Equal(t, []uint8{0, 0, 1, 255, 255, 0, 0}, imgs[0].(*image.Gray).Pix)
}

func TestBadArgumentsAreNamed(t *testing.T) {
	img := decode("rgb.png")
	for want, o := range map[string]images.Options{
		"width 0":           {Height: 5},
		"height -1":         {Height: -1, Width: 4},
		"too large":         {Height: 1 << 20, Width: 1 << 20},
		"not 2":             {Channels: 2},
		"not int32":         {DType: tensor.Int32},
		"resize method":     {Resize: 9},
		"unknown fit":       {Fit: 3},
		"ShorterSide -1":    {ShorterSide: -1},
		"with Letterbox":    {ShorterSide: 4, Fit: images.Letterbox},
		"cannot have a":     {DType: tensor.Uint8, Std: []float32{255}},
		"Mean has 2":        {Mean: []float32{1, 2}},
		"channel 1 is 0":    {Std: []float32{1, 0, 1}},
		"Std holds NaN":     {Std: []float32{float32(math.NaN())}},
		"from 1 to 1048576": {Height: 1 << 21, Width: 1},
	} {
		_, err := images.ToBatch([]image.Image{img}, o)
		assert.ErrorContains(t, err, want)
	}
	for want, imgs := range map[string][]image.Image{
		"no images":          nil,
		"image 0: nil image": {nil},
		"image 1: nil image": {img, (*image.RGBA)(nil)},
		"height 0":           {&image.Gray{}},
		"height 2000000000":  {image.Black},
		"do not fill":        {&image.RGBA{Pix: make([]uint8, 100), Stride: 1200, Rect: image.Rect(0, 0, 300, 300)}},
		"set Height":         {img, decode("narrow.jpg")},
	} {
		_, err := images.ToBatch(imgs, images.Options{})
		assert.ErrorContains(t, err, want)
	}

	batch := convert(img, images.Options{})
	assert.ErrorContains(t, images.SetRow(batch, 1, img, images.Options{}), "out of range")
	assert.ErrorContains(t, images.SetRow(batch, -1, img, images.Options{}), "out of range")
	assert.ErrorContains(t, images.SetRow(batch, 0, img, images.Options{Channels: 1}), "differ from the batch")
	assert.ErrorContains(t, images.SetRow(nil, 0, img, images.Options{}), "nil tensor")
	for _, shape := range []tensor.Shape{{4, 4, 3}, {1 << 40, 0, 1, 1}, {0, 1 << 40, 1 << 40, 3}} {
		_, err := images.FromBatch(must(tensor.Zeros(tensor.Uint8, shape)), images.Options{})
		assert.Error(t, err, shape)
	}
	require.NoError(t, batch.Close())
	assert.ErrorIs(t, images.SetRow(batch, 0, img, images.Options{}), tensor.ErrClosed)
	_, err := images.FromBatch(batch, images.Options{})
	assert.ErrorIs(t, err, tensor.ErrClosed)
}

func BenchmarkSetRow(b *testing.B) {
	for _, size := range []image.Point{{100, 75}, {299, 299}, {500, 375}, {4000, 3000}} {
		noise := func(planes ...[]uint8) {
			for _, plane := range planes {
				must(rand.NewChaCha8([32]byte{}).Read(plane))
			}
		}
		photo := image.NewYCbCr(image.Rectangle{Max: size}, image.YCbCrSubsampleRatio420)
		noise(photo.Y, photo.Cb, photo.Cr)
		opaque := must(images.FromBatch(convert(photo, images.Options{DType: tensor.Uint8}), images.Options{}))[0]
		for _, c := range []struct {
			name string
			img  image.Image
			o    images.Options
		}{
			{"jpeg", photo, images.Options{Mean: []float32{124, 116, 104}, Std: []float32{58, 57, 57}}},
			{"jpeg/gray", photo, images.Options{Channels: 1}},
			{"jpeg/antialias", photo, images.Options{Resize: images.Antialias}},
			{"png", opaque, images.Options{Std: []float32{255}}},
			{"png/uint8", opaque, images.Options{DType: tensor.Uint8}},
			{"png/rgba", opaque, images.Options{Channels: 4}},
			{"png/nearest", opaque, images.Options{Resize: images.Nearest}},
			{"png/antialias", opaque, images.Options{Resize: images.Antialias}},
		} {
			c.o.Height, c.o.Width = 299, 299
			batch := convert(c.img, c.o)
			b.Run(fmt.Sprintf("%dx%d/%s", size.X, size.Y, c.name), func(b *testing.B) {
				for b.Loop() {
					must(0, images.SetRow(batch, 0, c.img, c.o))
				}
			})
		}
	}
}
