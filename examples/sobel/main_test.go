package main

import (
	"bytes"
	"image"
	"image/jpeg"
	"image/png"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheOutlineOfASquareIsBrightAndTheRestIsDark(t *testing.T) {
	t.Chdir(t.TempDir())
	square := image.NewGray(image.Rect(0, 0, 32, 32))
	for y := 8; y < 24; y++ {
		copy(square.Pix[square.PixOffset(8, y):], bytes.Repeat([]byte{200}, 16))
	}
	var file bytes.Buffer
	require.NoError(t, png.Encode(&file, square))
	require.NoError(t, os.WriteFile("airplane.png", file.Bytes(), 0o600))

	main()

	for _, name := range []string{"convolved.jpg", "correlated.jpg"} {
		edges := must(jpeg.Decode(bytes.NewReader(must(os.ReadFile(name))))).(*image.Gray)
		// A side's gradient is 4, and a corner's 3√2, which becomes 255.
		assert.InDelta(t, 240, edges.GrayAt(8, 16).Y, 5, name)
		assert.InDelta(t, 240, edges.GrayAt(16, 23).Y, 5, name)
		assert.InDelta(t, 0, edges.GrayAt(16, 16).Y, 5, name)
		assert.InDelta(t, 0, edges.GrayAt(2, 2).Y, 5, name)
	}
}
