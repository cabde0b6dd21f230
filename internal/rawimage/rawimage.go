package rawimage

import (
	"image"
	"image/color"
)

// Image has pixels of 1 to 4 bytes: gray, gray and alpha, RGB, or RGB and alpha.
// Pixel x, y starts at Pix[First+x*Across+y*Down], so turning it copies nothing.
type Image struct {
	Pix                 []uint8
	Size                image.Point
	Channels            int
	First, Across, Down int
}

// New shares pix, which holds the rows from the top down.
func New(pix []uint8, size image.Point, channels int) *Image {
	return &Image{Pix: pix[:size.X*size.Y*channels], Size: size, Channels: channels, Across: channels, Down: size.X * channels}
}

// Orientation is the EXIF tag. A phone stores what its sensor saw, and notes
// there how it was held.
type Orientation uint16

// turns says where a pixel of the upright picture is stored: swap its
// coordinates, then count them from the far edges.
var turns = map[Orientation]struct{ swap, fromRight, fromBottom bool }{
	2: {fromRight: true},
	3: {fromRight: true, fromBottom: true},
	4: {fromBottom: true},
	5: {swap: true},
	6: {swap: true, fromBottom: true},
	7: {swap: true, fromRight: true, fromBottom: true},
	8: {swap: true, fromRight: true},
}

// UprightSize returns the size that a viewer shows.
func (o Orientation) UprightSize(stored image.Point) image.Point {
	if turns[o].swap {
		return image.Pt(stored.Y, stored.X)
	}
	return stored
}

// Upright returns the image as a viewer shows it.
func (m Image) Upright(o Orientation) *Image {
	turn := turns[o]
	if turn.fromRight {
		m.First, m.Across = m.First+(m.Size.X-1)*m.Across, -m.Across
	}
	if turn.fromBottom {
		m.First, m.Down = m.First+(m.Size.Y-1)*m.Down, -m.Down
	}
	if turn.swap {
		m.Across, m.Down = m.Down, m.Across
	}
	m.Size = o.UprightSize(m.Size)
	return &m
}

// NRGBAAt returns a pixel, which must be within the bounds.
func (m *Image) NRGBAAt(x, y int) color.NRGBA {
	p := m.Pix[m.First+x*m.Across+y*m.Down:][:m.Channels]
	c := color.NRGBA{R: p[0], G: p[0], B: p[0], A: 0xff}
	if len(p) >= 3 {
		c.G, c.B = p[1], p[2]
	}
	if len(p)%2 == 0 {
		c.A = p[len(p)-1]
	}
	return c
}

// At implements [image.Image].
func (m *Image) At(x, y int) color.Color { return m.NRGBAAt(x, y) }

// Bounds implements [image.Image].
func (m *Image) Bounds() image.Rectangle { return image.Rectangle{Max: m.Size} }

// ColorModel implements [image.Image].
func (m *Image) ColorModel() color.Model { return color.NRGBAModel }
