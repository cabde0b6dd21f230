package npy

import (
	"slices"

	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// tile is the side of the squares that are transposed at once, so that both the
// rows read and the rows written stay in cache.
const tile = 32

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
	for top := 0; top < rows; top += tile {
		for left := 0; left < columns; left += tile {
			for row := top; row < min(top+tile, rows); row++ {
				out := dst[row*dstStride+left:][:min(tile, columns-left)]
				at := left*srcStride + row
				for i := range out {
					out[i] = src[at]
					at += srcStride
				}
			}
		}
	}
}
