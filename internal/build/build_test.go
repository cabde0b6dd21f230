package build

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
)

func TestGoValueTakesADTypeOnlyIfNothingIsLost(t *testing.T) {
	for _, c := range []struct {
		value any
		dt    tensor.DType
		fits  bool
	}{
		{3, tensor.Int8, true}, {300, tensor.Int8, false}, {-1, tensor.Uint64, false}, {2.0, tensor.Int32, true},
		{2.5, tensor.Int32, false}, {0.1, tensor.Float32, true}, {1i, tensor.Float32, false}, {true, tensor.Int32, false},
	} {
		_, err := constantOf(c.value, c.dt)
		assert.Equal(t, c.fits, err == nil, "%v as %s", c.value, c.dt)
	}
}

func TestListsThatShareALengthMustAgree(t *testing.T) {
	b := New()
	index, data := b.Const([]int32{0}), b.Const([]float32{1})
	b.Op("DynamicStitch", nil, []any{index, index}, []any{data})
	_, err := b.Build()
	require.Error(t, err)
	assert.Regexp(t, `build_test.go:\d+: DynamicStitch: input "data" has 1 tensors, but attribute "N" is for 2`, err.Error())
}

func TestGradientMayOnlyWaitForAnExit(t *testing.T) {
	b := New()
	x := b.Const(float32(3))
	exit := b.Op("Exit", nil, b.Op("Enter", Attrs{"frame_name": "loop"}, x))
	b.Gradients(b.After(exit).Op("Square", nil, x), x)
	_, err := b.Build()
	require.NoError(t, err)
}
