//go:build python

package images_test

import (
	"bytes"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor/images"
	"github.com/tensorbridge/tensorbridge/tensor/npy"
)

func TestPhotoSizedImagesMatchTensorFlow(t *testing.T) {
	photo := image.NewNRGBA(image.Rect(0, 0, 2011, 1333))
	for y := range photo.Rect.Dy() {
		for x := range photo.Rect.Dx() {
			photo.SetNRGBA(x, y, color.NRGBA{R: uint8(x * y / 97), G: uint8(x + 3*y), B: uint8(x / 13 % 2 * 200), A: 0xff})
		}
	}
	var asPNG, asJPEG bytes.Buffer
	require.NoError(t, png.Encode(&asPNG, photo))
	require.NoError(t, jpeg.Encode(&asJPEG, photo, nil))
	files := [][]byte{asPNG.Bytes(), asJPEG.Bytes()}
	paths := []string{filepath.Join(t.TempDir(), "photo.png"), filepath.Join(t.TempDir(), "photo.jpg")}
	for i, path := range paths {
		require.NoError(t, os.WriteFile(path, files[i], 0o600))
	}

	const resize = `
import io, sys, numpy as np, tensorflow as tf
out = io.BytesIO()
for path in sys.argv[1:]:
    pixels = tf.io.decode_image(tf.io.read_file(path), 3)
    for method, antialias in ("bilinear", False), ("nearest", False), ("bilinear", True):
        np.save(out, tf.image.resize(pixels, (224, 299), method, antialias=antialias).numpy())
sys.stdout.buffer.write(out.getvalue())
`
	var results, messages bytes.Buffer
	python := exec.Command(os.Getenv("TENSORBRIDGE_PYTHON"), "-c", resize, paths[0], paths[1])
	python.Stdout, python.Stderr = &results, &messages
	require.NoError(t, python.Run(), "TENSORBRIDGE_PYTHON must name a Python with TensorFlow\n%s", &messages)

	for i, allowed := range []struct{ largest, mean float64 }{{0.05, 0.001}, {8, 1}} {
		img, _, err := image.Decode(bytes.NewReader(files[i]))
		require.NoError(t, err)
		for _, method := range []images.Method{images.Bilinear, images.Nearest, images.Antialias} {
			largest, mean := difference(t, must(npy.Read(&results)), convert(img, images.Options{Height: 224, Width: 299, Resize: method}))
			t.Logf("%s, method %d: largest difference %g, mean %g", filepath.Base(paths[i]), method, largest, mean)
			assert.Less(t, largest, allowed.largest)
			assert.Less(t, mean, allowed.mean)
		}
	}
}
