package native

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/tfgraph"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/tensor"
)

func holding(tensors ...*tensor.Tensor) *tensor.Tensor {
	return tensor.Scalar(tensor.VariantData{TypeName: "box", Tensors: tensors})
}

func TestChecksOfVariantsReachEveryDepth(t *testing.T) {
	deep := func(leaf *tensor.Tensor) *tensor.Tensor { return holding(tensor.Scalar(true), holding(holding(leaf))) }
	assert.NoError(t, CheckSummable(deep(tensor.Vector([]int32{1, 2}))))
	assert.ErrorContains(t, CheckSummable(deep(tensor.Vector(make([]tensor.VariantData, 2)))), "variant[2]")
	assert.ErrorContains(t, checkNested(deep(tensor.Scalar[int8](1)), []tensor.DType{tensor.Int8}), "int8")
	assert.ErrorContains(t, checkSerializedWhole(deep(tensor.Scalar(tensor.VariantData{TypeName: "DatasetVariantWrapper"}))), "KeepOutputs")
}

func TestSessionIsFreedWithTheLastTensorThatPinsIt(t *testing.T) {
	require.NoError(t, LoadLibraries())
	before, _ := cbridge.Live()
	s, err := NewSession(tfgraph.New(), "", new(tfpb.ConfigProto))
	require.NoError(t, err)
	made, _, err := NewTensor(tensor.Scalar[int32](1))
	require.NoError(t, err)
	kept := Keep(made, 0, []*Session{s})
	held, _ := cbridge.Live()
	s.Release()
	now, _ := cbridge.Live()
	assert.Equal(t, held, now)
	require.NoError(t, kept.Close())
	now, _ = cbridge.Live()
	assert.Equal(t, before, now)
}

func TestTypedSettingsOverrideTheRawConfig(t *testing.T) {
	intraOp3InterOp5 := []byte{0x10, 3, 0x28, 5} // fields 2 and 5 of ConfigProto
	config, err := (&Config{Raw: intraOp3InterOp5, InterOpThreads: 7, GPUs: []int{}}).Load()
	require.NoError(t, err)
	assert.EqualValues(t, 3, config.IntraOpParallelismThreads)
	assert.EqualValues(t, 7, config.InterOpParallelismThreads)
	assert.Equal(t, map[string]int32{"GPU": 0}, config.DeviceCount)
}
