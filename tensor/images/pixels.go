package images

import (
	"encoding/binary"
	"image"
	"image/color"
)

// lineReader fills dst with 8-bit samples from row y. Rows and columns count
// from the corner of the image's bounds.
type lineReader func(y int, dst []uint8)

// newLineReader reads the given columns of img, which never descend.
func newLineReader(img image.Image, columns []int, channels int) lineReader {
	switch img := img.(type) {
	case *image.YCbCr:
		if channels == 1 {
			return grayReader(img.Y, img.YStride, columns)
		}
		if channels == 3 {
			return ycbcrReader(img, columns)
		}
	case *image.Gray:
		if channels == 1 {
			return grayReader(img.Pix, img.Stride, columns)
		}
	}
	straight := straightRows(img, columns)
	return func(y int, dst []uint8) {
		pix, at := straight(y)
		selectChannels(dst, pix, at, channels)
	}
}

func grayReader(pix []uint8, stride int, columns []int) lineReader {
	return func(y int, dst []uint8) {
		row, dst := pix[y*stride:], dst[:len(columns)]
		for i, x := range columns {
			dst[i] = row[x]
		}
	}
}

// selectChannels copies the given pixels of an NRGBA row to dst.
func selectChannels(dst, pix []uint8, columns []int, channels int) {
	switch channels {
	case 1:
		for i, x := range columns {
			p := pixelAt(pix, x)
			// libpng's weights and truncation.
			dst[i] = uint8((9797*(p&0xff) + 19234*(p>>8&0xff) + 3737*(p>>16&0xff)) >> 15)
		}
	case 3:
		// Each store spills its alpha on the next pixel, so the last is done apart.
		last := len(columns) - 1
		for i, x := range columns[:last] {
			binary.LittleEndian.PutUint32(dst[3*i:3*i+4], pixelAt(pix, x))
		}
		copy(dst[3*last:][:3], pix[4*columns[last]:])
	default:
		for i, x := range columns {
			setPixel(dst, i, pixelAt(pix, x))
		}
	}
}

// A pixel is red, green, blue and alpha, from the low byte up.
const opaque = 0xff << 24

func pixelAt(pix []uint8, x int) uint32     { return binary.LittleEndian.Uint32(pix[4*x : 4*x+4]) }
func setPixel(pix []uint8, x int, p uint32) { binary.LittleEndian.PutUint32(pix[4*x:4*x+4], p) }
func pack(r, g, b, a uint8) uint32 {
	return uint32(r) | uint32(g)<<8 | uint32(b)<<16 | uint32(a)<<24
}

// straightRows returns a reader of rows as NRGBA, which keeps the colour of
// transparent pixels. It also says where in the row the wanted columns are.
func straightRows(img image.Image, columns []int) func(y int) ([]uint8, []int) {
	if img, ok := img.(*image.NRGBA); ok {
		return func(y int) ([]uint8, []int) { return img.Pix[y*img.Stride:], columns }
	}
	convert := straightReader(img, columns)
	line, all := make([]uint8, 4*len(columns)), nearestPositions(len(columns), len(columns))
	rgba, _ := img.(*image.RGBA)
	return func(y int) ([]uint8, []int) {
		if rgba != nil && allOpaque(rgba.Pix[y*rgba.Stride:], columns) {
			return rgba.Pix[y*rgba.Stride:], columns
		}
		convert(y, line)
		return line, all
	}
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

// straightReader converts the given columns to NRGBA.
func straightReader(img image.Image, columns []int) lineReader {
	switch img := img.(type) {
	case *image.Gray:
		return indexedReader(img.Pix, img.Stride, 1, columns, &grays)
	case *image.Gray16:
		return indexedReader(img.Pix, img.Stride, 2, columns, &grays)
	case *image.Paletted:
		var palette [256]uint32
		for i, c := range img.Palette[:min(len(img.Palette), len(palette))] {
			palette[i] = straighten(c)
		}
		return indexedReader(img.Pix, img.Stride, 1, columns, &palette)
	case *image.YCbCr:
		read, rgb := ycbcrReader(img, columns), make([]uint8, 3*len(columns))
		return func(y int, dst []uint8) {
			read(y, rgb)
			addAlpha(dst, rgb)
		}
	case *image.NRGBA64:
		return func(y int, dst []uint8) {
			for i, x := range columns {
				p := img.Pix[y*img.Stride+8*x:][:8]
				setPixel(dst, i, pack(p[0], p[2], p[4], p[6]))
			}
		}
	case *image.RGBA, *image.RGBA64, *image.CMYK:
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

// indexedReader looks up the first byte of pixels that are width bytes wide.
func indexedReader(pix []uint8, stride, width int, columns []int, palette *[256]uint32) lineReader {
	return func(y int, dst []uint8) {
		row := pix[y*stride:]
		for i, x := range columns {
			setPixel(dst, i, palette[row[x*width]])
		}
	}
}

// addAlpha copies RGB pixels to opaque RGBA ones.
func addAlpha(dst, rgb []uint8) {
	for i := range len(rgb) / 3 {
		p := rgb[3*i : 3*i+3]
		setPixel(dst, i, pack(p[0], p[1], p[2], 0xff))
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
