package npy

import (
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// band is the number of rows that are filled together, few enough to stay in cache.
const band = 256

// longAxes returns the dimensions that affect the order of elements.
func longAxes(shape tensor.Shape) tensor.Shape {
	return slices.DeleteFunc(slices.Clone(shape), func(dim int64) bool { return dim == 1 })
}

// needsReorder reports whether column-major and row-major order differ.
func needsReorder(shape tensor.Shape) bool {
	return len(longAxes(shape)) > 1 && !slices.Contains(shape, 0)
}

func bytesToRowMajor(src []byte, width int, shape tensor.Shape) []byte {
	if !needsReorder(shape) {
		return src
	}
	dst := storage.AllocDirty(len(src))
	switch width {
	case 1:
		toRowMajor(dst, src, shape)
	case 2:
		toRowMajor(storage.As[uint16](dst), storage.As[uint16](src), shape)
	case 4:
		toRowMajor(storage.As[uint32](dst), storage.As[uint32](src), shape)
	case 8:
		toRowMajor(storage.As[uint64](dst), storage.As[uint64](src), shape)
	default:
		toRowMajor(storage.As[[2]uint64](dst), storage.As[[2]uint64](src), shape)
	}
	return dst
}

// toRowMajor copies column-major src, whose shape needs reordering, to dst. The
// first axis is contiguous in src and the last in dst, so each index of the axes
// between them picks one matrix to transpose.
func toRowMajor[T any](dst, src []T, shape tensor.Shape) {
	dims := longAxes(shape)
	rows, between, columns := int(dims[0]), dims[1:len(dims)-1], int(dims[len(dims)-1])
	matrices := len(src) / rows / columns
	for dstMatrix := range matrices {
		srcMatrix, rest := 0, dstMatrix
		for _, dim := range slices.Backward(between) {
			srcMatrix, rest = srcMatrix*int(dim)+rest%int(dim), rest/int(dim)
		}
		transpose(dst[dstMatrix*columns:], src[srcMatrix*rows:], rows, columns, matrices)
	}
}

// transpose fills a rows by columns matrix whose rows, like src's, are
// interleaved with those of the other matrices.
func transpose[T any](dst, src []T, rows, columns, matrices int) {
	dstStride, srcStride := columns*matrices, rows*matrices
	for top := 0; top < rows; top += band {
		height, column := min(band, rows-top), 0
		for ; column+8 <= columns; column += 8 {
			transposeStrip(dst[top*dstStride+column:], src[column*srcStride+top:], height, dstStride, srcStride)
		}
		for ; column < columns; column++ {
			for row, v := range src[column*srcStride+top:][:height] {
				dst[(top+row)*dstStride+column] = v
			}
		}
	}
}

// transposeStrip fills eight columns.
func transposeStrip[T any](dst, src []T, rows, dstStride, srcStride int) {
	a, b, c, d := src[:rows], src[srcStride:][:rows], src[2*srcStride:][:rows], src[3*srcStride:][:rows]
	e, f, g, h := src[4*srcStride:][:rows], src[5*srcStride:][:rows], src[6*srcStride:][:rows], src[7*srcStride:][:rows]
	for row := range a {
		out := (*[8]T)(dst[row*dstStride:])
		out[0], out[1], out[2], out[3] = a[row], b[row], c[row], d[row]
		out[4], out[5], out[6], out[7] = e[row], f[row], g[row], h[row]
	}
}
