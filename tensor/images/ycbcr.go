package images

import (
	"encoding/binary"
	"image"
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/storage"
)

// chromaTap says how one output column gets its chroma.
type chromaTap struct {
	x, near, far int32
	bias         uint32 // for rounding, in both halves
}

// ycbcrConverter interpolates chroma that is halved along an axis, 3 parts from
// the nearer sample to 1 from the farther, as libjpeg does it for TensorFlow. Go's
// own At repeats samples, which is far off at coloured edges.
func ycbcrConverter(img *image.YCbCr, columns []int) converter {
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
		near, far = near*img.CStride, far*img.CStride
		blendChroma(chroma, used, img.Cb[near:], img.Cr[near:], img.Cb[far:], img.Cr[far:])
		toRGB(storage.As[[4]uint8](dst), img.Y[y*img.YStride:], chroma, taps)
	}
}

// Inlined, this loop and the next would run out of registers.
//
//go:noinline
func blendChroma(chroma []uint32, used []int32, cb, cr, farCb, farCr []uint8) {
	n := len(chroma)
	cb, cr, farCb, farCr = cb[:n], cr[:n], farCb[:n], farCr[:n]
	for _, c := range used {
		chroma[c] = 3*(uint32(cb[c])|uint32(cr[c])<<16) + (uint32(farCb[c]) | uint32(farCr[c])<<16)
	}
}

//go:noinline
func toRGB(dst [][4]uint8, luma []uint8, chroma []uint32, taps []chromaTap) {
	tables := jfif
	dst = dst[:len(taps)]
	for i, tap := range taps {
		both := 3*chroma[tap.near] + chroma[tap.far] + tap.bias
		sums := tables.luma[luma[tap.x]] + tables.cb[uint8(both>>4)] + tables.cr[uint8(both>>20)]
		binary.LittleEndian.PutUint32(dst[i][:], tables.clamp[0][sums>>redShift]|
			tables.clamp[1][uint32(sums)>>greenShift]|tables.clamp[2][sums>>blueShift&sumMask])
	}
}

// A word holds the sums for red, green and blue, each above zero by sumBias and of
// ten whole bits. Green, which has two terms to round, has a fraction below them.
const (
	redShift, greenShift, blueShift = 54, 22, 32
	sumBias, sumMask                = 384, 1023
)

// colorTables holds JFIF's conversion, in libjpeg's 16-bit fixed point.
type colorTables struct {
	luma, cb, cr [256]uint64
	clamp        [3][sumMask + 1]uint32 // from a sum to its part of a pixel
}

var jfif = func() *colorTables {
	const half, fraction = 1 << 15, greenShift - 16
	t := new(colorTables)
	for v := range int64(256) {
		t.luma[v] = uint64((v + sumBias) * (1<<redShift + 1<<greenShift + 1<<blueShift))
		t.cb[v] = uint64((116130*(v-128)+half)>>16<<blueShift + (-22554*(v-128)+half)<<fraction)
		t.cr[v] = uint64((91881*(v-128)+half)>>16<<redShift + -46802*(v-128)<<fraction)
	}
	for c := range t.clamp {
		for sum := range t.clamp[c] {
			t.clamp[c][sum] = uint32(min(max(sum-sumBias, 0), 255))<<(8*c) | opaque
		}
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
	// Go divides toward zero, so below zero it is even pixels that end a pair.
	return near, min(max(near+2*(max(at, ^at)&1)-1, 0), (a.end-1)/a.step-first)
}
