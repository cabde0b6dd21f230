package imageinput

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/images"
	"github.com/tensorbridge/tensorbridge/tf"
)

func feed(t *testing.T, spec tf.Spec, o images.Options, name string) (*tensor.Tensor, error) {
	t.Helper()
	file, err := os.ReadFile("../../tensor/images/testdata/" + name)
	require.NoError(t, err)
	feeder, err := New(spec, o)
	if err != nil {
		return nil, err
	}
	defer feeder.Close()
	return feeder.Tensor(t.Context(), [][]byte{file})
}

func TestTheInputsShapeDecidesTheLayoutWhereItCan(t *testing.T) {
	type shape = tensor.Shape
	for _, c := range []struct{ input, byDefault, preferringFirst shape }{ // the image is 21 by 27
		{shape{-1, 8, 9, 3}, shape{1, 8, 9, 3}, shape{1, 8, 9, 3}},
		{shape{-1, -1, -1, 1}, shape{1, 21, 27, 1}, shape{1, 21, 27, 1}},
		{shape{-1, 8, 9, -1}, shape{1, 8, 9, 3}, shape{1, 8, 9, 3}},
		{shape{-1, 3, 8, 9}, shape{1, 3, 8, 9}, shape{1, 3, 8, 9}},
		{shape{-1, 1, -1, -1}, shape{1, 1, 21, 27}, shape{1, 1, 21, 27}},
		{shape{-1, -1, -1, -1}, shape{1, 21, 27, 3}, shape{1, 3, 21, 27}},
		{shape{3, 8, 9}, shape{3, 8, 9}, shape{3, 8, 9}},
		{shape{-1, -1, 4}, shape{21, 27, 4}, shape{21, 27, 4}},
		{shape{-1, 8, 9}, shape{1, 8, 9}, shape{1, 8, 9}},
	} {
		for first, want := range map[bool]shape{false: c.byDefault, true: c.preferringFirst} {
			got, err := feed(t, tf.Spec{DType: tensor.Float16, Shape: c.input}, images.Options{ChannelsFirst: first}, "rgb.png")
			require.NoError(t, err, c.input)
			assert.Equal(t, want, got.Shape(), "%v, %v", c.input, first)
			assert.Equal(t, tensor.Float16, got.DType())
		}
	}
}

func TestSixteenBitSamplesAreNotCutForAnInputThatTakesThem(t *testing.T) {
	_, err := feed(t, tf.Spec{DType: tensor.Uint16, AnyRank: true}, images.Options{}, "gray16.png")
	assert.ErrorContains(t, err, "16-bit samples")
	_, err = feed(t, tf.Spec{DType: tensor.Uint16, AnyRank: true}, images.Options{}, "gray.png")
	assert.NoError(t, err)
	_, err = feed(t, tf.Spec{DType: tensor.Uint8, AnyRank: true}, images.Options{}, "gray16.png")
	assert.NoError(t, err)
}
