package images

import "image"

// axis says where an image goes along one side of the batch. Only the pixels
// that show are ever computed.
type axis struct {
	in, resized int // pixels before and after resizing
	cut, shown  int // resized pixels that are cut off first, and that then show
	padding     int // background pixels before those
}

type placement struct{ down, across axis }

func (f *format) place(size image.Point) placement {
	resized := image.Pt(f.width, f.height)
	switch {
	case f.fit == Letterbox:
		// In float32, as tf.image.resize_with_pad computes it.
		ratio := max(float32(size.X)/float32(f.width), float32(size.Y)/float32(f.height))
		return placement{boxed(size.Y, f.height, ratio), boxed(size.X, f.width, ratio)}
	case f.shorterSide > 0:
		resized = covering(size, image.Pt(f.shorterSide, f.shorterSide))
	case f.fit == CenterCrop:
		resized = covering(size, resized)
	}
	return placement{centered(size.Y, resized.Y, f.height), centered(size.X, resized.X, f.width)}
}

// covering returns the least size of these proportions that covers box. It
// rounds down, as transformers and torchvision do.
func covering(size, box image.Point) image.Point {
	width, height := int64(size.X), int64(size.Y)
	return image.Pt(max(box.X, int(int64(box.Y)*width/height)), max(box.Y, int(int64(box.X)*height/width)))
}

// centered rounds as transformers' center_crop does.
func centered(in, resized, out int) axis {
	offset := (resized - out) >> 1
	return axis{in: in, resized: resized, cut: max(offset, 0), shown: min(resized, out), padding: max(-offset, 0)}
}

func boxed(in, out int, ratio float32) axis {
	exact := float32(in) / ratio
	resized := min(max(int(exact), 1), out)
	return axis{in: in, resized: resized, shown: resized, padding: min(int((float32(out)-exact)/2), out-resized)}
}
