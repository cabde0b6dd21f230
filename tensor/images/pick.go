package images

import (
	"image"

	"github.com/tensorbridge/tensorbridge/internal/storage"
)

// pickedLines blends no pixels: pick fills a line from those at the given places
// in a row.
func pickedLines[T any](f *format, img image.Image, p placement, pick func(dst []T, row []uint8, at []int)) lineWriter[T] {
	rows := nearestPositions(p.down)
	read, at := newRowReader(img, nearestPositions(p.across), f.channels)
	return func(y int, dst []T) { pick(dst, read(rows[y]), at) }
}

func (f *format) pickBytes(dst, row []uint8, at []int) {
	switch f.channels {
	case 1:
		for i, x := range at {
			dst[i] = row[x]
		}
	case 3:
		out := storage.As[[3]uint8](dst)[:len(at)]
		for i, x := range at {
			p := rgbAt(row, x)
			*(*[2]uint8)(out[i][:]), out[i][2] = [2]uint8(p[:]), p[2]
		}
	default:
		out := storage.As[[4]uint8](dst)[:len(at)]
		for i, x := range at {
			out[i] = *pixelAt(row, x)
		}
	}
}

func (f *format) pickFloats(dst []float32, row []uint8, at []int) {
	l := f.levels
	if f.channels == 3 {
		out := asTriples(dst)[:len(at)]
		for i, x := range at {
			p := rgbAt(row, x)
			out[i][0], out[i][1], out[i][2] = l[0][p[0]], l[1][p[1]], l[2][p[2]]
		}
		return
	}
	for c, step := 0, f.channels; c < step; c++ {
		level, samples, out := &l[c], row[c:], dst[c:]
		for i, x := range at {
			out[i*step] = level[samples[x]]
		}
	}
}
