package optimize

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tensorbridge/tensorbridge/tensor"
)

func TestOnlyTheFirstShapesAreAdmitted(t *testing.T) {
	shapes := &shapeSet{limit: 2, known: map[uint64]bool{}}
	var admitted []bool
	for _, length := range []int{3, 3, 5, 4, 3, 5, 4} {
		admitted = append(admitted, shapes.admit([]*tensor.Tensor{tensor.Vector(make([]float32, length))}))
	}
	assert.Equal(t, []bool{true, true, true, false, true, true, false}, admitted)
}

func TestADoubleThatWouldNotBeAFiniteFloatIsFound(t *testing.T) {
	for value, want := range map[float64]bool{-1e38: false, 1e39: true, math.Inf(-1): true, math.NaN(): true} {
		assert.Equal(t, want, holdsNonFinite(tensor.Vector([]float64{1, value})), value)
	}
}
