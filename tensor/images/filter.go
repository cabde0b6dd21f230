package images

import (
	"image"
	"math"
	"slices"
)

// filter weighs the pixels around a position, first across and then down.
type filter struct {
	radius    int  // 1 for a triangle, 2 for Keys's cubic with a = -0.5
	antialias bool // it widens as the image shrinks
}

var filters = map[Method]filter{
	Antialias:        {1, true},
	Bicubic:          {2, false},
	BicubicAntialias: {2, true},
	PillowBilinear:   {1, true},
	PillowBicubic:    {2, true},
}

func weigh[T float32 | float64](k filter, distance T) T {
	switch d := max(distance, -distance); {
	case d >= T(k.radius):
		return 0
	case k.radius == 1:
		return 1 - d
	case d < 1:
		return (1.5*d-2.5)*d*d + 1
	default:
		return ((2.5-0.5*d)*d-4)*d + 2
	}
}

// span is a run of pixels, with weights that sum to 1.
type span[W any] struct {
	start   int
	weights []W
}

func (k filter) spans(a axis) []span[float32] {
	scale, width := float32(a.in)/float32(a.resized), float32(1)
	if k.antialias {
		scale = 1 / (float32(a.resized) / float32(a.in))
		width = max(scale, 1)
	}
	radius := float32(k.radius) * width
	spans := make([]span[float32], a.shown)
	weights := make([]float32, 0, a.shown*(2*int(radius)+3))
	for i := range spans {
		center := float32((float32(a.cut+i) + 0.5) * scale)
		if !k.antialias {
			const steps = 1024 // in TensorFlow's table of weights
			center = float32(math.RoundToEven(float64(center)*steps) / steps)
		}
		start := min(max(int(math.Ceil(float64(center-radius-0.5))), 0), a.in-1)
		end := min(max(int(math.Floor(float64(center+radius-0.5))), start), a.in-1)
		first, total := len(weights), float32(0)
		for at := start; at <= end; at++ {
			weight := weigh(k, (float32(at)+0.5-center)/width)
			weights, total = append(weights, weight), total+weight
		}
		spans[i] = span[float32]{start, weights[first:]}
		for j := range spans[i].weights {
			spans[i].weights[j] /= total
		}
	}
	return spans
}

// readSpans reads the columns that spans cover, and makes each start at its byte
// of a row. The pixels of a span are step bytes apart.
func readSpans[W any](img image.Image, spans []span[W], channels int) (read rowReader, step int) {
	first, last := spans[0].start, spans[len(spans)-1]
	columns := multiples(1, last.start+len(last.weights)-first)
	for i := range columns {
		columns[i] += first
	}
	read, at := newRowReader(img, columns, channels)
	for i := range spans {
		spans[i].start = at[spans[i].start-first]
	}
	return read, at[min(1, len(at)-1)] - at[0]
}

// keepRows returns each source row, once resize has made it n samples long. A
// ring holds the rows that the longest span uses.
func keepRows[T, W any](down []span[W], n int, resize func(dst []T, row int)) func(row int) []T {
	longest := 0
	for _, s := range down {
		longest = max(longest, len(s.weights))
	}
	ring, held := make([]T, longest*n), slices.Repeat([]int{-1}, longest)
	return func(row int) []T {
		slot := row % longest
		line := ring[slot*n:][:n]
		if held[slot] != row {
			held[slot] = row
			resize(line, row)
		}
		return line
	}
}

func (f *format) filteredLines(img image.Image, p placement) lineWriter[float32] {
	down, across := filters[f.method].spans(p.down), filters[f.method].spans(p.across)
	read, step := readSpans(img, across, f.channels)
	resized := keepRows(down, len(across)*f.channels, func(dst []float32, row int) {
		f.levels.sumAcross(dst, read(row), f.channels, step, across)
	})
	return func(y int, dst []float32) {
		clear(dst)
		for i, weight := range down[y].weights {
			addScaled(dst, resized(down[y].start+i), weight)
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

func (l *levels) sumAcross(dst []float32, row []uint8, channels, step int, across []span[float32]) {
	if channels != 3 {
		for c := range channels {
			sumChannel(dst[c:], row[c:], channels, step, &l[c], across)
		}
		return
	}
	out := asTriples(dst)[:len(across)]
	for x, s := range across {
		var red, green, blue float32
		at := s.start
		for _, weight := range s.weights {
			p := rgbAt(row, at)
			red, green, blue = red+l[0][p[0]]*weight, green+l[1][p[1]]*weight, blue+l[2][p[2]]*weight
			at += step
		}
		out[x][0], out[x][1], out[x][2] = red, green, blue
	}
}

//go:noinline
func sumChannel(dst []float32, samples []uint8, channels, step int, level *[256]float32, across []span[float32]) {
	for x, s := range across {
		sum, at := float32(0), s.start
		for _, weight := range s.weights {
			sum += level[samples[at]] * weight
			at += step
		}
		dst[x*channels] = sum
	}
}
