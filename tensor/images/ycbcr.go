package images

import (
	"image"
	"slices"
)

// chromaTap says how one output column gets its chroma.
type chromaTap struct {
	x, near, far int32
	bias         uint32 // for rounding, in both halves
}

// ycbcrReader reads RGB. Chroma that is halved along an axis is interpolated, 3
// parts from the nearer sample to 1 from the farther, as libjpeg does it for
// TensorFlow. Go's own At repeats samples, which is far off at coloured edges.
func ycbcrReader(img *image.YCbCr, columns []int) lineReader {
	stepX, stepY := chromaSteps(img.SubsampleRatio)
	bounds := img.Rect
	across := chromaAxis{bounds.Min.X, bounds.Max.X, stepX, stepX == 2}
	down := chromaAxis{bounds.Min.Y, bounds.Max.Y, stepY, stepY == 2 && stepX <= 2}
	if stepX == 2 && bounds.Dx() <= 4 { // too narrow for libjpeg to interpolate
		across.smooth, down.smooth = false, false
	}
	taps := make([]chromaTap, len(columns))
	used := make([]int32, 0, 2*len(columns))
	for i, x := range columns {
		near, far := across.samples(x)
		bias := uint32(8)
		switch odd := uint32(bounds.Min.X+x) & 1; {
		case across.smooth && down.smooth:
			bias = 8 - odd
		case across.smooth:
			bias = 4 + 4*odd
		}
		taps[i] = chromaTap{int32(x), int32(near), int32(far), bias * 0x10001}
		for _, c := range [2]int32{int32(min(near, far)), int32(max(near, far))} {
			if len(used) == 0 || c > used[len(used)-1] {
				used = append(used, c)
			}
		}
	}
	// Cb and Cr travel together, as the halves of one word.
	chroma := make([]uint32, slices.Max(used)+1)
	return func(y int, dst []uint8) {
		near, far := down.samples(y)
		cb, cr := img.Cb[near*img.CStride:][:len(chroma)], img.Cr[near*img.CStride:][:len(chroma)]
		farCb, farCr := img.Cb[far*img.CStride:][:len(chroma)], img.Cr[far*img.CStride:][:len(chroma)]
		for _, c := range used {
			chroma[c] = 3*(uint32(cb[c])|uint32(cr[c])<<16) + (uint32(farCb[c]) | uint32(farCr[c])<<16)
		}
		toRGB(dst, img.Y[y*img.YStride:], chroma, taps)
	}
}

func toRGB(dst, luma []uint8, chroma []uint32, taps []chromaTap) {
	tables := jfif
	for i := range taps {
		tap := &taps[i]
		both := 3*chroma[tap.near] + chroma[tap.far] + tap.bias
		cb, cr, y := uint8(both>>4), uint8(both>>20), int32(luma[tap.x])
		out := (*[3]uint8)(dst[3*i : 3*i+3])
		out[0] = tables.clamp[(y+tables.red[cr])&clampMask]
		out[1] = tables.clamp[(y+(tables.greenCb[cb]+tables.greenCr[cr])>>16)&clampMask]
		out[2] = tables.clamp[(y+tables.blue[cb])&clampMask]
	}
}

const clampMask = 1023

// colorTables holds JFIF's conversion in 16-bit fixed point.
type colorTables struct {
	red, blue, greenCb, greenCr [256]int32
	clamp                       [clampMask + 1]uint8
}

var jfif = func() *colorTables {
	const half = 1 << 15
	t := new(colorTables)
	for v := range int32(256) {
		t.red[v] = (91881*(v-128) + half) >> 16
		t.blue[v] = (116130*(v-128) + half) >> 16
		t.greenCb[v] = -22554*(v-128) + half
		t.greenCr[v] = -46802 * (v - 128)
	}
	for v := -512; v < 512; v++ {
		t.clamp[v&clampMask] = uint8(min(max(v, 0), 255))
	}
	return t
}()

func chromaSteps(ratio image.YCbCrSubsampleRatio) (x, y int) {
	switch ratio {
	case image.YCbCrSubsampleRatio422:
		return 2, 1
	case image.YCbCrSubsampleRatio420:
		return 2, 2
	case image.YCbCrSubsampleRatio440:
		return 1, 2
	case image.YCbCrSubsampleRatio411:
		return 4, 1
	case image.YCbCrSubsampleRatio410:
		return 4, 2
	default:
		return 1, 1
	}
}

// chromaAxis maps the pixels from start up to end to their chroma samples.
type chromaAxis struct {
	start, end, step int
	smooth           bool
}

func (a chromaAxis) samples(offset int) (near, far int) {
	at, first := a.start+offset, a.start/a.step
	near = at/a.step - first
	if !a.smooth {
		return near, near
	}
	return near, min(max(near+2*(at&1)-1, 0), (a.end-1)/a.step-first)
}
