package images

import (
	"encoding/binary"
	"image"
	"image/color"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/rawimage"
)

// rowReader returns row y, counted from the top of the image's bounds. A pixel is
// one byte for one channel, and otherwise starts as NRGBA does, which keeps the
// colour of transparent pixels. A row lasts until another of the same parity is read.
type rowReader func(y int) []uint8

// newRowReader reads the given columns of img, which never descend, and says at
// which byte of a row each starts. Rows are read in place where they can be.
func newRowReader(img image.Image, columns []int, channels int) (read rowReader, at []int) {
	if raw, ok := img.(*rawimage.Image); ok && (raw.Channels == channels || raw.Channels == 4 && channels == 3) {
		return rawRows(raw, columns)
	}
	if channels > 1 {
		return colorRows(img, columns)
	}
	switch img := img.(type) {
	case *image.YCbCr:
		return inPlace(img.Y, img.YStride, img.Rect.Dx()), columns
	case *image.Gray:
		return inPlace(img.Pix, img.Stride, img.Rect.Dx()), columns
	}
	colors, places := colorRows(img, columns)
	return converted(len(columns), func(y int, dst []uint8) {
		row := colors(y)
		for i, at := range places {
			p := pixelAt(row, at)
			dst[i] = uint8((9797*int(p[0]) + 19234*int(p[1]) + 3737*int(p[2])) >> 15) // as libpng does
		}
	}), multiples(1, len(columns))
}

// rawRows reads in place, though a turned image's row may run backwards, or down a column.
func rawRows(img *rawimage.Image, columns []int) (read rowReader, at []int) {
	last := (img.Size.X - 1) * img.Across
	lowest, size := min(last, 0), max(last, -last)+img.Channels
	at = make([]int, len(columns))
	for i, x := range columns {
		at[i] = x*img.Across - lowest
	}
	return func(y int) []uint8 { return img.Pix[img.First+y*img.Down+lowest:][:size] }, at
}

func colorRows(img image.Image, columns []int) (read rowReader, at []int) {
	size, at := 4*img.Bounds().Dx(), make([]int, len(columns))
	for i, x := range columns {
		at[i] = 4 * x
	}
	switch img := img.(type) {
	case *image.NRGBA:
		return inPlace(img.Pix, img.Stride, size), at
	case *image.RGBA:
		stored := inPlace(img.Pix, img.Stride, size)
		straightened := converted(size, func(y int, dst []uint8) {
			row := stored(y)
			for _, x := range columns {
				p := pixelAt(row, 4*x)
				setPixel(dst, x, unpremultiply(color.RGBA{R: p[0], G: p[1], B: p[2], A: p[3]}.RGBA()))
			}
		})
		return func(y int) []uint8 {
			if row := stored(y); allOpaque(row, columns) {
				return row
			}
			return straightened(y)
		}, at
	}
	return converted(4*len(columns), newConverter(img, columns)), multiples(4, len(columns))
}

func inPlace(pix []uint8, stride, size int) rowReader {
	return func(y int) []uint8 { return pix[y*stride:][:size] }
}

// converter fills dst with pixels from row y.
type converter func(y int, dst []uint8)

// converted keeps the last odd and even rows, of size bytes.
func converted(size int, convert converter) rowReader {
	var rows [2][]uint8
	held := [2]int{-1, -1}
	return func(y int) []uint8 {
		if held[y&1] < 0 {
			rows[y&1] = make([]uint8, size)
		}
		if held[y&1] != y {
			held[y&1] = y
			convert(y, rows[y&1])
		}
		return rows[y&1]
	}
}

// multiples returns the first n multiples of step, from 0.
func multiples(step, n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i * step
	}
	return all
}

// pixelAt and rgbAt return the pixel that starts here in a row of whole ones.
// Slicing would cost the blending loops a fifth of their time.
func pixelAt(row []uint8, at int) *[4]uint8 { return (*[4]uint8)(unsafe.Pointer(&row[at])) }
func rgbAt(row []uint8, at int) *[3]uint8   { return (*[3]uint8)(unsafe.Pointer(&row[at])) }

// A pixel is red, green, blue and alpha, from the low byte up.
const opaque = 0xff << 24

