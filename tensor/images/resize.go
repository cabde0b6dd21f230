package images

import (
	"image"
	"math"
	"unsafe"
)

// The positions here are computed in float32, step for step as TensorFlow's
// kernels compute them, so that the same pixels are chosen. Inner loops are kept
// from being inlined where their callers would leave them too few registers.

// lineWriter fills dst with output line y. Lines are asked for from the top down.
type lineWriter[T any] func(y int, dst []T)

func asTriples(line []float32) [][3]float32 {
	return unsafe.Slice((*[3]float32)(line), len(line)/3)
}

func nearestPositions(in, out int) []int {
	scale := float32(in) / float32(out)
	positions := make([]int, out)
	for i := range positions {
		positions[i] = min(int((float32(i)+0.5)*scale), in-1)
	}
	return positions
}

// blend is a position between two pixels.
type blend struct {
	low, high int
	weight    float32 // of high
}

func bilinearPositions(in, out int) []blend {
	scale := float32(in) / float32(out)
	blends := make([]blend, out)
	for i := range blends {
		at := float64(float32((float32(i)+0.5)*scale) - 0.5)
		floor := math.Floor(at)
		blends[i] = blend{min(max(int(floor), 0), in-1), min(int(math.Ceil(at)), in-1), float32(at - floor)}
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

func (f *format) bilinearLines(img image.Image) lineWriter[float32] {
	size := img.Bounds().Size()
	down, across := bilinearPositions(size.Y, f.height), bilinearPositions(size.X, f.width)
	read, at := newRowReader(img, compact(across), f.channels)
	for i, b := range across {
		across[i].low, across[i].high = at[b.low], at[b.high]
	}
	if f.channels == 3 && size.Y > f.height { // few rows serve two lines
		return func(y int, dst []float32) {
			f.levels.blendBothWays(asTriples(dst), read(down[y].low), read(down[y].high), across, down[y].weight)
		}
	}

	// Neighbouring source rows differ in parity, so each has its own slot.
	held := [2]int{-1, -1}
	lines := [2][]float32{make([]float32, f.width*f.channels), make([]float32, f.width*f.channels)}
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
func (l *levels) between(c int, low, high *[4]uint8, weight float32) float32 {
	return lerp(l[c][low[c]], l[c][high[c]], weight)
}

func (l *levels) blendBothWays(dst [][3]float32, top, bottom []uint8, across []blend, weight float32) {
	dst, bottom = dst[:len(across)], bottom[:len(top)]
	for x, b := range across {
		p, q, r, s := pixelAt(top, b.low), pixelAt(top, b.high), pixelAt(bottom, b.low), pixelAt(bottom, b.high)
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
			p, q := pixelAt(row, b.low), pixelAt(row, b.high)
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

// span is a run of pixels, with weights that sum to 1.
type span struct {
	start   int
	weights []float32
}

// triangleSpans samples a triangle that widens as the image shrinks.
func triangleSpans(in, out int) []span {
	scale := 1 / (float32(out) / float32(in))
	radius := max(scale, 1)
	spans := make([]span, out)
	weights := make([]float32, 0, out*(2*int(radius)+3))
	for i := range spans {
		center := float32((float32(i) + 0.5) * scale)
		start := min(max(int(math.Ceil(float64(center-radius-0.5))), 0), in-1)
		end := min(max(int(math.Floor(float64(center+radius-0.5))), start), in-1)
		first, total := len(weights), float32(0)
		for at := start; at <= end; at++ {
			distance := (float32(at) + 0.5 - center) / radius
			weight := max(1-max(distance, -distance), 0)
			weights, total = append(weights, weight), total+weight
		}
		spans[i] = span{start, weights[first:]}
		for j := range spans[i].weights {
			spans[i].weights[j] /= total
		}
	}
	return spans
}

func (f *format) antialiasedLines(img image.Image) lineWriter[float32] {
	size := img.Bounds().Size()
	down, across := triangleSpans(size.Y, f.height), triangleSpans(size.X, f.width)
	read, _ := newRowReader(img, multiples(1, size.X), f.channels)

	// A ring of the source rows in use, each already resized across.
	longest := 0
	for _, s := range down {
		longest = max(longest, len(s.weights))
	}
	n, unread := f.width*f.channels, 0
	ring := make([]float32, longest*n)
	return func(y int, dst []float32) {
		clear(dst)
		for i, weight := range down[y].weights {
			row := down[y].start + i
			line := ring[row%longest*n:][:len(dst)]
			if row >= unread {
				unread = row + 1
				f.sumAcross(line, read(row), across)
			}
			addScaled(dst, line, weight)
		}
	}
}

//go:noinline
func addScaled(dst, line []float32, weight float32) {
	line = line[:len(dst)]
	for i := range dst {
		dst[i] += line[i] * weight
	}
}

func (f *format) sumAcross(dst []float32, row []uint8, across []span) {
	l := f.levels
	if f.channels == 3 {
		out := asTriples(dst)[:len(across)]
		for x, s := range across {
			var red, green, blue float32
			at := 4 * s.start
			for _, weight := range s.weights {
				p := pixelAt(row, at)
				red, green, blue = red+l[0][p[0]]*weight, green+l[1][p[1]]*weight, blue+l[2][p[2]]*weight
				at += 4
			}
			out[x][0], out[x][1], out[x][2] = red, green, blue
		}
		return
	}
	for c, step := 0, f.channels; c < step; c++ {
		sumChannel(dst[c:], row[c:], step, &l[c], across)
	}
}

//go:noinline
func sumChannel(dst []float32, samples []uint8, step int, level *[256]float32, across []span) {
	for x, s := range across {
		sum, at := float32(0), s.start*step
		for _, weight := range s.weights {
			sum += level[samples[at]] * weight
			at += step
		}
		dst[x*step] = sum
	}
}
