package imagefiles

import (
	"bytes"
	"compress/lzw"
	"encoding/binary"
	"image"
	"io"
	"slices"

	"github.com/tensorbridge/tensorbridge/tensor/images"
)

const gifExtension, gifImage, gifTrailer = '!', ',', ';'

// gifFrame is one image of a GIF.
type gifFrame struct {
	size     image.Point
	codeSize int
	blocks   []byte // each a length, then that many compressed bytes
	end      int    // in the file
}

// readGIF walks every frame. TensorFlow decodes them all, even to return the
// first, and returns it at the size of the largest, whatever the header says.
func (f *file) readGIF(o *images.Options) error {
	const header = 13
	if len(f.data) < header {
		return errDamaged
	}
	var first gifFrame
	f.frames = 0
	at := header + colorTableSize(f.data[10])
	for frame, ok := nextFrame(f.data, at); ok; frame, ok = nextFrame(f.data, at) {
		if f.frames++; f.frames == 1 {
			first = frame
		}
		f.size, at = image.Pt(max(f.size.X, frame.size.X), max(f.size.Y, frame.size.Y)), frame.end
	}
	if f.size == first.size {
		f.frames, at = 1, first.end
	}
	if err := f.checkSize(o.MaxPixels); err != nil {
		return err
	}
	f.data = slices.Concat(f.data[:at], []byte{gifTrailer})
	return first.check()
}

func colorTableSize(flags byte) int { return int(flags>>7) * 3 << (flags&7 + 1) }

// nextFrame returns the next frame, if the file has one more that is whole.
func nextFrame(data []byte, at int) (frame gifFrame, ok bool) {
	const descriptor = 10
	for at < len(data) && data[at] == gifExtension {
		at = skipBlocks(data, at+2)
	}
	if at+descriptor > len(data) || data[at] != gifImage {
		return frame, false
	}
	frame.size = image.Pt(int(binary.LittleEndian.Uint16(data[at+5:])), int(binary.LittleEndian.Uint16(data[at+7:])))
	at += descriptor + colorTableSize(data[at+9])
	if frame.end = skipBlocks(data, at+1); frame.end > len(data) {
		return frame, false
	}
	frame.codeSize, frame.blocks = int(data[at]), data[at+1:frame.end]
	return frame, true
}

// skipBlocks returns where a run of blocks ends, which is past the data if it is cut short.
func skipBlocks(data []byte, at int) int {
	for at < len(data) && data[at] != 0 {
		at += 1 + int(data[at])
	}
	return at + 1
}

// check finds out whether the frame has all its pixels. TensorFlow would report
// no error, and fill in the rest from memory that it never set.
func (g gifFrame) check() error {
	var compressed []byte
	for rest := g.blocks; rest[0] != 0; rest = rest[1+int(rest[0]):] {
		compressed = append(compressed, rest[1:1+int(rest[0])]...)
	}
	pixels := lzw.NewReader(bytes.NewReader(compressed), lzw.LSB, g.codeSize)
	defer pixels.Close()
	n := int64(g.size.X) * int64(g.size.Y)
	if _, err := io.CopyN(io.Discard, pixels, n); err != nil || n == 0 {
		return errDamaged
	}
	return nil
}
