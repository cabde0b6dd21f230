package optimize

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/tensor"
)

func compareOne(got, want *tensor.Tensor, nudged ...*tensor.Tensor) (float64, error) {
	return compare(engine.Ports{{Spec: graphdef.Spec{Name: "y"}}}, []*tensor.Tensor{got}, []*tensor.Tensor{want}, nudged)
}

func TestOnlyRoundingMayDiffer(t *testing.T) {
	inf, nan := float32(math.Inf(1)), float32(math.NaN())
	for name, one := range map[string]struct {
		got, want, nudged []float32
		near              bool
	}{
		"a part in a million":           {got: []float32{1.000001, 2}, want: []float32{1, 2}, near: true},
		"a part in a thousand":          {got: []float32{1.001, 2}, want: []float32{1, 2}},
		"the same, in tiny numbers":     {got: []float32{1.001e-20, 2e-20}, want: []float32{1e-20, 2e-20}},
		"a sum that cancels":            {got: []float32{1e-7, 2}, want: []float32{0, 2}, near: true},
		"beside a mask's large number":  {got: []float32{1.01, -1e9}, want: []float32{1, -1e9}},
		"the same odd values":           {got: []float32{nan, inf, 1.000001}, want: []float32{nan, inf, 1}, near: true},
		"a NaN that is gained":          {got: []float32{nan}, want: []float32{1}},
		"a NaN that is lost":            {got: []float32{1}, want: []float32{nan}},
		"an infinity that is lost":      {got: []float32{math.MaxFloat32}, want: []float32{inf}},
		"within the model's own noise":  {got: []float32{1.01}, want: []float32{1}, nudged: []float32{1.005}, near: true},
		"beyond the model's own noise":  {got: []float32{1.1}, want: []float32{1}, nudged: []float32{1.005}},
		"beside noise that is infinite": {got: []float32{5, 2}, want: []float32{1, 2}, nudged: []float32{1, inf}},
	} {
		var nudged []*tensor.Tensor
		if one.nudged != nil {
			nudged = append(nudged, tensor.Vector(one.nudged))
		}
		_, err := compareOne(tensor.Vector(one.got), tensor.Vector(one.want), nudged...)
		assert.Equal(t, one.near, err == nil, "%s: %v", name, err)
	}
}

func TestTheLargestDifferenceIsReported(t *testing.T) {
	difference, err := compareOne(tensor.Vector([]float64{1 + 0x1p-20, 2 - 0x1p-18}), tensor.Vector([]float64{1, 2}))
	require.NoError(t, err)
	assert.InDelta(t, 0x1p-18, difference, 0)
}

func TestShapesAndWhatIsNotAFloatMustBeEqual(t *testing.T) {
	_, err := compareOne(tensor.Scalar[int64](1_000_001), tensor.Scalar[int64](1_000_000))
	require.EqualError(t, err, `output "y" differs`)
	_, err = compareOne(tensor.Scalar[float32](1), tensor.Vector([]float32{1}))
	require.ErrorContains(t, err, "in place of")
	empty, _, err := tensor.Make[float32](tensor.Shape{0, 2})
	require.NoError(t, err)
	_, err = compareOne(empty, tensor.Vector([]float32{}))
	assert.ErrorIs(t, err, errEmptyShape)
}

func TestNudgingLeavesWholeNumbersAndItsArgumentAlone(t *testing.T) {
	x := tensor.Vector([]float32{3, 0.5})
	assert.Equal(t, []float64{3, 0.5 + 0x1p-24}, floats(nudge(x)))
	assert.Equal(t, []float64{3, 0.5}, floats(x))
}
