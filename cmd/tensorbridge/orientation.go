package main

import (
	"bytes"
	"image"

	"github.com/bep/imagemeta"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/images"
)

// turn says where a pixel of the upright picture is stored: swap its
// coordinates, then count them from the far edges.
type turn struct{ swap, fromRight, fromBottom bool }

// turns is keyed by EXIF's Orientation. A phone stores what its sensor saw, and
// notes there how it was held.
var turns = map[uint16]turn{
	2: {fromRight: true},
	3: {fromRight: true, fromBottom: true},
	4: {fromBottom: true},
	5: {swap: true},
	6: {swap: true, fromBottom: true},
	7: {swap: true, fromRight: true, fromBottom: true},
	8: {swap: true, fromRight: true},
}

// turnOf reads the orientation of a file in the format that image.Decode named.
func turnOf(data []byte, format string) (found turn) {
	options := imagemeta.Options{
		R: bytes.NewReader(data), ImageFormat: imagemeta.JPEG, Sources: imagemeta.EXIF,
		// IFD1 has the thumbnail's.
		ShouldHandleTag: func(tag imagemeta.TagInfo) bool { return tag.Namespace == "IFD0" && tag.Tag == "Orientation" },
		HandleTag: func(tag imagemeta.TagInfo) error {
			orientation, _ := tag.Value.(uint16)
			found = turns[orientation]
			return imagemeta.ErrStopWalking
		},
	}
	if format == "png" {
		options.ImageFormat = imagemeta.PNG
	}
	_, _ = imagemeta.Decode(options) // Viewers too show a file with damaged EXIF as it is stored.
	return found
}

// apply returns img upright, with the given number of channels, or 3 for 0.
func (t turn) apply(img image.Image, channels int) (image.Image, error) {
	if t == (turn{}) {
		return img, nil
	}
	batch, err := images.ToBatch([]image.Image{img}, images.Options{DType: tensor.Uint8, Channels: channels})
	if err != nil {
		return nil, err
	}
	stored, err := tensor.Values[uint8](batch)
	if err != nil {
		return nil, err
	}
	shape := batch.Shape()
	height, width, pixel := int(shape[1]), int(shape[2]), int(shape[3])
	first, across, down := 0, pixel, width*pixel
	if t.fromRight {
		first, across = (width-1)*across, -across
	}
	if t.fromBottom {
		first, down = first+(height-1)*down, -down
	}
	if t.swap {
		height, width, across, down = width, height, down, across
	}
	upright := make([]uint8, 0, len(stored))
	for y := range height {
		for x := range width {
			upright = append(upright, stored[first+y*down+x*across:][:pixel]...)
		}
	}
	if batch, err = tensor.FromSlice(upright, tensor.Shape{1, int64(height), int64(width), int64(pixel)}); err != nil {
		return nil, err
	}
	turned, err := images.FromBatch(batch, images.Options{})
	if err != nil {
		return nil, err
	}
	return turned[0], nil
}
