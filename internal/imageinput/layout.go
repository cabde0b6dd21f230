package imageinput

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/images"
	"github.com/tensorbridge/tensorbridge/tf"
)

// The axis of a batch of images that an input lacks.
const (
	noAxis      = -1
	batchAxis   = 0
	channelAxis = 3
)

var errLayout = errors.New("an image fits [batch,height,width,channels] or [batch,channels,height,width], " +
	"either without its batch, or [batch,height,width]")

// layout is what an input's shape says of its images. A size of -1 is open.
type layout struct {
	height, width, channels int64
	channelsFirst           bool
	dropped                 int
}

func isChannels(n int64) bool { return n == 1 || n == 3 || n == 4 }

// layoutOf lets preferFirst decide only where the shape does not.
func layoutOf(spec tf.Spec, preferFirst bool) (layout, error) {
	s := spec.Shape
	switch {
	case spec.AnyRank:
		return layout{-1, -1, -1, preferFirst, noAxis}, nil
	case len(s) != 3 && len(s) != 4:
		return layout{}, errLayout
	}
	image, dropped := s[len(s)-3:], noAxis
	if len(s) == 3 {
		dropped = batchAxis
	}
	canBeFirst, canBeLast := image[0] == -1 || isChannels(image[0]), image[2] == -1 || isChannels(image[2])
	switch {
	case len(s) == 3 && !canBeLast && s[0] <= 1:
		return layout{s[1], s[2], 1, false, channelAxis}, nil
	case !canBeFirst && !canBeLast, image[0] == -1 && !canBeLast && !preferFirst:
		return layout{}, errLayout
	case !canBeLast, isChannels(image[0]) && (preferFirst || slices.Equal(image[1:], tensor.Shape{-1, -1})),
		image[0] == -1 && image[2] == -1 && preferFirst:
		return layout{image[1], image[2], image[0], true, dropped}, nil
	}
	return layout{image[0], image[1], image[2], false, dropped}, nil
}

// apply completes o. A size that o has already must be the input's.
func (l layout) apply(o *images.Options) error {
	if o.Height != 0 && (l.height > 0 && int64(o.Height) != l.height || l.width > 0 && int64(o.Width) != l.width) {
		return fmt.Errorf("%w: %d high and %d wide", ErrSize, o.Height, o.Width)
	}
	if l.height > 0 && l.width > 0 {
		o.Height, o.Width = int(l.height), int(l.width)
	}
	if o.Height == 0 && o.Fit != images.Stretch {
		return ErrNoSize
	}
	o.Channels, o.ChannelsFirst = int(max(l.channels, 0)), l.channelsFirst
	return nil
}
