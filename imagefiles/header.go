package imagefiles

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"math"

	"github.com/bep/imagemeta"

	"github.com/tensorbridge/tensorbridge/internal/rawimage"
	"github.com/tensorbridge/tensorbridge/tensor/images"
)

// The headers are read here as TensorFlow's decoders read them. Go's image
// packages would refuse files that those accept, and size a GIF differently.

// file is what is known of an image before it is decoded.
type file struct {
	format      string
	data        []byte      // what TensorFlow is to decode
	size        image.Point // as stored
	frames      int64       // how many of that size it will decode
	decoding    decoding
	orientation rawimage.Orientation
	palette     []byte // a BMP's, as blue, green, red and a spare byte
}

const jpegXL = "JPEG XL"

var errDamaged = errors.New("it is damaged or cut short")

// readHeader checks a file against the options, which have no zeros left for defaults.
func readHeader(data []byte, o *images.Options) (*file, error) {
	f := &file{data: data, frames: 1}
	var read func(*images.Options) error
	switch {
	case len(data) == 0:
		return nil, errors.New("it is empty")
	case len(data) > math.MaxInt32:
		return nil, errors.New("it is 2 GiB or larger")
	case hasAt(data, 0, "\xff\xd8\xff"):
		f.format, read = "JPEG", f.readJPEG
	case hasAt(data, 0, "\x89PNG\r\n\x1a\n"):
		f.format, read = "PNG", f.readPNG
	case hasAt(data, 0, "GIF8"):
		f.format, read = "GIF", f.readGIF
	case hasAt(data, 0, "BM"):
		f.format, read = "BMP", f.readBMP
	case hasAt(data, 0, "RIFF") && hasAt(data, 8, "WEBP"):
		f.format, read = "WebP", f.readWebP
	case hasAt(data, 0, "\xff\x0a"), hasAt(data, 0, "\x00\x00\x00\x0cJXL \r\n\x87\n"):
		f.format, read = jpegXL, f.readJPEGXL
	default:
		return nil, ErrFormat
	}
	err := read(o)
	if err == nil {
		err = f.checkSize(o.MaxPixels)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.format, err)
	}
	return f, nil
}

func (f *file) checkSize(maxPixels int) error {
	width, height := int64(f.size.X), int64(f.size.Y)
	switch {
	case width < 1 || height < 1:
		return errDamaged
	case width > int64(maxPixels)/height:
		return fmt.Errorf("%d by %d is %w of %d", width, height, ErrTooLarge, maxPixels)
	case f.frames > int64(maxPixels)/height/width:
		return fmt.Errorf("%d frames of %d by %d are %w of %d", f.frames, width, height, ErrTooLarge, maxPixels)
	}
	return nil
}

func hasAt(data []byte, offset int, want string) bool {
	return len(data) >= offset && bytes.HasPrefix(data[offset:], []byte(want))
}

func (f *file) readOrientation(format imagemeta.ImageFormat) {
	// Viewers too show a file with damaged EXIF as it is stored.
	_, _ = imagemeta.Decode(imagemeta.Options{
		R: bytes.NewReader(f.data), ImageFormat: format, Sources: imagemeta.EXIF,
		// IFD1 has the thumbnail's.
		ShouldHandleTag: func(tag imagemeta.TagInfo) bool { return tag.Namespace == "IFD0" && tag.Tag == "Orientation" },
		HandleTag: func(tag imagemeta.TagInfo) error {
			orientation, _ := tag.Value.(uint16)
			f.orientation = rawimage.Orientation(orientation)
			return imagemeta.ErrStopWalking
		},
	})
}

func (f *file) readPNG(o *images.Options) error {
	if len(f.data) < 25 || !hasAt(f.data, 12, "IHDR") {
		return errDamaged
	}
	f.size = image.Pt(int(binary.BigEndian.Uint32(f.data[16:])), int(binary.BigEndian.Uint32(f.data[20:])))
	f.decoding.channels = o.Channels
	// Where a file has no alpha, TensorFlow fills it with the largest sample, which is 1 in a file of 1 bit.
	const bitDepth = 24
	if head, _, _ := bytes.Cut(f.data, []byte("IDAT")); f.data[bitDepth] < 8 && !bytes.Contains(head, []byte("tRNS")) {
		f.decoding.channels = min(o.Channels, 3)
	}
	f.readOrientation(imagemeta.PNG)
	return nil
}

func (f *file) readBMP(*images.Options) error {
	const fileHeader = 14
	if len(f.data) < 32 {
		return errDamaged
	}
	field := func(offset int) int { return int(int32(binary.LittleEndian.Uint32(f.data[offset:]))) }
	f.size = image.Pt(field(18), max(field(22), -field(22))) // negative if the top row is first
	if bits := binary.LittleEndian.Uint16(f.data[28:]); bits/8 != 1 {
		return nil
	}
	from, to := fileHeader+field(fileHeader), field(10)
	if from < fileHeader || from >= to || to > len(f.data) {
		return errDamaged
	}
	f.palette = make([]byte, 4*256)
	copy(f.palette, f.data[from:to])
	return nil
}

// colored applies a BMP's palette. TensorFlow returns the indices, as if they were gray.
func (f *file) colored(img *rawimage.Image) *rawimage.Image {
	if f.palette == nil {
		return img
	}
	rgb := make([]byte, 0, 3*len(img.Pix))
	for _, index := range img.Pix {
		entry := f.palette[4*int(index):]
		rgb = append(rgb, entry[2], entry[1], entry[0])
	}
	return rawimage.New(rgb, img.Size, 3)
}

func (f *file) readWebP(*images.Options) error {
	const low14, low24 = 1<<14 - 1, 1<<24 - 1
	var chunk [11]byte
	if len(f.data) < 25 {
		return errDamaged
	}
	copy(chunk[:], f.data[20:])
	field := func(offset int) int { return int(binary.LittleEndian.Uint32(chunk[offset:])) }
	f.readOrientation(imagemeta.WebP)
	switch string(f.data[12:16]) {
	case "VP8 ":
		f.size = image.Pt(field(6)&low14, field(6)>>16&low14)
	case "VP8L":
		f.size = image.Pt(field(1)&low14+1, field(1)>>14&low14+1)
	case "VP8X":
		f.size = image.Pt(field(4)&low24+1, field(7)&low24+1)
	}
	return nil
}

func (f *file) readJPEGXL(o *images.Options) error {
	if !o.AllowJPEGXL {
		return errors.New("its header does not bound the memory that it takes; for files that you trust, set AllowJPEGXL")
	}
	result, err := imagemeta.Decode(imagemeta.Options{R: bytes.NewReader(f.data), ImageFormat: imagemeta.JXL, Sources: imagemeta.CONFIG})
	f.size = image.Pt(result.ImageConfig.Width, result.ImageConfig.Height)
	return err
}
