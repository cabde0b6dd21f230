package imagefiles

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"image"

	"github.com/bep/imagemeta"

	"github.com/tensorbridge/tensorbridge/tensor/images"
)

// maxScans is ten times what encoders write. A scan of a few bytes makes the
// decoder pass over the whole image.
const maxScans = 100

// readJPEG walks the markers as libjpeg does, skipping whatever lies between them.
func (f *file) readJPEG(o *images.Options) error {
	const (
		startOfScan, endOfImage = 0xda, 0xd9
		cmyk                    = 4
	)
	components, scans := 0, 0
	for marker, rest := nextMarker(f.data[2:]); len(rest) >= 2 && marker != endOfImage; marker, rest = nextMarker(rest) {
		if isStartOfFrame(marker) && components == 0 {
			if len(rest) < 8 || rest[7] == 0 {
				return errDamaged
			}
			f.size, components = image.Pt(int(binary.BigEndian.Uint16(rest[5:])), int(binary.BigEndian.Uint16(rest[3:]))), int(rest[7])
		}
		if marker == startOfScan {
			scans++
		}
		rest = rest[min(max(int(binary.BigEndian.Uint16(rest)), 2), len(rest)):]
	}
	if scans > maxScans {
		return fmt.Errorf("it has %d scans, and the limit is %d", scans, maxScans)
	}
	f.decoding = decoding{jpeg: true, channels: 3}
	if o.Channels == 1 && components != cmyk {
		f.decoding.channels = 1
	}
	f.readOrientation(imagemeta.JPEG)
	return nil
}

func isStartOfFrame(marker byte) bool {
	return marker&0xf0 == 0xc0 && marker != 0xc4 && marker != 0xc8 && marker != 0xcc
}

// nextMarker returns the next marker that starts a segment or ends the image, and what follows it.
func nextMarker(data []byte) (marker byte, rest []byte) {
	for {
		i := bytes.IndexByte(data, 0xff)
		if i < 0 || i+1 == len(data) {
			return 0, nil
		}
		marker, data = data[i+1], data[i+1:]
		// The others are padding, an escaped 0xff, or stand alone. A reserved one
		// is an error in a header, and is skipped within a scan.
		if isRestart := marker&0xf8 == 0xd0; marker >= 0xc0 && marker != 0xff && !isRestart {
			return marker, data[1:]
		}
	}
}
