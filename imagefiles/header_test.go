package imagefiles_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/imagefiles"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/images"
)

// patched overwrites a file's bytes, at an offset from the first landmark.
func patched(name, landmark string, offset int, with string) []byte {
	data := read(name)
	copy(data[bytes.Index(data, []byte(landmark))+offset:], with)
	return data
}

const firstGIFFrame = ",\x00\x00\x00\x00"

func TestAHeaderThatClaimsTooManyPixelsIsRefused(t *testing.T) {
	const huge = "\xf0\xf0\xf0\xf0"
	d := open(t, images.Options{Height: 4, Width: 4})
	growing := read("growing.gif")
	copy(growing[bytes.LastIndex(growing, []byte(firstGIFFrame))+5:], "\x00\x40\x00\x40") // each of two frames would just pass
	for name, bomb := range map[string][]byte{
		"baseline JPEG":    patched("ycbcr420.jpg", "\xff\xc0", 5, huge),
		"progressive JPEG": patched("restarts.jpg", "\xff\xc2", 5, huge),
		"PNG":              patched("rgb.png", "IHDR", 4, huge+huge),
		"GIF frame":        patched("still.gif", firstGIFFrame, 5, huge),
		"GIF frames":       growing,
		"BMP":              patched("rgb.bmp", "BM", 18, "\x00\x00\x01\x00\x00\x00\x00\x80"),
		"WebP":             patched("animated.webp", "VP8X", 12, huge+"\xf0\xf0"),
	} {
		_, err := d.ToBatch(t.Context(), bomb)
		assert.ErrorIs(t, err, imagefiles.ErrTooLarge, name)
	}
}

func TestTheLimitIsExactInEveryFormat(t *testing.T) {
	const pixels = 27 * 21
	enough := open(t, images.Options{MaxPixels: pixels, AllowJPEGXL: true})
	short := open(t, images.Options{MaxPixels: pixels - 1, AllowJPEGXL: true})
	for _, name := range []string{"restarts.jpg", "rgb.png", "animated.gif", "rgb.bmp", "lossy.webp", "lossless.webp", "animated.webp", "rgb.jxl", "turned.jxl"} {
		_, err := enough.ToBatch(t.Context(), read(name))
		assert.Equal(t, lacksDecoder(name), err != nil, "%s: %v", name, err)
		_, err = short.ToBatch(t.Context(), read(name))
		assert.ErrorIs(t, err, imagefiles.ErrTooLarge, name)
	}
	_, err := open(t, images.Options{MaxPixels: pixels, ShorterSide: 22}).ToBatch(t.Context(), read("rgb.png"))
	assert.ErrorIs(t, err, imagefiles.ErrTooLarge)
}

func TestAJPEGOfEndlessScansIsRefused(t *testing.T) {
	d, file := open(t, images.Options{}), read("progressive.jpg")
	last, end := bytes.LastIndex(file, []byte("\xff\xda")), len(file)-2
	_, err := d.ToBatch(t.Context(), slices.Concat(file[:end], bytes.Repeat(file[last:end], 100), file[end:]))
	assert.ErrorContains(t, err, "110 scans")
}

func TestWhatSurroundsAJPEGsSegmentsChangesNothing(t *testing.T) {
	d, file := open(t, images.Options{}), read("ycbcr420.jpg")
	frame := bytes.Index(file, []byte("\xff\xc0"))
	decoy := "\xff\xc0\x00\x11\x08\xff\xff\xff\xff\x03"
	for name, varied := range map[string][]byte{
		"a thumbnail":        slices.Concat(file[:2], []byte("\xff\xe1\x00\x0c"+decoy), file[2:]),
		"stray and padding":  slices.Concat(file[:frame], []byte("junk\xff\xff"), file[frame:]),
		"a video at its end": slices.Concat(file, bytes.Repeat([]byte("\xff\xda\x00\x02"), 200)),
		"damaged EXIF":       slices.Concat(file[:2], []byte("\xff\xe1\x00\x0eExif\x00\x00MM\x00*\xff\xff"), file[2:]),
	} {
		got, err := d.ToBatch(t.Context(), varied)
		require.NoError(t, err, name)
		assert.True(t, tensor.Equal(must(d.ToBatch(t.Context(), file)), got), name)
	}
}

func TestAGIFThatLacksPixelsIsAnError(t *testing.T) {
	_, err := open(t, images.Options{}).ToBatch(t.Context(), patched("still.gif", firstGIFFrame, 5, "\x00\x01"))
	assert.ErrorContains(t, err, "damaged or cut short")
}

func TestAFileThatIsCutShortGivesItsPixelsOrAnError(t *testing.T) {
	d := open(t, images.Options{DType: tensor.Uint8, AllowJPEGXL: true})
	for _, name := range []string{"ycbcr420.jpg", "rgb.png", "animated.gif", "palette.bmp", "lossless.webp", "animated.webp", "rgb.jxl"} {
		file := read(name)
		whole, _ := d.ToBatch(t.Context(), file)
		for n := 0; n < len(file); n += 1 + n/40 {
			got, err := d.ToBatch(t.Context(), file[:n:n])
			if _, isBad := errors.AsType[*imagefiles.FileError](err); !isBad {
				require.NoError(t, err, "%s[:%d]", name, n)
				require.True(t, tensor.Equal(whole, got), "%s[:%d]", name, n)
			}
		}
	}
}

func FuzzAnyFileGivesABatchOrAFileError(f *testing.F) {
	for _, path := range must(filepath.Glob("testdata/*.*")) {
		if filepath.Ext(path) != ".npz" {
			f.Add(must(os.ReadFile(path)))
		}
	}
	d := open(f, images.Options{Height: 3, Width: 3, MaxPixels: 1 << 16})
	f.Fuzz(func(t *testing.T, file []byte) {
		if _, err := d.ToBatch(t.Context(), file); err != nil {
			var bad *imagefiles.FileError
			require.ErrorAs(t, err, &bad)
		}
	})
}
