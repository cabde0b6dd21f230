package images

import (
	"image"
	"math"
	"unsafe"
)

// The positions here are computed in float32, step for step as TensorFlow's
// kernels compute them, so that the same pixels are chosen. Inner loops are kept
// from being inlined where their callers would leave them too few registers.

// lineWriter fills dst with line y of the part of an image that shows. It is
// fastest from the top down.
type lineWriter[T any] func(y int, dst []T)

func asTriples(line []float32) [][3]float32 {
	return unsafe.Slice((*[3]float32)(line), len(line)/3)
}

func nearestPositions(a axis) []int {
	scale := float32(a.in) / float32(a.resized)
	positions := make([]int, a.shown)
	for i := range positions {
		positions[i] = min(int((float32(a.cut+i)+0.5)*scale), a.in-1)
	}
	return positions
}

// blend is a position between two pixels.
type blend struct {
	low, high int
	weight    float32 // of high
}

func bilinearPositions(a axis) []blend {
	scale := float32(a.in) / float32(a.resized)
	blends := make([]blend, a.shown)
	for i := range blends {
		at := float64(float32((float32(a.cut+i)+0.5)*scale) - 0.5)
		floor := math.Floor(at)
		blends[i] = blend{min(max(int(floor), 0), a.in-1), min(int(math.Ceil(at)), a.in-1), float32(at - floor)}
	}
	return blends
}

// compact returns the columns that blends use, and makes blends index them.
// Shrinking a photo reads a small part of it.
func compact(blends []blend) []int {
	columns := make([]int, 0, 2*len(blends))
	index := func(x int) int {
		if len(columns) == 0 || x > columns[len(columns)-1] {
			columns = append(columns, x)
		}
		i := len(columns) - 1
		for columns[i] > x {
			i--
		}
		return i
	}
	for i, b := range blends {
		blends[i].low, blends[i].high = index(b.low), index(b.high)
	}
	return columns
}

func (f *format) bilinearLines(img image.Image, p placement) lineWriter[float32] {
	down, across := bilinearPositions(p.down), bilinearPositions(p.across)
	read, at := newRowReader(img, compact(across), f.channels)
	for i, b := range across {
		across[i].low, across[i].high = at[b.low], at[b.high]
	}
	if f.channels == 3 && p.down.in > p.down.resized { // few rows serve two lines
		return func(y int, dst []float32) {
			f.levels.blendBothWays(asTriples(dst), read(down[y].low), read(down[y].high), across, down[y].weight)
		}
	}

	// Neighbouring source rows differ in parity, so each has its own slot.
	held := [2]int{-1, -1}
	lines := [2][]float32{make([]float32, len(across)*f.channels), make([]float32, len(across)*f.channels)}
	stretched := func(row int) []float32 {
		if held[row&1] != row {
			held[row&1] = row
			f.blendAcross(lines[row&1], read(row), across)
		}
		return lines[row&1]
	}
	return func(y int, dst []float32) {
		blendDown(dst, stretched(down[y].low), stretched(down[y].high), down[y].weight)
	}
}

func lerp(low, high, weight float32) float32 { return low + (high-low)*weight }

// between blends channel c of two pixels.
func (l *levels) between(c int, low, high *[3]uint8, weight float32) float32 {
	return lerp(l[c][low[c]], l[c][high[c]], weight)
}

func (l *levels) blendBothWays(dst [][3]float32, top, bottom []uint8, across []blend, weight float32) {
	dst, bottom = dst[:len(across)], bottom[:len(top)]
	for x, b := range across {
		p, q, r, s := rgbAt(top, b.low), rgbAt(top, b.high), rgbAt(bottom, b.low), rgbAt(bottom, b.high)
		dst[x][0] = lerp(l.between(0, p, q, b.weight), l.between(0, r, s, b.weight), weight)
		dst[x][1] = lerp(l.between(1, p, q, b.weight), l.between(1, r, s, b.weight), weight)
		dst[x][2] = lerp(l.between(2, p, q, b.weight), l.between(2, r, s, b.weight), weight)
	}
}

func (f *format) blendAcross(dst []float32, row []uint8, across []blend) {
	l := f.levels
	if f.channels == 3 {
		out := asTriples(dst)[:len(across)]
		for x, b := range across {
			p, q := rgbAt(row, b.low), rgbAt(row, b.high)
			out[x][0], out[x][1], out[x][2] = l.between(0, p, q, b.weight), l.between(1, p, q, b.weight), l.between(2, p, q, b.weight)
		}
		return
	}
	for c, step := 0, f.channels; c < step; c++ {
		blendChannel(dst[c:], row[c:], step, &l[c], across)
	}
}

//go:noinline
func blendChannel(dst []float32, samples []uint8, step int, level *[256]float32, across []blend) {
	for x, b := range across {
		dst[x*step] = lerp(level[samples[b.low]], level[samples[b.high]], b.weight)
	}
}

//go:noinline
func blendDown(dst, top, bottom []float32, weight float32) {
	top, bottom = top[:len(dst)], bottom[:len(dst)]
	for i := range dst {
		dst[i] = lerp(top[i], bottom[i], weight)
	}
}
