package bind

import (
	"reflect"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/internal/engine"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/tensor"
)

func TestFlatFieldBecomesRowsAndComesBackNested(t *testing.T) {
	type flat struct {
		X []int32 `tf:"x"`
	}
	type nested struct {
		X [][]int32 `tf:"x"`
	}
	ports := engine.Ports{{Spec: graphdef.Spec{Name: "x", DType: tensor.Int32, Shape: tensor.Shape{-1, 2}}}}
	s, err := New(reflect.TypeFor[flat](), reflect.TypeFor[nested](), ports, ports)
	require.NoError(t, err)
	in, out, tensors := flat{[]int32{1, 2, 3, 4}}, nested{}, make([]*tensor.Tensor, 1)
	loan, err := s.Read(unsafe.Pointer(&in), tensors)
	require.NoError(t, err)
	require.NoError(t, s.Write(unsafe.Pointer(&out), tensors))
	s.Recycle(loan)
	assert.Equal(t, [][]int32{{1, 2}, {3, 4}}, out.X)

	in.X = in.X[:3]
	_, err = s.Read(unsafe.Pointer(&in), tensors)
	assert.ErrorContains(t, err, "3 elements do not make")
}