func setPixel(pix []uint8, x int, p uint32) { binary.LittleEndian.PutUint32(pix[4*x:4*x+4], p) }
func pack(r, g, b, a uint8) uint32 {
	return uint32(r) | uint32(g)<<8 | uint32(b)<<16 | uint32(a)<<24
}

func allOpaque(pix []uint8, columns []int) bool {
	alpha := uint8(0xff)
	if span := pix[4*columns[0] : 4*columns[len(columns)-1]+4]; len(span) <= 16*len(columns) {
		// Reading the pixels between close columns is faster than skipping them.
		common := ^uint64(0)
		for ; len(span) > 32; span = span[32:] {
			words := binary.LittleEndian
			common &= words.Uint64(span) & words.Uint64(span[8:]) & words.Uint64(span[16:]) & words.Uint64(span[24:])
		}
		for i := 3; i < len(span); i += 4 {
			alpha &= span[i]
		}
		return alpha&uint8(common>>24)&uint8(common>>56) == 0xff
	}
	for _, x := range columns {
		alpha &= pix[4*x+3]
	}
	return alpha == 0xff
}

// newConverter converts the given columns to NRGBA.
func newConverter(img image.Image, columns []int) converter {
	switch img := img.(type) {
	case *image.Gray:
		return indexedConverter(img.Pix, img.Stride, 1, columns, &grays)
	case *image.Gray16:
		return indexedConverter(img.Pix, img.Stride, 2, columns, &grays)
	case *image.Paletted:
		var palette [256]uint32
		for i, c := range img.Palette[:min(len(img.Palette), len(palette))] {
			palette[i] = straighten(c)
		}
		return indexedConverter(img.Pix, img.Stride, 1, columns, &palette)
	case *image.YCbCr:
		return ycbcrConverter(img, columns)
	case *rawimage.Image:
		return func(y int, dst []uint8) {
			for i, x := range columns {
				c := img.NRGBAAt(x, y)
				setPixel(dst, i, pack(c.R, c.G, c.B, c.A))
			}
		}
	case *image.NRGBA64:
		return func(y int, dst []uint8) {
			for i, x := range columns {
				p := img.Pix[y*img.Stride+8*x:][:8]
				setPixel(dst, i, pack(p[0], p[2], p[4], p[6]))
			}
		}
	case *image.RGBA64, *image.CMYK:
		corner, at := img.Bounds().Min, img.(image.RGBA64Image)
		return func(y int, dst []uint8) {
			for i, x := range columns {
				setPixel(dst, i, unpremultiply(at.RGBA64At(corner.X+x, corner.Y+y).RGBA()))
			}
		}
	}
	corner := img.Bounds().Min
	return func(y int, dst []uint8) {
		for i, x := range columns {
			setPixel(dst, i, straighten(img.At(corner.X+x, corner.Y+y)))
		}
	}
}

var grays = func() (palette [256]uint32) {
	for v := range palette {
		palette[v] = uint32(v)*0x010101 | opaque
	}
	return palette
}()

// indexedConverter looks up the first byte of pixels that are width bytes wide.
func indexedConverter(pix []uint8, stride, width int, columns []int, palette *[256]uint32) converter {
	return func(y int, dst []uint8) {
		row := pix[y*stride:]
		for i, x := range columns {
			setPixel(dst, i, palette[row[x*width]])
		}
	}
}

func straighten(c color.Color) uint32 {
	switch c := c.(type) {
	case nil:
		return 0
	case color.NRGBA:
		return pack(c.R, c.G, c.B, c.A)
	case color.NRGBA64:
		return pack(uint8(c.R>>8), uint8(c.G>>8), uint8(c.B>>8), uint8(c.A>>8))
	case color.NYCbCrA:
		r, g, b := color.YCbCrToRGB(c.Y, c.Cb, c.Cr)
		return pack(r, g, b, c.A)
	}
	return unpremultiply(c.RGBA())
}

func unpremultiply(r, g, b, a uint32) uint32 {
	if a != 0 && a != 0xffff {
		r, g, b = min(r, a)*0xffff/a, min(g, a)*0xffff/a, min(b, a)*0xffff/a
	}
	return pack(uint8(r>>8), uint8(g>>8), uint8(b>>8), uint8(a>>8))
}
