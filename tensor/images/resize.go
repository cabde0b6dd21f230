package images

import (
	"image"
	"math"
)

// The positions here are computed in float32, step for step as TensorFlow's
// kernels compute them, so that the same pixels are chosen.

// pickedLines returns a reader of output lines that blends no pixels.
func (f *format) pickedLines(img image.Image) lineReader {
	size := img.Bounds().Size()
	rows := nearestPositions(size.Y, f.height)
	read := newLineReader(img, nearestPositions(size.X, f.width), f.channels)
	return func(y int, dst []uint8) { read(rows[y], dst) }
}

func nearestPositions(in, out int) []int {
	scale := float32(in) / float32(out)
	positions := make([]int, out)
	for i := range positions {
		positions[i] = min(int((float32(i)+0.5)*scale), in-1)
	}
	return positions
}

// blendedLines returns a reader of resized lines, to be called from the top down.
func (f *format) blendedLines(img image.Image) func(y int, dst []float32) {
	if f.method == Antialias {
		return f.antialiasedLines(img)
	}
	return f.bilinearLines(img)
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

// compact returns the columns that blends use, and points blends at offsets in a
// line of only those. Shrinking a photo reads a small part of it.
func compact(blends []blend, channels int) []int {
	columns := make([]int, 0, 2*len(blends))
	offset := func(x int) int {
		if len(columns) == 0 || x > columns[len(columns)-1] {
			columns = append(columns, x)
		}
		i := len(columns) - 1
		for columns[i] > x {
			i--
		}
		return i * channels
	}
	for i := range blends {
		blends[i].low = offset(blends[i].low)
		blends[i].high = offset(blends[i].high)
	}
	return columns
}

func (f *format) bilinearLines(img image.Image) func(y int, dst []float32) {
	size := img.Bounds().Size()
	down, across := bilinearPositions(size.Y, f.height), bilinearPositions(size.X, f.width)
	columns := compact(across, f.channels)
	read, pixels := newLineReader(img, columns, f.channels), make([]uint8, len(columns)*f.channels)

	// Neighbouring source rows differ in parity, so each has its own slot.
	held := [2]int{-1, -1}
	lines := [2][]float32{make([]float32, f.width*f.channels), make([]float32, f.width*f.channels)}
	stretched := func(row int) []float32 {
		if held[row&1] != row {
			held[row&1] = row
			read(row, pixels)
			blendAcross(lines[row&1], pixels, across, f.channels)
		}
		return lines[row&1]
	}
	return func(y int, dst []float32) {
		blendDown(dst, stretched(down[y].low), stretched(down[y].high), down[y].weight)
	}
}

// levelOf converts a sample faster than the instruction that does so.
var levelOf = func() (levels [256]float32) {
	for v := range levels {
		levels[v] = float32(v)
	}
	return levels
}()

func lerp(low, high, weight float32) float32 { return low + (high-low)*weight }

func blendAcross(dst []float32, pixels []uint8, across []blend, channels int) {
	if channels == 3 {
		for x, b := range across {
			out, low, high := (*[3]float32)(dst[3*x:3*x+3]), (*[3]uint8)(pixels[b.low:b.low+3]), (*[3]uint8)(pixels[b.high:b.high+3])
			out[0] = lerp(levelOf[low[0]], levelOf[high[0]], b.weight)
			out[1] = lerp(levelOf[low[1]], levelOf[high[1]], b.weight)
			out[2] = lerp(levelOf[low[2]], levelOf[high[2]], b.weight)
		}
		return
	}
	for c := range channels {
		for x, b := range across {
			dst[x*channels+c] = lerp(levelOf[pixels[b.low+c]], levelOf[pixels[b.high+c]], b.weight)
		}
	}
}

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

func (f *format) antialiasedLines(img image.Image) func(y int, dst []float32) {
	size := img.Bounds().Size()
	down, across := triangleSpans(size.Y, f.height), triangleSpans(size.X, f.width)
	read, pixels := newLineReader(img, nearestPositions(size.X, size.X), f.channels), make([]uint8, size.X*f.channels)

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
				read(row, pixels)
				sumAcross(line, pixels, across, f.channels)
			}
			for j, v := range line {
				dst[j] += v * weight
			}
		}
	}
}

func sumAcross(dst []float32, pixels []uint8, across []span, channels int) {
	if channels == 3 {
		for x, s := range across {
			var red, green, blue float32
			for i, weight := range s.weights {
				at := 3 * (s.start + i)
				p := (*[3]uint8)(pixels[at : at+3])
				red, green, blue = red+levelOf[p[0]]*weight, green+levelOf[p[1]]*weight, blue+levelOf[p[2]]*weight
			}
			dst[3*x], dst[3*x+1], dst[3*x+2] = red, green, blue
		}
		return
	}
	for c := range channels {
		for x, s := range across {
			var sum float32
			for i, weight := range s.weights {
				sum += levelOf[pixels[(s.start+i)*channels+c]] * weight
			}
			dst[x*channels+c] = sum
		}
	}
}
