package images

import (
	"image"
	"math"
)

// Pillow weighs in fixed point, and rounds to 8 bits after each direction. Doing
// the same gives its very pixels, which a model's lesser classes are sensitive to.
const (
	fractionBits = 22
	oneHalf      = 1 << (fractionBits - 1)
)

func roundFixed(sum int32) uint8 { return uint8(min(max(sum>>fractionBits, 0), 255)) }

func (k filter) pillowSpans(a axis) []span[int32] {
	scale := float64(a.in) / float64(a.resized)
	width := max(scale, 1)
	radius := float64(k.radius) * width
	spans := make([]span[int32], a.shown)
	weights := make([]int32, 0, a.shown*(2*int(radius)+2))
	var exact []float64
	for i := range spans {
		center := float64((float64(a.cut+i) + 0.5) * scale)
		start, end := max(int(center-radius+0.5), 0), min(int(center+radius+0.5), a.in)
		exact = exact[:0]
		first, total := len(weights), 0.0
		for at := start; at < end; at++ {
			weight := weigh(k, (float64(at)-center+0.5)/width)
			exact, total = append(exact, weight), total+weight
		}
		for _, weight := range exact {
			weights = append(weights, int32(math.Round(weight/total*(1<<fractionBits))))
		}
		spans[i] = span[int32]{start, weights[first:]}
	}
	return spans
}

func (f *format) pillowLines(img image.Image, p placement) lineWriter[float32] {
	down, across := filters[f.method].pillowSpans(p.down), filters[f.method].pillowSpans(p.across)
	read, step := readSpans(img, across, f.channels)
	sums := make([]int32, len(across)*f.channels)
	resized := keepRows(down, len(sums), func(dst []uint8, row int) { sumFixed(dst, read(row), f.channels, step, across) })
	return func(y int, dst []float32) {
		clear(sums)
		for i, weight := range down[y].weights {
			addFixed(sums, resized(down[y].start+i), weight)
		}
		for c, n := 0, f.channels; c < n; c++ {
			level := &f.levels[c]
			for i := c; i < len(sums); i += n {
				dst[i] = level[roundFixed(sums[i]+oneHalf)]
			}
		}
	}
}

//go:noinline
func addFixed(sums []int32, line []uint8, weight int32) {
	line = line[:len(sums)]
	for i := range sums {
		sums[i] += int32(line[i]) * weight
	}
}

func sumFixed(dst, row []uint8, channels, step int, across []span[int32]) {
	for x, s := range across {
		out := dst[x*channels:][:channels]
		if channels >= 3 {
			out[0], out[1], out[2] = sumRGB(row, s, step)
		}
		if channels == 3 {
			continue
		}
		sum, at := int32(oneHalf), s.start+channels-1 // gray, or alpha
		for _, weight := range s.weights {
			sum, at = sum+int32(row[at])*weight, at+step
		}
		out[channels-1] = roundFixed(sum)
	}
}

func sumRGB(row []uint8, s span[int32], step int) (r, g, b uint8) {
	red, green, blue, at := int32(oneHalf), int32(oneHalf), int32(oneHalf), s.start
	for _, weight := range s.weights {
		p := rgbAt(row, at)
		red, green, blue = red+int32(p[0])*weight, green+int32(p[1])*weight, blue+int32(p[2])*weight
		at += step
	}
	return roundFixed(red), roundFixed(green), roundFixed(blue)
}
